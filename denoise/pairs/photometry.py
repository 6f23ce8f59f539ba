"""Bring a reference with another exposure, black level or tone curve to the noisy image's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from denoise.noise import impulses
from denoise.noise.profile import to_brightness, value_range

Values = NDArray[np.float64]

_BINS = 16
_CURVE_POINTS = 32
_UNCHANGED = (1.0, 0.0, False)
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]]) / 8


@dataclass(frozen=True)
class Exposure:
    """noisy ≈ gain · reference + offset, plus a bend that is tabulated against the reference."""

    gain: float = 1.0
    offset: float = 0.0
    bend: tuple[Values, Values] | None = None
    ceiling: float = np.inf  # where the reference is overexposed

    def apply(self, reference: Values, noisy: Values) -> Values:
        """One channel of a reference, in the units of its noisy image."""
        matched = self.gain * reference + self.offset
        if self.bend is not None:
            matched += np.interp(reference, *self.bend)
        if (blown := reference >= self.ceiling).any():
            matched[blown] = np.maximum(matched, ndimage.uniform_filter(noisy, 3))[blown]
        return matched


def has_impulses(pixels: NDArray[Any]) -> bool:
    """Whether a plane has enough impulses to bias its means."""
    return impulses.survey(to_brightness(pixels, *value_range(pixels))[0]).share > 0


def match(reference: Values, noisy: Values) -> Exposure:
    """Fit one channel, given as planes of the same pixels. What the noise can explain is left alone.

    Clipping and impulses bias the mean of noisy pixels, and that is noise to be learned, not
    exposure. So clipped tones are left out, and under impulses the median stands in for the mean.
    """
    if reference.size < 1024 or not np.ptp(noisy):
        return Exposure()
    # Sorting by its own value would sort a noisy reference by its noise, and flatten the slope.
    order = np.argsort(ndimage.convolve(reference, _NEIGHBOURS, mode="mirror"), axis=None, kind="stable")
    bins = order[: len(order) // _BINS * _BINS].reshape(_BINS, -1)
    x, y = reference.ravel()[bins], noisy.ravel()[bins]

    robust = has_impulses(noisy)
    if not robust:
        unclipped = _clipped_share(y) + _clipped_share(x) * (np.ptp(x, axis=1) > 0) < 0.03
        if np.count_nonzero(unclipped) >= 4:
            x, y = x[unclipped], y[unclipped]
        elif _fit(x, y, robust=True) == _UNCHANGED:
            return Exposure()
    gain, offset, bent = _fit(x, y, robust)
    top = float(reference.max())
    blown = np.mean(reference == top) > 0.001 and gain < 0.97
    bend = _bend(reference.ravel(), noisy.ravel(), gain, offset, robust) if bent else None
    return Exposure(gain, offset, bend, top if blown else np.inf)


def _clipped_share(bins: Values) -> Values:
    share: Values = ((bins == bins.min()) | (bins == bins.max())).mean(axis=1)
    return share


def _fit(x: Values, y: Values, robust: bool) -> tuple[float, float, bool]:
    """The gain and offset of a line through the centres of (bins, pixels), and whether they clearly lie off it."""
    centre = np.median if robust else np.mean
    # Correlated noise makes a mean less certain than its count suggests, hence the 2.
    errors = (y - x).std(axis=1) * (3 if robust else 2) / np.sqrt(x.shape[1]) + 1e-9 * np.ptp(y)
    if np.mean(np.square(centre(y - x, axis=1) / errors)) < 1.5:
        return _UNCHANGED
    tones, gain = centre(x, axis=1), 1.0
    for _ in range(4 if robust else 2):
        residual = y - gain * x
        errors = 2 * residual.std(axis=1) / np.sqrt(x.shape[1])
        weights = (errors + errors.mean() + 1e-9 * np.ptp(y)) ** -2
        lever = tones - np.average(tones, weights=weights)
        # One flat tone cannot tell a gain from an offset.
        if np.ptp(tones) > 3 * np.median(x.std(axis=1)) + 1e-12 * np.abs(tones).max():
            gain += float(weights @ (lever * centre(residual, axis=1)) / (weights @ lever**2))
    left = centre(y - gain * x, axis=1)
    offset = float(np.average(left, weights=weights))
    misfit = np.sqrt(np.mean((left - offset) ** 2))
    return gain, offset, bool(misfit > max(2 * errors.mean(), 0.004 * abs(gain) * np.ptp(tones)))


def _bend(reference: Values, noisy: Values, gain: float, offset: float, robust: bool) -> tuple[Values, Values]:
    """How far a rising curve lies from the line, over all tones. Clipping does not move a median."""
    band = np.digitize(reference, np.linspace(reference.min(), reference.max(), _CURVE_POINTS + 1)[1:-1])
    clipped, left = (noisy == noisy.min()) | (noisy == noisy.max()), noisy - gain * reference - offset
    counts, points = np.bincount(band), []
    for member in (band == index for index in np.flatnonzero(counts >= min(40, int(counts.max())))):
        centre = np.median if robust or clipped[member].mean() > 0.03 else np.mean
        points.append((centre(reference[member]), centre(left[member])))
    tones, bend = np.transpose(points)
    return tones, np.maximum.accumulate(gain * tones + bend) - gain * tones
