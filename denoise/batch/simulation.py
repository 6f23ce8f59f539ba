"""Add simulated noise to one file."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.batch.files import Done
from denoise.intensity import series_white, store, working_type
from denoise.io import open_image
from denoise.noise import simulate
from denoise.series import Index, Series


def add_noise(
    source: Path,
    destination: Path,
    kind: str,
    parameters: dict[str, float],
    white: float | None,
    seed: tuple[int, str],
    axes: str | None,
) -> Done:
    """Write a noisy copy. The seed includes a name, so that no two files share their noise."""
    seeds, notes = np.random.SeedSequence([seed[0], *os.fsencode(seed[1])]), []

    def with_noise(series: Series) -> Series:
        scale = white or series_white(series)
        entropy = seeds.spawn(1)[0].generate_state(4).tolist()
        if not white and series.dtype != np.uint8:
            notes.append(f"white is taken to be {scale:g}")

        def read(index: Index) -> NDArray[Any]:
            plane = series.read(index)
            clean = plane.astype(working_type(plane.dtype)) / scale
            noisy = getattr(simulate, kind)(clean, np.random.default_rng([*entropy, *index]), **parameters)
            result = np.empty_like(plane)
            store(noisy * scale, result)
            return result

        return replace(series, read=read)

    with open_image(source, axes) as image:
        lost = image.write(destination, [with_noise(series) for series in image.series])
    return Done(notes + lost)
