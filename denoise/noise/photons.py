"""The exact curve of shot noise, where a picture shows it beyond doubt.

The estimator reads whole windows, so it finds too little noise in small bright objects on a dark ground. But optics
leave nothing in the finest detail, and there the variance can be read pixel by pixel. It is trusted only if it is
white, and a straight line against brightness, as photons and read noise make it and texture does not.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import to_brightness
from denoise.noise import curve
from denoise.noise.blind import SURE, Measurement, rms_level
from denoise.noise.curve import Doubles
from denoise.noise.sample import WINDOW
from denoise.pyramid import Floats

_RISING = 1.03  # the least that the estimator's level must rise with brightness, for a look to be worth its time
_FEWEST = 100  # pixels of one brightness
_OVERLAP = 3.8  # filtered pixels that are worth one independent reading
_SLACK = 0.1  # in log variance, beyond three times a reading's own error
_AGREEMENT = 0.15  # in log level, with the estimator over the whole picture


def refined(found: Measurement, windows: Sequence[NDArray[Any]]) -> Measurement:
    """The measurement that `blind.measure` made of these windows, with a better curve if there is one."""
    noise = found.likeliest
    if (
        noise.colour
        or not noise.white
        or noise.impulses.share
        or found.doubts[0] > SURE
        or found.noise.bias is not None
    ):
        return found
    darker, brighter = noise.levels_at(np.array([found.values.min(), noise.high]))[0, 0]
    if brighter < _RISING * darker:
        return found
    planes = to_brightness(np.concatenate(windows), noise.low, noise.high).reshape(-1, WINDOW, WINDOW)
    if (variances := _line(*_readings(planes[np.isfinite(planes).all(axis=(1, 2))]))) is None:
        return found
    exact = noise.times(np.sqrt(variances) / noise.levels[0])
    if abs(np.log(rms_level(exact, found.values) / rms_level(noise, found.values))) > _AGREEMENT:
        return found
    # A detector that smears its counts a little has more noise than its finest detail shows, so none is taken off.
    own, likeliest = (replace(each, levels=np.maximum(each.levels, exact.levels)) for each in (found.noise, noise))
    return replace(found, noise=own, likeliest=likeliest)


def _filtered(planes: Floats, side: float, middle: float) -> Floats:
    planes = side * (planes[:, :-2] + planes[:, 2:]) + middle * planes[:, 1:-1]
    filtered: Floats = side * (planes[..., :-2] + planes[..., 2:]) + middle * planes[..., 1:-1]
    return filtered


def _readings(planes: Floats) -> tuple[Doubles, ...]:
    """For each brightness: its mean, the variance of the finest detail and of coarser detail, and their error."""
    knots = curve.nearest_knot(_filtered(_filtered(planes, 1 / 4, 1 / 2), 1 / 4, 1 / 2).ravel())
    inner = planes[:, 1:-1, 1:-1]
    # The brightness is weighted as the squared filter is, which makes the line exact for counts.
    brightness, finest = _filtered(inner, 1 / 6, 4 / 6), _filtered(inner, -1, 2) / 6
    coarser = np.diff(np.diff(inner[:, 1:, 1:], axis=1), axis=2) / 2
    counts = np.bincount(knots)
    read = counts >= _FEWEST
    means = [np.bincount(knots, each.ravel())[read] / counts[read] for each in (brightness, finest**2, coarser**2)]
    return *means, np.sqrt(2 * _OVERLAP / counts[read])


def _line(brightness: Doubles, finest: Doubles, coarser: Doubles, errors: Doubles) -> Doubles | None:
    """The variance at each knot, if the readings are those of shot noise."""
    if len(brightness) < 3 or min(finest.min(), coarser.min()) <= 0:
        return None
    slope, floor = np.polyfit(brightness, finest, 1, w=1 / (finest * np.hypot(errors, 0.02)))
    fitted = floor + slope * brightness
    if slope <= 0 or fitted[0] <= 0:
        return None
    if (np.abs(np.log([finest / fitted, coarser / finest])) > _SLACK + 3 * errors).any():
        return None
    variances: Doubles = floor + slope * np.maximum(curve.KNOTS, brightness[0])
    return variances
