"""Tell hot pixels from stars, dots and lone photons.

Light that came through optics spills into the neighbours: a star only 1.2 pixels wide gives the nearest four 15%
of its peak. A hot pixel gives them nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from denoise.noise.model import NoiseModel
from denoise.noise.ranks import excess, reflected
from denoise.pyramid import Floats

Places = tuple[NDArray[np.intp], NDArray[np.intp]]

_SIDE = 7
_OFFSETS = np.arange(_SIDE) - _SIDE // 2
_DISTANCES = np.hypot(_OFFSETS[:, None], _OFFSETS).ravel()
_SLIGHT, _CLEAR, _CERTAIN = 4, 6, 20  # noise levels above the ground; only at the last can noise not hide a halo
_HALO_SHARE = 0.04  # of the peak; what a star 0.93 pixels wide has
_ABOVE_MARKS = 1.5  # a lone dot has a darker ground than one among others, and so stands higher
_FEWEST_FAULTS = 2  # one peak in a picture may be anything


@dataclass(frozen=True)
class Peaks:
    """Pixels that stand well above all their neighbours."""

    places: Places
    heights: NDArray[np.floating]  # in noise levels
    bare: NDArray[np.bool_]  # without a halo, and not beside other things as bright, as a decimal point is
    drawn: NDArray[np.bool_]  # a pixel wide too, but a part of something, such as a letter or a dither


def find(plane: Floats, noise: NoiseModel) -> Peaks:
    """The peaks of a plane of brightnesses."""
    width = plane.shape[1]
    # Few pixels rise far above the nearest four, so only those are looked at closely.
    edged, row = reflected(plane).ravel(), width + 2  # as one line, since the rows of windows are short
    own = edged[row:-row]
    nearest = np.maximum(edged[: -2 * row], edged[2 * row :])
    rise = own - np.maximum(nearest, np.maximum(edged[row - 1 : -row - 1], edged[row + 1 : 1 - row]), out=nearest)
    candidates = np.flatnonzero(rise > 3 * noise.least_level)
    y, x = np.divmod(candidates[rise[candidates] > 2 * noise.level_at(own[candidates])], row)
    inside = (x > 0) & (x <= width)
    places = y, x = y[inside], x[inside] - 1
    rows, columns = (_reflected(at[:, None] + _OFFSETS, size) for at, size in zip(places, plane.shape, strict=True))

    indices = (rows[:, :, None] * width + columns[:, None, :]).reshape(-1, _SIDE**2)
    around = plane.take(indices)
    ring = np.sort(around[:, (_DISTANCES >= 2) & (_DISTANCES < 3)], axis=1)
    ground = ring[:, ring.shape[1] // 2]
    peak, sides = plane[places] - ground, around[:, _DISTANCES == 1] - ground[:, None]
    # Under shot noise a lone photon is far above the ground's noise, but not above its own.
    heights = peak / noise.level_at(ground + peak / 4)
    others = (around >= (ground + peak / 2)[:, None]) & (indices != (y * width + x)[:, None])
    alone = np.count_nonzero(others, axis=1) <= 1  # one other may be a hot pixel too
    faintest_halo = _HALO_SHARE * peak + noise.level_at(ground)
    thin = np.minimum(sides[:, 0] + sides[:, 3], sides[:, 1] + sides[:, 2]) < 2 * faintest_halo
    return Peaks(places, heights, alone & (sides.mean(axis=1) < faintest_halo), thin & ~alone)


def _reflected(indices: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    inside: NDArray[np.intp] = np.maximum(size - 1 - np.abs(size - 1 - np.abs(indices)), 0)
    return inside


def hot(plane: Floats, noise: NoiseModel) -> Places:
    """The pixels that the noise model takes for faults."""
    peaks = find(plane, noise)
    faults = peaks.bare & (peaks.heights > noise.impulses.hot)
    return peaks.places[0][faults], peaks.places[1][faults]


def least_fault(found: Sequence[Peaks], pixels: int) -> float:
    """`Impulses.hot`, for planes with these peaks and so many pixels in all."""
    heights, bare, drawn = (np.concatenate([getattr(each, n) for each in found]) for n in ("heights", "bare", "drawn"))
    faults = int(np.count_nonzero(bare & (heights > _CLEAR)))
    # Amplified photons and fine detail give ever more peaks towards the noise. Faults do not.
    if np.count_nonzero((heights > _SLIGHT) & (heights <= _CLEAR)) > max(faults, 1e-4 * pixels):
        return 0
    if faults >= max(_FEWEST_FAULTS, 3 * int(np.count_nonzero(~bare & (heights > _CLEAR)))):
        return _CLEAR
    # Where the picture's own marks are as sharp as faults, and more common, a fault must stand above them all.
    marks = heights[drawn & (heights > _CERTAIN)]
    common = len(marks) > np.count_nonzero(bare & (heights > _CERTAIN))
    least = _ABOVE_MARKS * float(marks.max()) if common else _CERTAIN
    return least if np.count_nonzero(bare & (heights > least)) >= _FEWEST_FAULTS else 0


def lone(plane: Floats, noise: NoiseModel) -> Places:
    """The rule of format 1: above the brightest neighbour by 2.5 times the neighbours' range, and two levels more."""
    outside = excess(plane, 0, 2.5)
    y, x = np.nonzero(outside > 0.02)
    ground = np.sqrt((plane - outside)[y, x].clip(0))
    levels = np.interp(ground, np.sqrt(noise.knots), np.maximum(noise.level_at(noise.knots), noise.typical_level / 2))
    faults = outside[y, x] > 2 * levels
    return y[faults], x[faults]
