"""Denoise one file."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

from denoise.io import is_zarr, rewrite_image
from denoise.model.choosing import Request
from denoise.model.model import Model
from denoise.model.treatment import Treatment
from denoise.series import PlaneFilter, Series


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

        def series_filter(series: Series) -> PlaneFilter:
            shape = (*series.shape, series.height, series.width)
            if series.axes:
                notes.append(f"axes {series.layout}, {'×'.join(map(str, shape + (3,) * series.colour))}")
            return self.model.prepare(series, self.request, threads, chosen, lambda n: advance(n / prod(shape)))

        def array_filter(array: Any, axes: str) -> Any:
            from denoise.model.lazy import apply_lazily

            notes.append(f"axes {axes}, {'×'.join(map(str, array.shape))}")
            return apply_lazily(self.model.device, array, axes, self.request, chosen, measure_now=True)

        if is_zarr(source):
            lost = self._rewrite_zarr(source, destination, array_filter, threads)
        else:
            lost = rewrite_image(source, destination, series_filter, dtype=self.request.dtype, axes=self.axes)
        return [line for line in dict.fromkeys(notes + lost) if line]

    def _rewrite_zarr(
        self, source: Path, destination: Path, array_filter: Callable[[Any, str], Any], threads: int | None
    ) -> list[str]:
        from denoise.io.zarrstore import require_extra, rewrite_zarr

        require_extra(source)
        import dask

        with dask.config.set({"num_workers": threads} if threads else {}):
            return rewrite_zarr(source, destination, array_filter, axes=self.axes)
