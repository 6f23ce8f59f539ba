"""Apply a model to a Dask array."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from math import ceil
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from dask.graph_manipulation import clone
from numpy.typing import NDArray

from denoise.features.canvas import BLOCK
from denoise.model.builtin import FARTHEST_REACH
from denoise.model.choosing import Request, choose, sampled_indices
from denoise.model.device import Device
from denoise.model.treatment import Treatment, whole_reach
from denoise.noise.sample import mosaic
from denoise.series import Index, Series, array_series, has_alpha, rescale_alpha, resolve_axes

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
    pictures = arranged[..., : 3 if series.colour else 1]
    dtype = series.dtype if request.dtype is None else request.dtype

    treatments = _treatments(device, series, pictures, request, chosen, measure_now)
    filters = [channel.filter for channel in device.channels if channel] if device else []
    reach = whole_reach(max([FARTHEST_REACH, *(known.reach for known in filters)]))
    result = _overlapped(pictures, replace(series, read=np.empty), treatments, reach, dtype)
    if has_alpha(array.shape, axes):
        alpha = arranged[..., -1:].map_blocks(rescale_alpha, dtype, dtype=dtype)
        result = da.concatenate([result, alpha], axis=-1)
    result = result if "S" in axes else result[..., 0]
    return result.transpose(np.argsort(order).tolist()).rechunk(array.chunks)


def _treatments(
    device: Device | None,
    series: Series,
    pictures: Any,
    request: Request,
    chosen: Callable[[Treatment], object],
    measure_now: bool,
) -> Any:
    """A delayed list with each channel's treatment."""
    described = replace(series, read=np.empty)  # workers need its shape, not the array behind it
    # A separate copy of the graph, or every sampled chunk would stay in memory until all were measured.
    source = clone(pictures if series.colour else pictures[..., 0])
    mosaics = []
    for channel in range(series.channels):
        indices = sampled_indices(series, channel)
        mosaics.append([mosaic(source[index], len(indices)) for index in indices])

    def decide(samples: list[list[NDArray[Any]]]) -> list[Treatment]:
        native = [[part.astype(described.dtype) for part in parts] for parts in samples]
        treatments = [choose(device, described, c, parts, request) for c, parts in enumerate(native)]
        for treatment in treatments:
            chosen(treatment)
        return treatments

    if measure_now:
        return delayed(_Opaque(decide(da.compute(mosaics)[0])).get)()
    return delayed(decide)(mosaics)


class _Opaque:
    """Hides dataclasses from Dask, which would take them apart in search of tasks."""

    def __init__(self, treatments: list[Treatment]) -> None:
        self._treatments = treatments

    def get(self) -> list[Treatment]:
        return self._treatments


def _overlapped(pictures: Any, series: Series, treatments: Any, reach: int, dtype: np.dtype[Any]) -> Any:
    """Filter (..., Y, X, S) in chunks that start on a `BLOCK` and see `reach` pixels of their neighbours."""
    down, across = pictures.ndim - 3, pictures.ndim - 2
    sizes = {axis: _chunk_sizes(pictures.shape[axis], pictures.chunksize[axis], reach) for axis in (down, across)}
    pictures = pictures.rechunk({**sizes, across + 1: -1})
    depth = {axis: reach if len(sizes.get(axis, ())) > 1 else 0 for axis in range(pictures.ndim)}
    regions = da.overlap.overlap(pictures, depth, "none", allow_rechunk=False)
    chunks = pictures.chunks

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
