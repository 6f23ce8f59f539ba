"""Take the windows that a channel's noise is measured on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from denoise.noise.padding import Padding, union
from denoise.noise.sample import WINDOW, is_constant, sample_windows, window_starts
from denoise.pyramid import Mask
from denoise.series import Index, Series

_PLANES = 8
_GOLDEN = (5**0.5 - 1) / 2  # steps of this share of a stack never fall into step with its axes
_LAZY_BATCH = 32  # planes that are computed together, so that a chunk is not read again for each
_ENOUGH_WINDOWS, _MOST_WINDOWS = 24, 400
_DENSER = 1 / 16  # as `planes`, where a picture is so small in its padding that too few windows hit it


@dataclass(frozen=True)
class Sample:
    """Windows on one grid in some planes."""

    indices: list[Index]
    grids: list[NDArray[Any]]  # each plane's windows, side by side
    excluded: list[Mask | None]  # what the source says is not picture
    share: float = 1  # the `planes` of `sample_windows`
    _pictures: dict[Padding, tuple[list[NDArray[Any]], Mask]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, series: Series, channel: int, dense: bool = False) -> Self:
        """From the planes of a channel that are not blank. It has none if all are."""
        indices = channel_indices(series, channel)
        order = [indices[k] for k in np.argsort((np.arange(len(indices)) + 0.8) * _GOLDEN % 1)]
        count = 1 if dense else min(len(indices), _PLANES)
        share = _DENSER if dense else count
        grids = zip(order, parts(series, order, partial(sample_windows, planes=share), count), strict=True)
        found = sorted(
            islice(((index, grid) for index, grid in grids if not is_constant(grid)), count), key=lambda x: x[0]
        )
        masks = [series.excluded(index) for index, _ in found]
        excluded = [None if mask is None else np.asarray(sample_windows(mask, share)) for mask in masks]
        return cls([index for index, _ in found], [grid for _, grid in found], excluded, share)

    @property
    def pixels(self) -> NDArray[Any]:
        """All the windows in one array."""
        return self.grids[0] if len(self.grids) == 1 else np.concatenate(self.grids)

    def component(self, index: int) -> Self:
        """The sample of R, G or B."""
        return type(self)(self.indices, [grid[..., index] for grid in self.grids], self.excluded, self.share)

    def centres(self, series: Series) -> tuple[NDArray[np.intp], ...]:
        """The rows and the columns of the windows' centres."""
        return tuple(starts + WINDOW // 2 for starts in window_starts((series.height, series.width), self.share))

    def picture(self, padding: Padding) -> tuple[list[NDArray[Any]], Mask]:
        """For each plane, the windows that show picture, one below the other; and which of the grid's those are."""
        if padding not in self._pictures:
            found = [picture_windows(grid, mask, padding) for grid, mask in zip(self.grids, self.excluded, strict=True)]
            self._pictures[padding] = (
                [windows for windows, used in found if used.any()],
                np.array([used for _, used in found]),
            )
        return self._pictures[padding]


def too_few(used: Mask) -> bool:
    """Whether so much of a sample is padding that a denser one should be taken."""
    return bool(np.count_nonzero(used) < min(_ENOUGH_WINDOWS, used.size / 3))


def channel_indices(series: Series, channel: int) -> list[Index]:
    """The planes of a channel."""
    return [index for index in series.indices() if series.channel(index) == channel]


def parts(
    series: Series, indices: Sequence[Index], cut: Callable[[Any], Any], batch: int = _LAZY_BATCH
) -> Iterator[NDArray[Any]]:
    """A small part of each of these planes. Of a lazy series, no more is computed than that takes."""
    if series.lazy is None:
        yield from (cut(series.read(index)) for index in indices)
        return
    import dask.array as da

    for start in range(0, len(indices), batch):
        computed = da.compute(*(cut(series.lazy[index]) for index in indices[start : start + batch]))
        yield from (part.astype(series.dtype) for part in computed)


def picture_windows(grid: NDArray[Any], excluded: Mask | None, padding: Padding) -> tuple[NDArray[Any], Mask]:
    """The windows of a grid that show picture, one below the other, and which they are.

    Windows with holes are used only where there are few others. The holes are then NaN.
    """
    unknown = ~np.isfinite(np.atleast_3d(grid)).all(axis=2) if grid.dtype.kind == "f" else None
    missing, windows = union(padding.find(grid)[0], excluded, unknown), _listed(grid)
    holes = np.zeros(windows.shape[:3], bool) if missing is None else _listed(missing)
    shares = np.zeros(len(windows)) if missing is None else holes.mean(axis=(1, 2))
    used = shares == 0 if np.count_nonzero(shares == 0) >= np.count_nonzero(shares < 0.5) / 4 else shares < 0.5
    used &= np.cumsum(used) % (1 + (np.count_nonzero(used) - 1) // (_MOST_WINDOWS + _ENOUGH_WINDOWS) or 1) == 0
    windows = windows[used]
    if shares[used].any():
        windows = windows.astype(np.result_type(np.float32, windows.dtype))
        windows[holes[used]] = np.nan
    return windows.reshape(-1, *windows.shape[2:]), used.reshape(-(-len(grid) // WINDOW), -1)


def _listed(grid: NDArray[Any]) -> NDArray[Any]:
    """(N, WINDOW, WINDOW, ...) from windows that lie side by side. A plane narrower than one is mirrored."""
    if min(grid.shape[:2]) < WINDOW:
        grid = np.pad(grid, [(0, -size % WINDOW) for size in grid.shape[:2]] + [(0, 0)] * (grid.ndim - 2), "reflect")
    rows = grid.reshape(len(grid) // WINDOW, WINDOW, -1, WINDOW, *grid.shape[2:])
    return rows.swapaxes(1, 2).reshape(-1, WINDOW, WINDOW, *grid.shape[2:])
