"""Denoise one file: open it, plan it, denoise it and write it."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from math import hypot, prod
from pathlib import Path
from typing import Any

import numpy as np

from denoise.errors import DenoiseError
from denoise.intensity import needs_white, white_to_keep
from denoise.io import open_image
from denoise.model.denoising import Tally
from denoise.model.model import BUILTIN, Model
from denoise.model.options import Options
from denoise.model.plan import Plan
from denoise.parallel import cores
from denoise.series import Series
from denoise.version import VERSION


@dataclass(frozen=True)
class Done:
    """What the user should know of a file that was written. `axes` has the layout of each of its series."""

    notes: list[str]
    plans: list[Plan] = field(default_factory=list)
    axes: list[str] = field(default_factory=list)

    def as_record(self) -> dict[str, Any]:
        """As JSON values. The level is the root mean square of the channels that were filtered."""
        levels = [plan.level for plan in self.plans if plan.level is not None]
        return {
            "adapted": any(plan.adapted for plan in self.plans),
            "level": hypot(*levels) / len(levels) ** 0.5 if levels else None,
            "axes": self.axes,
            "plans": [plan.as_record() for plan in self.plans],
            "notes": self.notes,
        }


@dataclass(frozen=True)
class FileJob:
    """What is done to each file of a run. `name` is the model's, and `residual` is where to write what is removed."""

    model: Model
    options: Options
    axes: str | None
    name: str = BUILTIN
    quality: int | None = None
    residual: Path | None = None

    def run(
        self, source: Path, destination: Path, threads: int | None, advance: Callable[[float], None] = lambda _: None
    ) -> Done:
        """Write the denoised file.

        `advance` hears of each share of it that is done. With no number of `threads`, a Zarr array is computed on
        the current Dask scheduler.
        """
        with open_image(source, self.axes) as image, ExitStack() as writing:
            total = sum(prod((*series.shape, series.height, series.width)) for series in image.series)
            tally = Tally(lambda pixels: advance(pixels / total))
            planned = [
                self.model.denoise_series(series, self.options, threads or cores(), tally) for series in image.series
            ]
            results, every_plan = [result for result, _ in planned], [plan for _, plans in planned for plan in plans]
            if threads and any(series.lazy is not None for series in image.series):
                import dask

                writing.enter_context(dask.config.set({"num_workers": threads}))
            if self.residual:
                from denoise.batch.residuals import recording

                gains = [plans[0].depth_gain for _, plans in planned]
                recorded = recording(self.residual, destination, self.axes, image.series, results, gains)
                results = writing.enter_context(recorded)
            lost = image.write(destination, results, self.quality, self._provenance(every_plan))
        notes = [line for result, plans in planned for line in _notes(result, plans)]
        if replaced := sum(tally.replaced):
            notes.append(f"replaced {replaced:,} of its pixels")
        described = [plan.described() for plan in every_plan]
        return Done(list(dict.fromkeys(notes + lost)), described, [result.layout for result in results])

    def _provenance(self, plans: list[Plan]) -> str:
        """The line that an output records. It names no folder, since outputs are shared."""
        model = Path(self.name).name
        if any(plan.adapted for plan in plans):
            model += " (fell back to builtin)" if any(plan.model == BUILTIN for plan in plans) else " (adapted)"
        settings = [f"strength={self.options.strength:g}"]
        for name in ("luma", "chroma", "level", "adapt", "neighbours", "effort", "full_scale"):
            if (value := getattr(self.options, name)) != getattr(Options, name):
                settings.append(f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}")
        return f"Denoised by denoise {VERSION}, model {model}, {' '.join(settings)}"


def _notes(series: Series, plans: list[Plan]) -> list[str]:
    notes = [plan.label(series.channels) + plan.note for plan in plans if plan.note]
    if not series.axes and series.lazy is None:
        return notes
    shape = (*series.shape, series.height, series.width, 3)[: len(series.layout)]
    return [f"axes {series.layout}, {'×'.join(map(str, shape))}", *notes]


def with_common_white(options: Options, sources: list[Path], axes: str | None) -> Options:
    """Where files are written as integers by a white that must be inferred, one white for them all."""
    if options.dtype is None or options.full_scale or len(sources) < 2:
        return options
    whites: list[float] = []
    for source in sources:
        with suppress(DenoiseError), open_image(source, axes) as image:  # a bad file is reported in its turn
            unknown = [s for s in image.series if needs_white(s.dtype, np.dtype(options.dtype)) and not s.white]
            whites += map(white_to_keep, unknown)
    return replace(options, written_white=max(whites, default=None))
