"""Cut a box into tiles. Work on a tile reads as far around it as can affect it, its *halo*, so no seam shows."""

from collections.abc import Callable
from itertools import pairwise, product
from math import ceil

import numpy as np

from denoise.parallel import thread_map
from denoise.pyramid import BLOCK, Box

_SMALLEST_SHARED = 160 * 160  # pixels; less is not worth a second thread
_SMALLEST_LIGHT = 3_000_000  # pixels, times passes
_BUFFER = 256  # values; NumPy copies rows that are shorter than its buffer, which doubles the cost of a sum


def whole(shape: tuple[int, ...]) -> Box:
    """The box of all of a plane."""
    return slice(0, shape[0]), slice(0, shape[1])


def aligned(halo: int, multiple: int = BLOCK) -> int:
    """A halo that keeps a box's corner on a multiple of some pixels."""
    return ceil(halo / multiple) * multiple


def grown(box: Box, halo: int, shape: tuple[int, ...]) -> Box:
    """A box with its halo, as far as a plane of this shape goes."""
    return tuple(
        slice(max(0, side.start - halo), min(size, side.stop + halo)) for side, size in zip(box, shape, strict=True)
    )


def relative(inner: Box, outer: Box) -> Box:
    """`inner` as an index into an array that covers `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def halved(box: Box) -> Box:
    """The box in a plane of half the size."""
    return tuple(slice(side.start // 2, (side.stop + 1) // 2) for side in box)


def tiles(box: Box, like: tuple[int, int], jobs: int = 1) -> list[Box]:
    """Boxes of nearly equal size, whole `BLOCK`s apart, in a number that keeps `jobs` threads busy.

    They are about the shape of `like`, and have no more pixels.
    """
    (height, width), down, across = (side.stop - side.start for side in box), 1, 1

    def too_few(count: int) -> bool:
        pixels, idle = height * width / count, count % jobs > 0 and count < 4 * jobs
        return bool(pixels > like[0] * like[1] or (idle and pixels > _SMALLEST_SHARED))

    while too_few(down * across):
        taller = height / down / like[0] >= width / across / like[1]
        down, across = down + taller, across + (not taller)
    return list(product(_cuts(box[0], down), _cuts(box[1], across)))


def over_tiles(work: Callable[[Box], object], box: Box, like: tuple[int, int], jobs: int) -> None:
    """Do `work` on each tile of a box."""

    def unbuffered(tile: Box) -> None:
        with np.errstate():  # which puts the buffer's size back
            np.setbufsize(_BUFFER)
            work(tile)

    thread_map(unbuffered, tiles(box, like, jobs), jobs)


def light_jobs(box: Box, jobs: int, passes: int) -> int:
    """The threads for some passes of NumPy over a box. With little to do, they would only wait for each other."""
    return jobs if passes * (box[0].stop - box[0].start) * (box[1].stop - box[1].start) > _SMALLEST_LIGHT else 1


def _cuts(side: slice, parts: int) -> list[slice]:
    size = side.stop - side.start
    edges = sorted({round(size * part / parts / BLOCK) * BLOCK for part in range(parts)} | {size})
    return [slice(side.start + start, side.start + stop) for start, stop in pairwise(edges) if stop <= size]
