"""Apply a model to a Dask array."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from math import ceil
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from denoise.model import builtin
from denoise.model.choosing import Request, choose, sampled_indices
from denoise.model.device import Device
from denoise.model.treatment import Treatment, whole_reach
from denoise.noise.sample import sample_windows
from denoise.series import Index, Series, array_series, has_alpha, rescale_alpha, resolve_axes
from denoise.stages.canvas import BLOCK

_SMALLEST_CHUNK = 512  # pixels a side; in smaller ones the overlap would be most of the work


def apply_lazily(
    device: Device | None,
    array: Any,
    axes: str | None,
    request: Request,
    chosen: Callable[[Treatment], object],
    measure_now: bool = False,
) -> Any:
    """A lazy array with the input's chunks. The noise is measured once, when it is first computed."""
    axes = resolve_axes(array.shape, axes)
    series = array_series(array, axes)
    order = [k for k, axis in enumerate(axes) if axis not in "YXS"] + [axes.index(a) for a in "YXS" if a in axes]
    arranged = array.transpose(order) if "S" in axes else array.transpose(order)[..., None]
    dtype = series.dtype if request.dtype is None else request.dtype
    filters = [channel.filter for channel in device.channels if channel] if device else []
    reach = whole_reach(max([builtin.reach(series.colour), *(known.reach for known in filters)]))
    sizes = {k - 3: _chunk_sizes(arranged.shape[k - 3], arranged.chunksize[k - 3], reach) for k in (0, 1)}
    pictures = arranged[..., : 3 if series.colour else 1].rechunk({**sizes, -1: -1})

    described = replace(series, read=np.empty)  # workers need its shape, not the array behind it
    measure = _Measurement(device, described, pictures if series.colour else pictures[..., 0], request, chosen)
    if measure_now:
        measure.treatments()
    treatments = delayed(measure.treatments, pure=False)()
    result = _overlapped(pictures, described, treatments, reach, dtype)
    if has_alpha(array.shape, axes):
        alpha = arranged[..., -1:].map_blocks(rescale_alpha, dtype, dtype=dtype)
        result = da.concatenate([result, alpha], axis=-1)
    result = result if "S" in axes else result[..., 0]
    return result.transpose(np.argsort(order).tolist()).rechunk(array.chunks)


class _Measurement:
    """One task that samples the array by a computation of its own.

    If it shared the main graph's chunks, every one of them would stay in memory until it was done.
    """

    def __init__(
        self,
        device: Device | None,
        series: Series,
        planes: Any,
        request: Request,
        chosen: Callable[[Treatment], object],
    ) -> None:
        self._choose = partial(choose, device, series, request=request)
        self._chosen, self._dtype = chosen, series.dtype
        sampled = (sampled_indices(series, channel) for channel in range(series.channels))
        self._mosaics = [[sample_windows(planes[index], len(indices)) for index in indices] for indices in sampled]
        self._treatments: list[Treatment] = []

    def treatments(self) -> list[Treatment]:
        """Each channel's treatment."""
        if not self._treatments:
            computed = [[part.astype(self._dtype) for part in parts] for parts in da.compute(*self._mosaics)]
            self._treatments, self._mosaics = [self._choose(c, parts) for c, parts in enumerate(computed)], []
            for treatment in self._treatments:
                self._chosen(treatment)
        return self._treatments


def _overlapped(pictures: Any, series: Series, treatments: Any, reach: int, dtype: np.dtype[Any]) -> Any:
    """Filter (..., Y, X, S) in its chunks, which start on a `BLOCK`. Each sees `reach` pixels of their neighbours."""
    chunks, down = pictures.chunks, pictures.ndim - 3
    depth = {axis: reach * (axis >= down and len(sizes) > 1) for axis, sizes in enumerate(chunks)}
    regions = da.overlap.overlap(pictures, depth, "none", allow_rechunk=False)

    def work(region: NDArray[Any], treatments: list[Treatment], block_id: Index) -> NDArray[Any]:
        *corner, top, left, _ = (sum(sizes[:k]) for sizes, k in zip(chunks, block_id, strict=True))
        result = np.empty([sizes[k] for sizes, k in zip(chunks, block_id, strict=True)], dtype)
        origin = max(0, top - reach), max(0, left - reach)
        samples = slice(None) if series.colour else 0
        for index in product(*map(range, region.shape[:down])):
            channel = series.channel(tuple(a + b for a, b in zip(corner, index, strict=True)))
            plane = region[index][..., samples].astype(series.dtype, copy=False)
            treatments[channel].fill(result[index][..., samples], (top, left), plane, origin)
        return result

    return regions.map_blocks(work, treatments, chunks=chunks, meta=np.empty((0,) * pictures.ndim, dtype))


def _chunk_sizes(size: int, wanted: int, reach: int) -> tuple[int, ...]:
    step = ceil(max(wanted, _SMALLEST_CHUNK, reach) / BLOCK) * BLOCK
    whole = max(0, size - reach) // step
    return (*[step] * whole, size - step * whole)
