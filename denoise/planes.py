"""Smoothing and resizing of float32 planes. Beyond its border, a plane is its mirror image."""

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import ONE, QUARTER, ZERO, Floats, compiled

SCALES = 4  # of the pyramid: full size, and then halved three times


def window(*taps: float) -> Floats:
    """Weights for `smooth`, scaled to sum to one. Their number must be odd."""
    return np.array(taps, np.float32) / np.float32(sum(taps))


BINOMIAL_3 = window(1, 2, 1)
BINOMIAL_5 = window(1, 4, 6, 4, 1)
_WIDE = window(*[1] * 17)
BRIDGE_REACH = 18

# Brightness, red against blue, and green against magenta. The rows are orthogonal and of equal
# length, so a squared error means the same in each, and the first is the mean of R, G and B.
_OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[9], [6], [18]])).astype(np.float32)


def cosine_basis(size: int) -> Floats:
    """The orthonormal DCT-II matrix, with one frequency in each row."""
    frequency, position = np.ogrid[:size, :size]
    basis = np.cos(np.pi * frequency * (position + 0.5) / size)
    unit: Floats = (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)
    return unit


def to_opponent(planes: Floats) -> Floats:
    """(3, H, W) RGB to luma and two chroma planes. A single plane is its own luma."""
    return _mix(_OPPONENT, planes)


def from_opponent(planes: Floats) -> Floats:
    """The inverse of `to_opponent`."""
    return _mix(3 * _OPPONENT.T, planes)


def _mix(matrix: Floats, planes: Floats) -> Floats:
    if len(planes) == 1:
        return planes
    mixed = np.empty(planes.shape, np.float32)
    np.matmul(matrix, planes.transpose(1, 0, 2), out=mixed.transpose(1, 0, 2))
    return mixed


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
def shrink(planes: Floats) -> Floats:
    """Halve (C, H, W) planes by averaging 2×2 blocks. An odd last row or column counts twice."""
    count, height, width = planes.shape
    small = np.empty((count, (height + 1) // 2, (width + 1) // 2), np.float32)
    for c in range(count):
        for y in range(small.shape[1]):
            top, bottom, target = planes[c, 2 * y], planes[c, min(2 * y + 1, height - 1)], small[c, y]
            target[-1] = QUARTER * (top[-1] + top[-1] + bottom[-1] + bottom[-1])
            for x in range(width // 2):
                target[x] = QUARTER * (top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1])
    return small


@compiled
def enlarge(planes: Floats, height: int, width: int) -> Floats:
    """Double (C, H, W) planes by bilinear interpolation, back to the size that `shrink` was given."""
    count, small_height, small_width = planes.shape
    large = np.empty((count, height, width), np.float32)
    row = np.empty(small_width + 2, np.float32)
    for c in range(count):
        for y in range(height):
            near, far = planes[c, y // 2], planes[c, _mirror(y // 2 + 2 * (y % 2) - 1, small_height)]
            for x in range(small_width):
                row[x + 1] = near[x] + QUARTER * (far[x] - near[x])
            _mirror_ends(row, 1)
            target = large[c, y]
            target[-1] = row[-2] + QUARTER * (row[-3] - row[-2])
            for x in range(width // 2):
                target[2 * x] = row[x + 1] + QUARTER * (row[x] - row[x + 1])
                target[2 * x + 1] = row[x + 1] + QUARTER * (row[x + 2] - row[x + 1])
    return large


def pyramid(planes: Floats, scales: int = SCALES) -> list[Floats]:
    """(C, H, W) planes at full size, then halved again and again."""
    levels = [planes]
    while len(levels) < scales:
        levels.append(shrink(levels[-1]))
    return levels


def bridge(plane: Floats, missing: NDArray[np.bool_]) -> None:
    """Fill the missing pixels, in place, from known ones up to `BRIDGE_REACH` away; the rest become 0."""
    if missing.any():
        _bridge(plane, missing)


@compiled
def _bridge(plane: Floats, missing: NDArray[np.bool_]) -> None:
    known = np.empty(plane.shape, np.float32)
    values, flags, absent = plane.ravel(), known.ravel(), missing.ravel()
    bits = values.view(np.int32)  # a missing value may be NaN, which compiled arithmetic must not meet
    for x in range(len(values)):
        flags[x] = ZERO if absent[x] else ONE
        bits[x] = 0 if absent[x] else bits[x]
    for attempt in range(3):
        taps = (_WIDE if attempt else BINOMIAL_5).copy()
        sums, weights, left = smooth(plane, taps).ravel(), smooth(known, taps).ravel(), 0
        for x in range(len(values)):
            values[x] = values[x] if flags[x] > ZERO else sums[x] / max(weights[x], np.float32(1e-20))
            flags[x] = ONE if weights[x] > ZERO else ZERO
            left += int(flags[x] == ZERO)
        if not left:
            return
