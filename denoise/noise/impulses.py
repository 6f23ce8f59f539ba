"""Impulses: whether an image has any, which pixels they are, and filling them in."""

from math import comb

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import ZERO, Floats, compiled
from denoise.noise.profile import Impulses, Noise, along
from denoise.planes import BRIDGE_REACH, bridge, pad

Mask = NDArray[np.bool_]

REACH = 1 + BRIDGE_REACH
_SAME = 1e-6  # brightnesses this close are one pixel value
_LEAST_SHARE = 1e-3
_TAIL_BANDS = np.array([0.35, 0.42, 0.5, 0.6, 0.7, 0.8], np.float32)
# A hot pixel exceeds its brightest neighbour by this many times the neighbours' range. The peak of a
# Gaussian star 2 pixels wide exceeds it by twice that range, and wider stars by less.
_HOT_SLACK = 2.5
_HOT_MARGIN = 0.02


@compiled
def _ordered(a: np.float32, b: np.float32) -> tuple[np.float32, np.float32]:
    return min(a, b), max(a, b)


@compiled
def _sorted(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> tuple[np.float32, ...]:
    (a, b), (c, d) = _ordered(a, b), _ordered(c, d)
    (a, c), (b, d) = _ordered(a, c), _ordered(b, d)
    b, c = _ordered(b, c)
    return a, b, c, d


@compiled
def excess(plane: Floats, trim: int, slack: float) -> Floats:
    """How far each pixel lies above (+) or below (-) the range of its eight neighbours.

    The range leaves out the `trim` (0 to 3) lowest and highest, and is widened by `slack` times itself.
    """
    height, width = plane.shape
    padded, outside, widen = pad(plane, 1), np.empty((height, width), np.float32), np.float32(slack)
    # Mirroring made each border pixel its own neighbour; the pixel beyond it takes that place.
    padded[0], padded[-1] = padded[2].copy(), padded[-3].copy()
    for y in range(height + 2):
        padded[y, 0], padded[y, -1] = padded[y, 2], padded[y, -3]
    for y in range(height):
        above, row, below, target = padded[y], padded[y + 1], padded[y + 2], outside[y]
        for x in range(width):
            a = _sorted(above[x], above[x + 1], above[x + 2], row[x])
            b = _sorted(below[x], below[x + 1], below[x + 2], row[x + 2])
            # Of two sorted runs, one reversed, the smaller of each pair are the four smallest of all.
            lows = _sorted(min(a[0], b[3]), min(a[1], b[2]), min(a[2], b[1]), min(a[3], b[0]))
            highs = _sorted(max(a[0], b[3]), max(a[1], b[2]), max(a[2], b[1]), max(a[3], b[0]))
            low = lows[0] if trim == 0 else lows[1] if trim == 1 else lows[2] if trim == 2 else lows[3]
            high = highs[3] if trim == 0 else highs[2] if trim == 1 else highs[1] if trim == 2 else highs[0]
            margin = widen * (high - low)
            target[x] = max(row[x + 1] - high - margin, ZERO) + min(row[x + 1] - low + margin, ZERO)
    return outside


def off_median(plane: Floats) -> Floats:
    """Each pixel less the median of its neighbours."""
    return excess(plane, 3, -0.5)


def survey(plane: Floats) -> Impulses:
    """Find out which impulses a noisy plane has, except for hot pixels, which need the noise's level.

    True black, clipped highlights and text take extreme values too, but they come in clusters.
    Shot noise reaches zero, but passes through the values on the way.
    """
    residual = off_median(plane)
    pepper_value, salt_value = _repeated_values(plane)
    pepper, pepper_sure = _spike(plane, residual, pepper_value)
    salt, salt_sure = _spike(plane, residual, salt_value)
    # In a dark picture pepper hides among the noise, and in a bright one salt does; each betrays the other.
    if pepper_sure or salt_sure:
        return Impulses(
            pepper=pepper if pepper_sure else min(pepper, salt) * (pepper > salt / 2),
            salt=salt if salt_sure else min(pepper, salt) * (salt > pepper / 2),
            pepper_value=pepper_value,
            salt_value=salt_value,
        )
    return Impulses(wild=_wild_share(plane, residual))


def _repeated_values(plane: Floats) -> tuple[float, float]:
    """Where pepper and salt would be: the extremes, unless unclipped float noise runs past them."""
    values, counts = np.unique(plane[::8], return_counts=True)
    repeated = values[counts > max(3, _LEAST_SHARE * counts.sum())]
    if len(repeated) == 2:
        return float(repeated[0]), float(repeated[1])
    return 0.0, 1.0


def _spike(plane: Floats, residual: Floats, value: float) -> tuple[float, bool]:
    """The share of pixels at `value` where the scene is far from it, and whether only impulses explain it."""
    distance = np.abs(plane - np.float32(value))
    at_value = distance < _SAME
    if np.count_nonzero(at_value) < _LEAST_SHARE * plane.size:
        return 0.0, False
    gap = np.abs(plane - residual - np.float32(value))
    far = gap >= max(float(np.quantile(gap[::4, ::4], 2 / 3)), 0.1)
    hits, others = at_value & far, far & ~at_value
    count, total = int(np.count_nonzero(hits)), int(np.count_nonzero(far))
    if count < max(8, _LEAST_SHARE * total) or count == total:
        return 0.0, False
    near_misses = np.count_nonzero(others & (distance <= gap / 2))
    distinct = count > 2 * near_misses and gap[far].mean() > 2 * np.abs(residual[others]).mean()
    # Where the value is the background, as paper is, the few pixels far from it all lie at edges.
    return count / total, bool(distinct and total > 0.15 * plane.size and _scattered(hits, at_value, count / total))


def _wild_share(plane: Floats, residual: Floats) -> float:
    """Impulses of any value leave a flat tail of residuals, where every other tail falls away."""
    far_out = np.abs(residual) > _TAIL_BANDS[0]
    if np.count_nonzero(far_out) < 40:
        return 0.0
    scene = (plane - residual)[::4, ::4].clip(0, 1).reshape(-1, 1)
    reachable = np.minimum(scene, _TAIL_BANDS) + np.minimum(1 - scene, _TAIL_BANDS)
    room = np.diff(reachable.mean(axis=0)) * plane.size
    counts = np.histogram(np.abs(residual[far_out]), _TAIL_BANDS)[0]
    shares = (counts / np.maximum(room, 1))[room > 0.1 * room[0]]
    if len(shares) < 3 or shares.min() < _LEAST_SHARE or shares.max() > 1.7 * shares.min():
        return 0.0
    return float(shares.mean()) if _scattered(far_out, far_out, float(far_out.mean())) else 0.0


def _scattered(hits: Mask, alike: Mask, share: float) -> bool:
    """Whether the neighbours of `hits` are `alike` no more often than chance has it."""
    together = _neighbours(alike)[hits].mean() / 8
    return bool(together < 1.4 * share + 0.02)


def _neighbours(mask: Mask) -> NDArray[np.uint8]:
    """How many of each pixel's eight neighbours are set."""
    padded = np.pad(mask.view(np.uint8), 1, mode="reflect")
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    counts: NDArray[np.uint8] = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] - mask
    return counts


