"""Denoise one file."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

from denoise.io import is_zarr, open_image
from denoise.model.choosing import Request
from denoise.model.model import Model
from denoise.model.treatment import Treatment
from denoise.series import Series


@dataclass(frozen=True)
class FileJob:
    """What is done to each file of a run."""

    model: Model
    request: Request
    axes: str | None

    def run(
        self,
        source: Path,
        destination: Path,
        threads: int | None,
        advance: Callable[[float], None] = lambda _: None,
    ) -> list[str]:
        """Write the denoised file, and return what the user should know of it.

        `advance` hears of each share of a series that is done. With no number of `threads`, a Zarr
        array is computed on the current Dask scheduler.
        """
        notes: list[str] = []

        def chosen(treatment: Treatment) -> None:
            notes.append(treatment.note)

        def denoised(series: Series) -> Series:
            shape = (*series.shape, series.height, series.width)
            if series.axes or series.lazy is not None:
                notes.append(f"axes {series.layout}, {'×'.join(map(str, shape + (3,) * series.colour))}")
            if series.lazy is None:
                return self.model.prepare(series, self.request, threads, chosen, lambda n: advance(n / prod(shape)))
            from denoise.model.lazy import apply_lazily

            lazy = apply_lazily(self.model.device, series.lazy, series.layout, self.request, chosen, measure_now=True)
            return replace(series, lazy=lazy, dtype=lazy.dtype)

        with open_image(source, self.axes) as image, ExitStack() as settings:
            if is_zarr(source) and threads:
                import dask

                settings.enter_context(dask.config.set({"num_workers": threads}))
            lost = image.write(destination, [denoised(series) for series in image.series])
        return [line for line in dict.fromkeys(notes + lost) if line]
