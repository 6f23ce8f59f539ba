"""Compiled smoothing of float32 planes, and curves of their values. Beyond its border, a plane is its mirror image."""

import numpy as np

from denoise.compiled import ONE, ZERO, compiled
from denoise.pyramid import Floats


def window(*taps: float) -> Floats:
    """Weights for `smooth`, scaled to sum to one. Their number must be odd."""
    return np.array(taps, np.float32) / np.float32(sum(taps))


BINOMIAL_3 = window(1, 2, 1)
BINOMIAL_5 = window(1, 4, 6, 4, 1)


@compiled
def _mirror(index: int, size: int) -> int:
    index %= 2 * size
    return min(index, 2 * size - 1 - index)


@compiled
def _mirror_ends(row: Floats, margin: int) -> None:
    width = len(row) - 2 * margin
    for k in range(margin):
        row[margin - 1 - k] = row[margin + _mirror(-1 - k, width)]
        row[margin + width + k] = row[margin + _mirror(width + k, width)]


@compiled
def pad(plane: Floats, margin: int) -> Floats:
    """The plane with `margin` mirrored pixels on each side."""
    height, width = plane.shape
    padded = np.empty((height + 2 * margin, width + 2 * margin), np.float32)
    for y in range(len(padded)):
        source, target = plane[_mirror(y - margin, height)], padded[y, margin:]
        for x in range(width):
            target[x] = source[x]
        _mirror_ends(padded[y], margin)
    return padded


@compiled
def smooth(plane: Floats, taps: Floats) -> Floats:
    """Convolve with `taps` down the columns and along the rows."""
    height, width = plane.shape
    radius = len(taps) // 2
    smoothed = np.empty((height, width), np.float32)
    row = np.empty(width + 2 * radius, np.float32)
    inner = row[radius:]
    for y in range(height):
        middle, centre, target = taps[radius], plane[y], smoothed[y]
        for x in range(width):
            inner[x] = middle * centre[x]
        for k in range(1, radius + 1):
            tap, above, below = taps[radius + k], plane[_mirror(y - k, height)], plane[_mirror(y + k, height)]
            for x in range(width):
                inner[x] += tap * (above[x] + below[x])
        _mirror_ends(row, radius)
        for x in range(width):
            target[x] = middle * inner[x]
        for k in range(1, radius + 1):
            tap, left, right = taps[radius + k], row[radius - k :], row[radius + k :]
            for x in range(width):
                target[x] += tap * (left[x] + right[x])
    return smoothed


@compiled
def along(curve: Floats, brightness: Floats) -> Floats:
    """A curve's value at each pixel of a plane: linear between `ROOT_KNOTS`, and constant beyond them.

    It is a sum of ramps, since a loop that looks values up in a table is not vectorised.
    """
    height, width = brightness.shape
    values = np.empty((height, width), np.float32)
    position = np.empty(width, np.float32)
    steps = np.float32(len(curve) - 1)
    for y in range(height):
        source, target, first = brightness[y], values[y], curve[0]
        for x in range(width):
            position[x] = np.sqrt(max(source[x], ZERO)) * steps
            target[x] = first
        for k in range(0, len(curve) - 1, 2):
            start, rise, next_rise = np.float32(k), curve[k + 1] - curve[k], curve[k + 2] - curve[k + 1]
            for x in range(width):
                past = position[x] - start
                target[x] += rise * min(max(past, ZERO), ONE) + next_rise * min(max(past - ONE, ZERO), ONE)
    return values
