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
    order = order[: len(order) // _BINS * _BINS].reshape(_BINS, -1)
    x, y = reference.ravel()[order], noisy.ravel()[order]

    robust = has_impulses(noisy)
    if not robust:
        unclipped = _clipped_share(y) + _clipped_share(x) * (np.ptp(x, axis=1) > 0) < 0.03
        if np.count_nonzero(unclipped) >= 4:
            x, y = x[unclipped], y[unclipped]
        elif _fit(x, y, robust=True) == Exposure():
            return Exposure()
    fitted = _fit(x, y, robust)
    top = float(reference.max())
    blown = np.mean(reference == top) > 0.001 and fitted.gain < 0.97
    return Exposure(fitted.gain, fitted.offset, fitted.bend, top if blown else np.inf)


def _clipped_share(bins: Values) -> Values:
    share: Values = ((bins == bins.min()) | (bins == bins.max())).mean(axis=1)
    return share


def _fit(x: Values, y: Values, robust: bool) -> Exposure:
    """A line through the bins' centres, (bins, pixels), bent only if they clearly lie off it."""
    centre = np.median if robust else np.mean
    # Correlated noise makes a mean less certain than its count suggests, hence the 2.
    errors = (y - x).std(axis=1) * (3 if robust else 2) / np.sqrt(x.shape[1]) + 1e-9 * np.ptp(y)
    if np.mean(np.square(centre(y - x, axis=1) / errors)) < 1.5:
        return Exposure()
    tones, gain, offset = centre(x, axis=1), 1.0, 0.0
    for _ in range(4 if robust else 2):
        residual = y - gain * x
        errors = 2 * residual.std(axis=1) / np.sqrt(x.shape[1])
        weights = (errors + errors.mean() + 1e-9 * np.ptp(y)) ** -2
        left, lever = centre(residual, axis=1), tones - np.average(tones, weights=weights)
        # One flat tone cannot tell a gain from an offset.
        if np.ptp(tones) > 3 * _scatter(x):
            gain += float(weights @ (lever * left) / (weights @ lever**2))
        left = centre(y - gain * x, axis=1)
        offset = float(np.average(left, weights=weights))
    bend = left - offset
    if np.sqrt(np.mean(bend**2)) < max(2 * errors.mean(), 0.004 * abs(gain) * np.ptp(tones)):
        return Exposure(gain, offset)
    rising = np.argsort(tones)
    line = gain * tones[rising] + offset
    return Exposure(gain, offset, (tones[rising], np.maximum.accumulate(line + bend[rising]) - line))


def _scatter(bins: Values) -> float:
    return float(np.median(bins.std(axis=1))) + 1e-12 * float(np.abs(bins).max())
