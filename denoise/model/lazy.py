"""Denoise a lazy series chunk by chunk, each with the halo that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from denoise.model import links
from denoise.model.denoising import Tally, fill
from denoise.model.plan import Plan
from denoise.pilot import merging
from denoise.pyramid import Mask
from denoise.series import Index, Series
from denoise.tiles import aligned

# In smaller chunks the overlap would be most of the work.
_SMALLEST_SIDE, _SMALLEST_STACK_SIDE, _FEWEST_PLANES = 1024, 512, 2 * merging.REACH + 2


class Planning:
    """One task that makes the plans by a computation of its own.

    If it shared the main graph's chunks, every one of them would stay in memory until it was done.
    """

    def __init__(self, make: Callable[[], list[Plan]]) -> None:
        self._make = make

    def plans(self) -> list[Plan]:
        return self._make()


def denoised(
    series: Series, plans: list[Plan] | Planning, halo: int, axis: int | None, dtype: np.dtype[Any], hidden: Any = None
) -> Any:
    """The lazy result, laid out as `series.lazy`.

    `halo` is at least that of the plans, and `axis` the one along which their planes may help each other.
    `hidden` is a lazy mask of the pixels that are not picture.
    """
    down = len(series.shape)
    halo += 0 if axis is None else links.FARTHEST
    depths = {down: halo, down + 1: halo} | ({} if axis is None else {axis: merging.REACH})
    side = _SMALLEST_SIDE if axis is None else _SMALLEST_STACK_SIDE
    steps = {k: aligned(max(series.lazy.chunksize[k], side, halo)) for k in (down, down + 1)}
    steps |= {} if axis is None else {axis: _FEWEST_PLANES}
    if axis is not None:  # so that a chunk with all its overlaps stays small
        steps |= dict.fromkeys(
            (down, down + 1), aligned(max(_SMALLEST_STACK_SIDE, min(series.lazy.chunksize[down], _SMALLEST_SIDE)))
        )
    sizes = {k: _chunk_sizes(series.lazy.shape[k], step, depths[k]) for k, step in steps.items()}
    array = series.lazy.rechunk(sizes | ({down + 2: -1} if series.colour else {}))
    chunks = array.chunks
    depths = {k: depths.get(k, 0) if len(own) > 1 else 0 for k, own in enumerate(chunks)}
    regions = [da.overlap.overlap(array, depths, "none", allow_rechunk=False)]
    if hidden is not None:
        hidden = (hidden[..., None] if series.colour else hidden).rechunk(
            (*chunks[: down + 2], *[(1,)] * series.colour)
        )
        regions.append(da.overlap.overlap(hidden, depths, "none", allow_rechunk=False))
    # Workers need its shape, not the array behind it.
    described = Series(series.axes, series.shape, series.height, series.width, series.colour, series.dtype, np.empty)

    def work(plans: Sequence[Plan], pixels: NDArray[Any], mask: Mask | None = None, *, block_id: Index) -> NDArray[Any]:
        corner = [sum(own[:k]) for own, k in zip(chunks, block_id, strict=True)]
        result = np.empty([own[k] for own, k in zip(chunks, block_id, strict=True)], dtype)
        starts = [max(0, start - depths[k]) for k, start in enumerate(corner)]
        _fill_chunk(result, plans, described, pixels, mask, corner, starts)
        return result

    made = (
        delayed(plans.plans, pure=False)()
        if isinstance(plans, Planning)
        else delayed(plans, traverse=False, pure=False)
    )
    return da.map_blocks(work, made, *regions, chunks=chunks, meta=np.empty((0,) * array.ndim, dtype))


def _fill_chunk(
    result: NDArray[Any],
    plans: Sequence[Plan],
    series: Series,
    pixels: NDArray[Any],
    hidden: Mask | None,
    corner: list[int],
    starts: list[int],
) -> None:
    """`result` starts at `corner` of the whole array, and the `pixels` around it at `starts`."""
    down = len(series.shape)

    def local(index: Index) -> Index:
        return tuple(position - start for position, start in zip(index, starts, strict=False))

    source = replace(
        series,
        read=lambda index: pixels[local(index)].astype(series.dtype, copy=False),
        excluded=lambda index: None if hidden is None else hidden[local(index)].reshape(pixels.shape[down : down + 2]),
    )
    keep = tuple(slice(corner[k] - starts[k], corner[k] - starts[k] + result.shape[k]) for k in (down, down + 1))
    for place in product(*map(range, result.shape[:down])):
        index = tuple(position + start for position, start in zip(place, corner, strict=False))
        fill(result[place], plans, source, index, keep, (starts[down], starts[down + 1]), 1, Tally())


def _chunk_sizes(size: int, step: int, depth: int) -> tuple[int, ...]:
    """Chunks of `step`. The last is no shorter than the overlap."""
    whole = max(0, size - depth) // step
    return (*[step] * whole, size - step * whole)
