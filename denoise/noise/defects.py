"""Fixed defects: pixels of the sensor that are dead, stuck or hot in every frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.noise.model import NoiseModel
from denoise.noise.ranks import excess, off_median
from denoise.pyramid import Floats
from denoise.tiles import grown, relative, tiles, whole

_MOST_SCENES = 8  # enough that no outlier recurs in all by chance
_THUMBNAIL = 24  # cells a side, for telling scenes apart
_TRIM, _SLACK = 1, 0.25  # one neighbour may be a defect too
_ROWS = 512  # that the level is judged from
_TILE = (64, 1024)  # its ranks stay in the processor's cache
_MOST_DEFECTS = 0.02  # of the pixels; more outliers than this are impulses


@dataclass(frozen=True, eq=False)
class Defects:
    """The positions, (n, 2) as row and column, of defects in frames of one size."""

    height: int
    width: int
    positions: NDArray[np.int32]

    def repair(self, planes: Floats, origin: tuple[int, int], noise: NoiseModel) -> None:
        """Replace the defects that are outliers here too, in (C, H, W) brightnesses that start at `origin`."""
        inside = self.positions - origin
        y, x = inside[((inside >= 0) & (inside < planes.shape[1:])).all(axis=1)].T
        for plane in planes if len(y) else ():
            wrong = np.abs(excess(plane, _TRIM, _SLACK, (y, x))) > noise.typical_level / 2
            plane[y[wrong], x[wrong]] -= off_median(plane, (y[wrong], x[wrong]))


class DefectSearch:
    """Looks at noisy frames of one size, one at a time, and keeps only counts."""

    def __init__(self) -> None:
        self._thumbnails: list[Floats] = []
        self._shares: list[float] = []
        self._first: NDArray[Any]

    def add(self, frame: NDArray[Any]) -> None:
        """Count a grey or RGB frame's outliers, unless it shows a scene that was already seen."""
        if len(self._thumbnails) == _MOST_SCENES or min(frame.shape[:2]) < _THUMBNAIL:
            return
        frame = np.atleast_3d(frame)
        if self._thumbnails and frame.shape != self._first.shape:
            return
        thumbnail = _thumbnail(frame)
        if not thumbnail.any() or any(thumbnail @ seen > 0.8 for seen in self._thumbnails):
            return
        outliers = _outliers(frame)
        if not self._thumbnails:
            self._first, self._unchanged = frame.copy(), np.ones(frame.shape, bool)
            self._counts = np.zeros(frame.shape, np.uint8)
        self._counts += outliers
        self._unchanged &= frame == self._first
        self._thumbnails.append(thumbnail)
        self._shares.append(float(outliers.mean()))

    def result(self) -> Defects | None:
        """The map, if several scenes agree on more defects than chance and impulses explain."""
        scenes = len(self._thumbnails)
        if scenes < 2 or min(self._shares) > _MOST_DEFECTS:
            return None
        # A dead pixel is no outlier in a shadow, but its value never changes.
        found = (self._counts == scenes) | (self._unchanged & (self._counts >= max(2, scenes / 2)))
        positions = np.argwhere(found.any(axis=2)).astype(np.int32)
        chance = found.size * float(np.prod(self._shares))
        if not 5 * chance < len(positions) < _MOST_DEFECTS * found.size:
            return None
        return Defects(found.shape[0], found.shape[1], positions)


def _thumbnail(frame: NDArray[Any]) -> Floats:
    """The scene's coarse detail as a unit vector, so that a dot product is a correlation."""
    rows, columns = frame.shape[0] // _THUMBNAIL, frame.shape[1] // _THUMBNAIL
    cells = frame[: rows * _THUMBNAIL, : columns * _THUMBNAIL, frame.shape[2] // 2]
    means = np.nan_to_num(cells.reshape(_THUMBNAIL, rows, _THUMBNAIL, columns).mean(axis=(1, 3)))
    detail = np.concatenate([np.diff(means, axis=0).ravel(), np.diff(means, axis=1).ravel()])
    unit: Floats = (detail / (np.linalg.norm(detail) or 1)).astype(np.float32)
    return unit


def _outliers(frame: NDArray[Any]) -> NDArray[np.bool_]:
    outliers = np.empty(frame.shape, bool)
    for channel in range(frame.shape[2]):
        plane = frame[..., channel]
        level = 1.25 * np.abs(np.diff(_floats(plane[:: 1 + len(plane) // _ROWS]), axis=1)).mean() / 2**0.5
        for tile in tiles(whole(plane.shape), _TILE):
            around = grown(tile, 1, plane.shape)
            outside = excess(_floats(plane[around]), _TRIM, _SLACK)[relative(tile, around)]
            outliers[..., channel][tile] = np.abs(outside) > 2 * level
    return outliers


def _floats(pixels: NDArray[Any]) -> Floats:
    return np.nan_to_num(pixels.astype(np.float32), copy=False)
