"""Carry out the plans of a series. NumPy arrays, files and the chunks of lazy arrays all go through `fill`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from math import exp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import dithered, store, working_type
from denoise.model import region
from denoise.model.links import FARTHEST, Shift
from denoise.model.plan import COMPONENTS, Plan, component_index
from denoise.model.region import Region
from denoise.parallel import thread_map
from denoise.pyramid import Box
from denoise.series import Index, Series
from denoise.tiles import grown, light_jobs, over_tiles, relative, tiles, whole

# Regions are done one after another, each by all the threads. These sizes hold about 200 MB of working planes.
_REGIONS = {"grey": (3200, 3200), "colour": (2260, 2260), "stack": (1100, 1100)}
_KEPT_BYTES = 33_000_000
_SMALL_PLANE = 600_000  # pixels; several smaller planes go faster side by side than one after another
_AHEAD = 4  # of those, for each thread
_CACHED_BYTES = 450_000_000


@dataclass
class Tally:
    """Counts what was done. `advance` hears of each region's pixels, and may raise to stop the work."""

    advance: Callable[[int], object] = lambda pixels: None
    replaced: list[int] = field(default_factory=list)  # impulses, hot pixels and defects, tile by tile


def denoised(series: Series, plans: Sequence[Plan], jobs: int, tally: Tally | None = None) -> Series:
    """The series whose planes are denoised as they are read."""
    counts, pixels = tally or Tally(), series.height * series.width
    source, ready = series, dict[Index, NDArray[Any]]()
    if any(plan.links for plan in plans):
        plane_bytes = pixels * (3 if series.colour else 1) * series.dtype.itemsize
        source = replace(
            series, read=lru_cache(max(3, _CACHED_BYTES // plane_bytes) if plane_bytes > 10**5 else 4096)(series.read)
        )

    def plane(index: Index, threads: int = 1) -> NDArray[Any]:
        result = np.empty((series.height, series.width, 3)[: 3 if series.colour else 2], plans[0].dtype)
        fill(result, plans, source, index, whole(result.shape), (0, 0), threads, counts)
        return result

    def read(index: Index) -> NDArray[Any]:
        if pixels > _SMALL_PLANE or not series.axes:
            return plane(index, jobs)
        if index not in ready:
            first, total = int(np.ravel_multi_index(index, series.shape)), int(np.prod(series.shape))
            following = [
                tuple(map(int, np.unravel_index(k, series.shape))) for k in islice(range(first, total), _AHEAD * jobs)
            ]
            ready.clear()
            ready.update(zip(following, thread_map(plane, following, jobs), strict=True))
        return ready.pop(index)

    return replace(series, read=read, dtype=plans[0].dtype, lazy=None)


def fill(
    target: NDArray[Any],
    plans: Sequence[Plan],
    source: Series,
    index: Index,
    keep: Box,
    origin: tuple[int, int],
    jobs: int,
    tally: Tally,
) -> None:
    """Fill `target` with the denoised `keep` of a plane.

    The source's planes may be parts that start at `origin` and hold the halo of `keep`. Both lie on a `BLOCK`.
    """
    own, pixels = [plan for plan in plans if plan.channel == source.channel(index)], source.read(index)
    # Freeing one large block teaches glibc to keep freed memory, which halves the cost of a new plane.
    np.empty(_KEPT_BYTES, np.uint8)
    kind = "stack" if any(plan.links for plan in own) else "colour" if source.colour else "grey"
    excluded = source.excluded(index)
    for box in tiles(keep, _REGIONS[kind]):
        for plan in own:
            part = np.s_[..., COMPONENTS.index(plan.component)] if plan.component in COMPONENTS else np.s_[...]
            piece = _Piece(plan, pixels[part], target[relative(box, keep)][part], box, origin, sum(index))
            piece.write(_region(plan, source, index, box, origin, excluded, jobs), jobs, tally)
        tally.advance((box[0].stop - box[0].start) * (box[1].stop - box[1].start))


def _region(
    plan: Plan, source: Series, index: Index, box: Box, origin: tuple[int, int], excluded: Any, jobs: int
) -> tuple[Region, Box] | None:
    """The estimated region around a box, and where it lies."""
    groups = plan.links.groups(index) if plan.links else []
    chosen = plan.for_stacks if any(groups) else plan.filter
    if chosen is None:
        return None
    if index in plan.gains.planes:
        chosen = replace(chosen, noise=chosen.noise.times(exp(plan.gains.planes[index])))

    component = component_index(plan.component)

    def read(index: Index) -> NDArray[Any]:
        plane = source.read(index)
        return plane if component is None else plane[..., component]

    plane = read(index)
    around = grown(box, chosen.halo + region.HALO, plane.shape[:2])
    neighbours = [[shifted(read(other), shift, around) for other, shift in group] for group in groups if any(groups)]
    corner = origin[0] + around[0].start, origin[1] + around[1].start
    if (stripes := plan.stripes.get(index)) is not None:
        stripes = np.broadcast_to(stripes, (len(stripes), source.height, source.width))[:, origin[0] :, origin[1] :][
            :, *around
        ]
    found = Region(
        plan, chosen, plane[around], corner, None if excluded is None else excluded[around], neighbours, stripes
    )
    found.estimate(relative(box, around), jobs)
    return found, around


def shifted(plane: NDArray[Any], shift: Shift, box: Box) -> NDArray[Any]:
    """What a neighbour shows of a box. Beyond its border it is mirrored, which the pilot takes for motion."""
    moved = tuple(slice(side.start + by, side.stop + by) for side, by in zip(box, shift, strict=True))
    if all(side.start >= 0 and side.stop <= size for side, size in zip(moved, plane.shape, strict=False)):
        return plane[moved]
    rows, columns = (
        np.pad(np.arange(size), FARTHEST, "symmetric")[FARTHEST + side.start : FARTHEST + side.stop]
        for side, size in zip(moved, plane.shape, strict=False)
    )
    left, right = columns.min(), columns.max() + 1
    mirrored: NDArray[Any] = plane[rows, left:right].take(columns - left, axis=1)
    return mirrored


@dataclass(frozen=True)
class _Piece:
    """A `box` of `pixels`, and the `target` that it is written to."""

    plan: Plan
    pixels: NDArray[Any]
    target: NDArray[Any]
    box: Box
    origin: tuple[int, int]
    phase: int  # of the dither, which must differ from plane to plane

    def write(self, estimated: tuple[Region, Box] | None, jobs: int, tally: Tally) -> None:
        if estimated is None and self.target.dtype == self.pixels.dtype:
            self.target[...] = self.pixels[self.box]
        else:
            over_tiles(
                lambda tile: self._write_tile(tile, estimated, tally),
                self.box,
                region.TILE,
                light_jobs(self.box, jobs, passes=12),
            )

    def _write_tile(self, tile: Box, estimated: tuple[Region, Box] | None, tally: Tally) -> None:
        # Only the change passes through float32, so wider types keep their precision.
        channels = np.atleast_3d(self.pixels[tile]).transpose(2, 0, 1)
        values = channels.astype(working_type(channels.dtype, self.target.dtype), order="C")
        if estimated:
            change, replaced = estimated[0].change(relative(tile, estimated[1]))
            change = change * values.dtype.type(estimated[0].filter.noise.span)
            if self.plan.dithered:
                top, left = (start + side.start for start, side in zip(self.origin, tile, strict=True))
                change = dithered(change[0], top, left, self.phase)
            values += change
            tally.replaced.append(replaced)
        if self.plan.depth_gain != 1:
            with np.errstate(over="ignore"):
                values *= self.plan.depth_gain
        for c, plane in enumerate(values):
            store(plane, np.atleast_3d(self.target[relative(tile, self.box)])[..., c])
