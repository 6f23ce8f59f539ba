"""Measure noise from clean and noisy pictures of the same scenes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import Floats
from denoise.noise import impulses
from denoise.noise.profile import KNOTS, LEAST_LEVEL, Impulses, Noise, nearest_knot
from denoise.planes import SCALES, pyramid, to_opponent

_LEAST_PIXELS = 200  # for a knot to have a value of its own


def measure_pairs(
    clean: Sequence[Floats], noisy: Sequence[Floats], low: float, high: float, reference_noise: float = 0
) -> Noise:
    """The noise in (C, H, W) brightness planes, whose 0 and 1 stand for the values `low` and `high`.

    `reference_noise` is the variance of the clean side's own noise, as a share of the noisy side's.
    """
    noise = _measure(clean, noisy, low, high)
    if not reference_noise:
        return noise
    # Frames of a burst are all clipped alike, so they cannot show what clipping did.
    return Noise(low, high, noise.levels / np.float32(np.sqrt(1 + reference_noise)), noise.impulses)


def _measure(clean: Sequence[Floats], noisy: Sequence[Floats], low: float, high: float) -> Noise:
    found = _impulses(clean, noisy)
    # Finding impulses needs a level, and the level is that of the image without them: go round twice.
    noise = Noise(low, high, levels(clean, noisy), found)
    if found.share:
        for _ in range(3 if found.wild else 1):
            noise = replace(noise, levels=levels(clean, [_filled(planes, noise) for planes in noisy]))
        return noise
    if _has_hot_pixels(clean, noisy, noise):
        noise = replace(noise, impulses=Impulses(hot=True))
        noisy = [_filled(planes, noise) for planes in noisy]
        noise = replace(noise, levels=levels(clean, noisy))
    return replace(noise, bias=_clipping_bias(_joined(clean), _joined(noisy)))


def levels(clean: Sequence[Floats], noisy: Sequence[Floats]) -> Floats:
    """`Noise.levels`: the spread of noisy less clean, by scale, channel and brightness."""
    scenes = [pyramid(to_opponent(planes)[:1]) for planes in clean]
    errors = [pyramid(to_opponent(b - a)) for a, b in zip(clean, noisy, strict=True)]
    table = np.empty((SCALES, len(clean[0]), len(KNOTS)), np.float32)
    for scale, channel in np.ndindex(table.shape[:2]):
        knots = nearest_knot(_joined([scene[scale] for scene in scenes]))
        error = _joined([planes[scale][channel] for planes in errors])
        variance = _by_knot(knots, error * error) - _by_knot(knots, error) ** 2
        # A level of zero, as in a black background, would make any ripple there look like an edge.
        table[scale, channel] = np.sqrt(np.maximum(variance, 0.01 * error.var()))
    return np.maximum(table, np.float32(LEAST_LEVEL))


def correlation(clean: Sequence[Floats], noisy: Sequence[Floats], lags: int = 6) -> NDArray[np.float64]:
    """The luma noise's correlation 1 to `lags` pixels apart: along rows, columns and the two diagonals."""
    products = np.zeros((4, lags + 1))
    for a, b in zip(clean, noisy, strict=True):
        error = to_opponent(b - a)[0]
        error = error - error.mean()
        for direction, step in enumerate(((0, 1), (1, 0), (1, 1), (1, -1))):
            for lag in range(lags + 1):
                products[direction, lag] += np.vdot(error, np.roll(error, np.multiply(step, lag), (0, 1)))
    return products[:, 1:] / np.maximum(products[:, :1], 1e-30)


def _joined(arrays: Sequence[Floats]) -> Floats:
    return np.concatenate([array.ravel() for array in arrays])


def _by_knot(knots: NDArray[np.intp], values: NDArray[Any]) -> NDArray[np.float64]:
    """The mean of `values` at each knot. Knots with few pixels take it from their neighbours."""
    counts = np.bincount(knots, minlength=len(KNOTS))
    known = counts >= min(_LEAST_PIXELS, int(counts.max()))
    return np.interp(KNOTS, KNOTS[known], np.bincount(knots, values, len(KNOTS))[known] / counts[known])


def _filled(planes: Floats, noise: Noise) -> Floats:
    planes = planes.copy()
    impulses.remove(planes, noise)
    return planes


def _impulses(clean: Sequence[Floats], noisy: Sequence[Floats]) -> Impulses:
    """The impulses that the noisy pictures have and the clean ones do not."""
    width = min(planes.shape[2] for planes in noisy)
    step = max(1, len(noisy) // 32)
    in_clean, in_noisy = (
        impulses.survey(np.concatenate([planes[len(planes) // 2, :, :width] for planes in side[::step]]))
        for side in (clean, noisy)
    )
    return in_noisy if in_noisy.share > 2 * in_clean.share else Impulses()


def _has_hot_pixels(clean: Sequence[Floats], noisy: Sequence[Floats], noise: Noise) -> bool:
    """Whether lone peaks are faults, rather than fine detail or the tail of shot noise."""
    faults = others = 0
    for clean_planes, noisy_planes in zip(clean, noisy, strict=True):
        for reference, plane in zip(clean_planes, noisy_planes, strict=True):
            where, height = impulses.lone_peaks(plane, noise)
            peak, truth = (impulses.off_median(side).ravel()[where] for side in (plane, reference))
            count = int(np.count_nonzero((height > 2) & (truth < peak / 4)))
            faults, others = faults + count, others + len(where) - count
    return faults >= max(4, others)


def _clipping_bias(clean: Floats, noisy: Floats) -> Floats:
    """`Noise.bias`. Shot noise also piles up at zero, but its mean is right, so it gets none."""
    knots = nearest_knot(clean)
    bias, level = _by_knot(knots, noisy - clean), np.sqrt(_by_knot(knots, (noisy - clean) ** 2))
    kept = np.zeros(len(KNOTS))
    for limit, inward in ((0, 1), (1, -1)):
        clipped = _by_knot(knots, np.abs(noisy - limit) < 1e-6)
        # Gaussian noise that clips a share p of the pixels moves their mean by 0.4 p to 0.8 p levels.
        suspect = (clipped > 0.01) & (inward * bias > 0.25 * clipped * level) & (inward * bias < 0.75 * level)
        weight = np.bincount(knots, minlength=len(KNOTS)) * clipped
        if weight[suspect].sum() > 0.6 * weight.sum() and (inward * bias > 0.1 * level)[suspect].any():
            kept[suspect] = bias[suspect]
    # What will be known is the mean of the noisy pixels, so the curve is tabulated against that.
    return np.interp(KNOTS, np.maximum.accumulate(KNOTS + kept), kept).astype(np.float32)
