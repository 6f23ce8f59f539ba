"""Add simulated noise to a series, or to one file."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from denoise.batch.files import Done
from denoise.choices import NOISES
from denoise.errors import UsageError
from denoise.intensity import series_white, store, working_type
from denoise.io import open_image
from denoise.noise import simulate
from denoise.series import Index, Series

_DEFAULTS = {
    "book": {"level": 0.15, "pepper": 0.15, "salt": 0.15},
    "gaussian": {"level": 25 / 255},
    "poisson": {"level": 0.0, "photons": 30.0},
}
# Beyond those of photons and white, counts or values would overflow.
_RANGES = {"level": (0, 1), "pepper": (0, 1), "salt": (0, 1), "photons": (1e-3, 1e9), "full_scale": (1e-30, 1e30)}


@dataclass(frozen=True)
class Simulation:
    """A kind of noise, and all its settings."""

    kind: str
    parameters: dict[str, float]
    white: float | None
    seed: int

    @classmethod
    def of(cls, kind: str, full_scale: float | None, seed: int, **given: float | None) -> Self:
        """From keywords, which are checked together. None means not given."""
        if kind not in NOISES:
            raise UsageError(f"`noise` must be one of {', '.join(NOISES)}, not {kind!r}")
        parameters = _DEFAULTS[kind] | {name: value for name, value in given.items() if value is not None}
        for name in sorted(parameters.keys() - _DEFAULTS[kind].keys()):
            raise UsageError(f"`{name}` does not apply to {kind} noise")
        for name, value in (*parameters.items(), ("full_scale", full_scale)):
            low, high = _RANGES[name]
            if value is not None and not low <= value <= high:
                unit = ", with white as 1" if name == "level" else ""
                raise UsageError(f"`{name}` must be between {low:g} and {high:g}{unit}, not {value}")
        if parameters.get("pepper", 0) + parameters.get("salt", 0) > 1:
            raise UsageError("`pepper` and `salt` must add up to at most 1")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise UsageError(f"`seed` must be a whole number from 0, not {seed}")
        return cls(kind, parameters, full_scale, seed)

    def added(self, series: Series, white: float, seeds: np.random.SeedSequence) -> Series:
        """The series whose planes get their noise as they are read. Each call spawns a new seed."""
        entropy = seeds.spawn(1)[0].generate_state(4).tolist()

        def read(index: Index) -> NDArray[Any]:
            plane = series.read(index)
            clean = plane.astype(working_type(plane.dtype)) / white
            noisy = getattr(simulate, self.kind)(clean, np.random.default_rng([*entropy, *index]), **self.parameters)
            result = np.empty_like(plane)
            store(noisy * white, result)
            return result

        return replace(series, read=read)

    def write(self, source: Path, destination: Path, name: str, axes: str | None) -> Done:
        """Write a noisy copy. The seed includes a `name`, so that no two files share their noise."""
        seeds, notes, results = np.random.SeedSequence([self.seed, *os.fsencode(name)]), [], []
        with open_image(source, axes) as image:
            for series in image.series:
                white = self.white or series_white(series)
                if not self.white and series.dtype != np.uint8:
                    notes.append(f"white is taken to be {white:g}")
                results.append(self.added(series, white, seeds))
            return Done(notes + image.write(destination, results))
