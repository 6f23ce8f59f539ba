"""How the noise level departs from its curve across a frame, and from plane to plane."""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from denoise.noise.curve import Doubles
from denoise.pyramid import Floats, Mask
from denoise.series import Index

# In log level. Readings of even noise scatter by less than these, so even noise gets one level and cannot flicker.
_UNEVEN_FRAME, _UNEVEN_STACK = 0.6, 0.2
_STEEPEST = 0.25  # between windows; at a seam, the quieter side keeps its level and the noisier one gives way
_FEWEST_A_SIDE = 4


@dataclass(frozen=True)
class Gains:
    """Logs of factors on the level: on a grid with these centres, and for planes."""

    centres: tuple[NDArray[np.intp], ...] = ()
    across: Doubles | None = None
    planes: dict[Index, float] = field(default_factory=dict)

    @property
    def even(self) -> bool:
        """Whether the level is the same everywhere."""
        return self.across is None and not self.planes

    def of_blocks(self, top: int, left: int, shape: tuple[int, ...]) -> Floats | None:
        """The factor at each 2×2 block of a region of the frame."""
        if (logs := self.across) is None:
            return None
        for start, size, centres in zip((top, left), shape, self.centres, strict=True):
            position = np.interp(np.arange(start, start + size, 2), centres, np.arange(len(centres)))
            before = np.minimum(position.astype(np.intp), len(centres) - 2)
            logs = (logs[before] + (position - before)[:, None] * (logs[before + 1] - logs[before])).T
        factors: Floats = np.exp(logs, dtype=np.float32, order="C")
        return factors


def across_frame(departures: Doubles, used: Mask) -> Doubles | None:
    """The map, (down, across), if the departures of the `used` windows of some planes clearly form one."""
    if min(used.shape[1:]) < _FEWEST_A_SIDE:
        return None
    grids = np.zeros(used.shape)
    grids[used] = departures
    grid = grids.sum(axis=0) / used.sum(axis=0).clip(1)
    if np.ptp(grid) < _UNEVEN_FRAME:
        return None
    around = np.sort(_around(grid), axis=2)
    smooth = around[..., 4]
    ordered = np.sort(smooth, axis=None)
    if ordered[-1 - len(ordered) // 10] - ordered[len(ordered) // 10] < _UNEVEN_FRAME:
        return None
    # A median would wear away the corner of a quiet part, and removing too much is the worse mistake.
    smooth = np.where(grid < smooth - _UNEVEN_FRAME, around[..., 2], smooth)
    cautious: Doubles = np.minimum(smooth, _around(smooth).min(axis=2) + _STEEPEST)
    return cautious


def _around(grid: Doubles) -> Doubles:
    return sliding_window_view(np.pad(grid, 1, "edge"), (3, 3)).reshape(*grid.shape, 9)


def by_plane(departures: Doubles, used: Mask) -> Doubles | None:
    """Each used window's share of its plane's departure, if the planes clearly differ."""
    counts = np.array([count for count in used.sum(axis=(1, 2)) if count])
    if len(counts) < 2:
        return None
    medians = np.array([np.median(part) for part in np.split(departures, np.cumsum(counts)[:-1])])
    return np.repeat(medians, counts) if np.ptp(medians) > _UNEVEN_STACK + 0.8 / counts.min() ** 0.5 else None
