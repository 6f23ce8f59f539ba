"""The noise level as a smooth curve against brightness, fitted to uncertain readings."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

# Even spacing in the root of brightness suits shot noise. Curves have more knots: four times apart for six more
# decades of shadow, and a few for highlights far above what was measured.
ROOT_KNOTS = np.linspace(0, 1, 17) ** 2
KNOTS = np.concatenate([4.0 ** np.arange(-14, -4), ROOT_KNOTS[1:], [1.5, 4, 64, 16384]])
_POSITIONS = np.log(KNOTS)
_BEND = 0.15  # how much the slope of log level against log brightness is expected to change at a knot
_SHOT_SLOPE = 0.5  # shot noise grows as the root of brightness, and no device's grows faster for long
_INDICES = np.arange(len(KNOTS))
_SLOPES = np.diff(np.eye(len(KNOTS)), axis=0) / np.diff(_POSITIONS)[:, None]
_BENDS = np.diff(_SLOPES, axis=0) / _BEND
# A weak pull towards a constant decides the slope where the readings have one brightness.
_PENALTY = _BENDS.T @ _BENDS + _SLOPES.T @ _SLOPES / (len(KNOTS) * _SHOT_SLOPE**2)


def nearest_knot(brightness: NDArray[np.floating]) -> NDArray[np.intp]:
    """The index of the knot that each brightness belongs to."""
    return np.searchsorted(np.sqrt(KNOTS[1:] * KNOTS[:-1]), brightness)


def fit(brightness: Doubles, log_levels: Doubles, precisions: Doubles) -> Doubles:
    """The log level at each knot: a penalised least-squares line through readings, in log brightness.

    `precisions` are inverse variances. The curve is constant below the darkest reading. Above the brightest, it
    goes on rising as it did, but no faster than shot noise.
    """
    positions = np.log(brightness.clip(KNOTS[0], KNOTS[-1]))
    design = np.maximum(0, 1 - np.abs(np.interp(positions, _POSITIONS, _INDICES)[:, None] - _INDICES))
    weighted = design.T * precisions
    curve = np.linalg.solve(weighted @ design + _PENALTY, weighted @ log_levels)

    top, octaves_below = positions.max(), max(positions.max() - np.log(8), positions.min())
    rise = np.diff(np.interp([octaves_below, top], _POSITIONS, curve))[0] / max(top - octaves_below, 0.5)
    within = np.interp(_POSITIONS.clip(positions.min(), top), _POSITIONS, curve)
    extended: Doubles = within + np.clip(rise, 0, _SHOT_SLOPE) * np.maximum(_POSITIONS - top, 0)
    return extended


def at(log_levels: Doubles, brightness: NDArray[np.floating]) -> Doubles:
    """A fitted curve's log level at any brightness."""
    found: Doubles = np.interp(np.log(np.maximum(brightness, KNOTS[0])), _POSITIONS, log_levels)
    return found
