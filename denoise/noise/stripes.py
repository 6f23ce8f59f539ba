"""Offsets of whole columns, as a sensor's read-out leaves them. Rows are the columns of the transposed plane."""

from collections.abc import Sequence

import numpy as np

from denoise.pyramid import Floats

SMALLEST = 32  # pixels a side
_WIDEST = 0.005  # the penalty on an offset, which leaves patterns more than 25 pixels wide to the scene
_STRONGEST = 2  # noise levels; stronger lines are the scene's
_AGREEMENT = 0.5  # the least correlation between what the upper and the lower half show
_WHITE = (-0.8, -0.5)  # the second differences of independent offsets have a correlation of -2/3


def column_offsets(planes: Sequence[Floats], level: float) -> list[Floats] | None:
    """Each plane's offsets, if their upper and lower halves agree on some that look like a sensor's."""
    halves = [[np.median(np.diff(half, 2, axis=1), axis=0) for half in np.array_split(plane, 2)] for plane in planes]
    upper, lower = np.concatenate(halves, axis=1, dtype=float)
    limit = 4.5 * float(np.median(np.abs(upper + lower))) / 2  # three deviations; a line beyond that is the scene's
    upper, lower = upper.clip(-limit, limit), lower.clip(-limit, limit)
    shared, both = float(upper @ lower), (upper + lower) / 2
    if not shared > _AGREEMENT * np.sqrt((upper @ upper) * (lower @ lower)):
        return None
    if (
        not _WHITE[0] < upper[1:] @ lower[:-1] / shared < _WHITE[1]
        or shared / len(both) / 6 > (_STRONGEST * level) ** 2
    ):
        return None
    return [_integrated(((top + bottom) / 2).clip(-limit, limit) * shared / (both @ both)) for top, bottom in halves]


def _integrated(second_differences: np.ndarray) -> Floats:
    spectrum = np.fft.rfft(np.pad(second_differences, (1, 1 + SMALLEST)))
    width = len(second_differences) + 2
    gains = 2 * np.cos(2 * np.pi * np.fft.rfftfreq(width + SMALLEST)) - 2
    return np.fft.irfft(spectrum * gains / (gains**2 + _WIDEST), width + SMALLEST)[:width].astype(np.float32)
