"""Denoise one file: open it, plan it, denoise it and write it."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path

import numpy as np

from denoise.errors import DenoiseError
from denoise.intensity import needs_white, white_to_keep
from denoise.io import open_image
from denoise.model.denoising import Tally
from denoise.model.model import Model
from denoise.model.options import Options
from denoise.model.plan import Plan
from denoise.parallel import cores
from denoise.series import Series


@dataclass(frozen=True)
class Done:
    """What the user should know of a file that was written."""

    notes: list[str]
    plans: list[Plan] = field(default_factory=list)


@dataclass(frozen=True)
class FileJob:
    """What is done to each file of a run."""

    model: Model
    options: Options
    axes: str | None

    def run(
        self, source: Path, destination: Path, threads: int | None, advance: Callable[[float], None] = lambda _: None
    ) -> Done:
        """Write the denoised file.

        `advance` hears of each share of it that is done. With no number of `threads`, a Zarr array is computed on
        the current Dask scheduler.
        """
        with open_image(source, self.axes) as image, ExitStack() as settings:
            total = sum(prod((*series.shape, series.height, series.width)) for series in image.series)
            tally = Tally(lambda pixels: advance(pixels / total))
            planned = [
                self.model.denoise_series(series, self.options, threads or cores(), tally) for series in image.series
            ]
            if threads and any(series.lazy is not None for series in image.series):
                import dask

                settings.enter_context(dask.config.set({"num_workers": threads}))
            lost = image.write(destination, [result for result, _ in planned])
        notes = [line for result, plans in planned for line in _notes(result, plans)]
        if replaced := sum(tally.replaced):
            notes.append(f"replaced {replaced:,} of its pixels")
        return Done(list(dict.fromkeys(notes + lost)), [plan.described() for _, plans in planned for plan in plans])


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
