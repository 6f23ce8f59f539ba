"""Filter a plane tile by tile. Each tile reads as far around it as can affect it, so no seam shows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise, product
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import Floats
from denoise.intensity import store, working_type
from denoise.model.cascade import Cascade, Filter
from denoise.noise.defects import Defects
from denoise.noise.profile import to_brightness
from denoise.noise.sample import is_constant
from denoise.parallel import spread
from denoise.planes import BRIDGE_REACH, bridge
from denoise.stages.canvas import BLOCK, Box, relative

Point = tuple[int, int]

_TILE = {2: 768, 3: 560}  # pixels a side for grey and RGB: either way, about 50 MB of working planes
_KEPT_BYTES = 33_000_000
_SMALLEST_SHARED = 128 * 128  # pixels; less is not worth a second thread


@dataclass(frozen=True)
class Treatment:
    """Everything that is done to the planes of one channel.

    There is one filter for the plane, or one for each of R, G and B; None leaves the pixels alone.
    A single grey filter treats an RGB plane as grey, and changes its three channels alike.
    """

    filters: tuple[Filter | None, ...]
    defects: Defects | None
    amount: float  # how much of the filters' change is made
    gain: float  # from the input's units to the output's
    dtype: np.dtype[Any]
    note: str = ""
    adapted: bool = False

    def apply(self, plane: NDArray[Any], jobs: int, progress: Callable[[int], object]) -> NDArray[Any]:
        """The treated plane. `progress` hears of each tile's pixels, and may raise to stop the work."""
        treatment = replace(self, filters=(None,)) if is_constant(plane) else self
        result = np.empty(plane.shape, self.dtype)
        treatment.fill(result, (0, 0), plane, (0, 0), jobs, progress)
        return result

    def fill(
        self,
        target: NDArray[Any],
        target_origin: Point,
        source: NDArray[Any],
        source_origin: Point,
        jobs: int = 1,
        progress: Callable[[int], object] = lambda pixels: None,
        tile: int | None = None,
    ) -> None:
        """Fill `target` from a `source` that surrounds it. Their origins in the plane lie on a `BLOCK`."""
        reach = whole_reach(max((chosen.reach for chosen in self.filters if chosen), default=0))
        # Freeing one large block teaches glibc to keep freed memory, which halves the cost of a new plane.
        np.empty(_KEPT_BYTES, np.uint8)
        offset = np.subtract(target_origin, source_origin).tolist()

        def work(box: Box) -> None:
            keep = tuple(slice(side.start + by, side.stop + by) for side, by in zip(box, offset, strict=True))
            rows, columns = (slice(max(0, side.start - reach), side.stop + reach) for side in keep)
            origin = source_origin[0] + rows.start, source_origin[1] + columns.start
            self._fill_tile(target[box], source[rows, columns], origin, relative(keep, (rows, columns)))
            progress(target[box].shape[0] * target[box].shape[1])

        spread(work, tiles(target.shape[0], target.shape[1], tile or self._tile(target.ndim), jobs), jobs)

    def _tile(self, dimensions: int) -> int:
        """Guided stages need a wide overlap and are slow in it, so they get larger tiles."""
        guided = any(isinstance(chosen, Cascade) and chosen.stages[-1].step.guided for chosen in self.filters)
        return _TILE[dimensions] * (3 if guided else 2) // 2

    def _fill_tile(self, target: NDArray[Any], region: NDArray[Any], origin: Point, keep: Box) -> None:
        if not any(self.filters) and target.dtype == region.dtype:
            target[...] = region[keep]
            return
        # Only the change passes through float32, so wider types keep their precision.
        values = region[keep].astype(working_type(region.dtype, self.dtype))
        channels = np.atleast_3d(values).transpose(2, 0, 1)
        for index, chosen in enumerate(self.filters):
            if chosen is None:
                continue
            separate = len(self.filters) > 1
            change = self._change(chosen, region[..., index] if separate else region, origin, keep)
            unit = values.dtype.type(self.amount * chosen.noise.span)
            for c in [index] if separate else range(len(channels)):
                channels[c] += unit * change[c % len(change)]
        if self.gain != 1:
            values *= self.gain
        store(values, target)

    def _change(self, chosen: Filter, pixels: NDArray[Any], origin: Point, keep: Box) -> Floats:
        planes = to_brightness(pixels, chosen.noise.low, chosen.noise.high)
        if len(planes) == 3 and not chosen.colour:
            planes = planes[1:2]
        if pixels.dtype.kind == "f":
            for plane in planes:
                bridge(plane, np.isnan(plane))
        before = planes[:, *keep].copy()
        if self.defects:
            self.defects.repair(planes, origin, chosen.noise)
        return np.subtract(chosen.denoise(planes, keep), before, out=before)


def whole_reach(reach: int) -> int:
    """A filter's reach, with that of bridging NaNs and repairing defects, in whole `BLOCK`s."""
    return ceil((reach + BRIDGE_REACH + 1) / BLOCK) * BLOCK


def tiles(height: int, width: int, largest: int, jobs: int) -> list[Box]:
    """Boxes of nearly equal size that start on a `BLOCK`, in a number that keeps `jobs` threads busy."""
    down, across = ceil(height / largest), ceil(width / largest)
    while down * across % jobs and down * across < 4 * jobs and height * width > _SMALLEST_SHARED * down * across:
        down, across = (down + 1, across) if height / down >= width / across else (down, across + 1)
    return list(product(_cuts(height, down), _cuts(width, across)))


def _cuts(size: int, parts: int) -> list[slice]:
    edges = sorted({round(size * part / parts / BLOCK) * BLOCK for part in range(parts)} | {size})
    return [slice(start, stop) for start, stop in pairwise(edges) if stop <= size]