def lone_peaks(plane: Floats, noise: Noise) -> tuple[NDArray[np.intp], Floats]:
    """The flat indices of pixels far above all their neighbours, and by how many noise levels."""
    outside = excess(plane, 0, _HOT_SLACK)
    where = np.flatnonzero(outside > _HOT_MARGIN)
    height = outside.ravel()[where]
    levels = np.maximum(noise.pixel_levels, np.median(noise.pixel_levels) / 2)
    return where, height / along(levels, (plane.ravel()[where] - height)[None])[0]


def hot_pixels(plane: Floats, noise: Noise) -> NDArray[np.intp]:
    """The flat indices of the lone peaks that noise cannot explain."""
    where, height = lone_peaks(plane, noise)
    return where[height > 2]


def remove(planes: Floats, noise: Noise) -> Floats | None:
    """Fill in the impulses of (C, H, W) grey or RGB planes, in place.

    If they are dense, returns their marks: +1 at a bright impulse, -1 at a dark one, 0 elsewhere.
    """
    impulses = noise.impulses
    marks = np.zeros_like(planes) if impulses.dense else None
    for index, plane in enumerate(planes):
        if impulses.share:
            bright, dark = _locate(plane, noise)
            bridge(plane, bright | dark)
            if marks is not None:
                np.subtract(bright, dark, out=marks[index], dtype=np.float32)
        elif impulses.hot and len(hot := hot_pixels(plane, noise)):
            plane.ravel()[hot] -= off_median(plane).ravel()[hot]
    return marks


def _locate(plane: Floats, noise: Noise) -> tuple[Mask, Mask]:
    impulses = noise.impulses
    if impulses.wild:
        trim, slack = (2, 0.3) if impulses.dense else (1, 1.0)
        outside, threshold = excess(plane, trim, slack), 2 * float(np.median(noise.pixel_levels))
        return outside > threshold, outside < -threshold
    return (
        _stray(plane, impulses.salt_value, impulses.salt),
        _stray(plane, impulses.pepper_value, impulses.pepper),
    )


def _stray(plane: Floats, value: float, share: float) -> Mask:
    """Pixels at `value`, except in clusters that impulses would hardly ever form."""
    at_value: Mask = (plane > value - _SAME) & (plane < value + _SAME) & (share > 0)
    chance = [share * comb(8, k) * share**k * (1 - share) ** (8 - k) for k in range(9)]
    cluster = next(k for k in range(2, 10) if sum(chance[k:]) < 5e-5)
    return at_value & (_neighbours(at_value) < cluster)
