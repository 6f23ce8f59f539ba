"""Second opinions for the stages of `--effort best`, from further away than a patch reaches.

Each is a classical filter steered by the current estimate. The regressor learns where to trust which.
"""

import numpy as np

from denoise.compiled import ONE, ZERO, Floats, compiled
from denoise.planes import cosine_basis, pad

GUIDES = 8
REACH = 16
GRID = 4  # regions must start at multiples of this, or their transform blocks would differ

_SEARCH, _COMPARED = 10, 3  # radii: of the area searched for similar patches, and of those patches
_STRICT, _LENIENT = (np.float32(1 / (4 * h * h * (2 * _COMPARED + 1) ** 2)) for h in (0.25, 0.5))
_THRESHOLD = np.float32(7)  # a squared coefficient of this many squared levels is half kept


def guides(noisy: Floats, estimate: Floats, level: Floats) -> list[Floats]:
    """`GUIDES` planes, each a suggested correction to the estimate."""
    margin = _SEARCH + _COMPARED
    suggested = list(_similar_means(pad(noisy, margin), pad(estimate, margin), level))
    for size, stride in ((4, 2), (8, 2), (16, GRID)):
        padded = pad(noisy, size), pad(estimate, size), pad(level, size)
        filtered = _shrink_blocks(*padded, cosine_basis(size), np.kaiser(size, 2).astype(np.float32), stride)
        suggested += list(filtered[:, size:-size, size:-size] - estimate)
    return suggested


@compiled
def _similar_means(noisy: Floats, estimate: Floats, level: Floats) -> Floats:
    """Non-local means of the noisy pixels, strict and lenient, with patches compared in the estimate."""
    height, width = level.shape
    margin, side = _SEARCH + _COMPARED, 2 * _COMPARED + 1
    means = np.empty((2, height, width), np.float32)
    columns, distance = np.empty(width + side - 1, np.float32), np.empty(width, np.float32)
    for y in range(height):
        scale, centre = ONE / (level[y] * level[y]), estimate[y + margin, margin:]
        sums, weights = np.zeros((2, width), np.float32), np.ones((2, width), np.float32)
        for dy in range(2 * _SEARCH + 1):
            for dx in range(2 * _SEARCH + 1):
                if dy == _SEARCH and dx == _SEARCH:
                    continue
                _compare_columns(estimate[y + _SEARCH :], estimate[y + dy :], _SEARCH, dx, columns)
                for x in range(width):
                    total = ZERO
                    for k in range(2 * _COMPARED + 1):
                        total += columns[x + k]
                    distance[x] = total * scale[x]
                other = noisy[y + dy + _COMPARED, dx + _COMPARED :]
                for kind, sharpness in enumerate((_STRICT, _LENIENT)):
                    total_of, weight_of = sums[kind], weights[kind]
                    for x in range(width):
                        weight = max(ONE - distance[x] * sharpness, ZERO) ** 4
                        total_of[x] += weight * (other[x] - centre[x])
                        weight_of[x] += weight
        means[:, y] = sums / weights
    return means


@compiled
def _compare_columns(here: Floats, there: Floats, here_x: int, there_x: int, columns: Floats) -> None:
    """Sum the squared differences down the first rows of two windows."""
    for x in range(len(columns)):
        total = ZERO
        for k in range(2 * _COMPARED + 1):
            # Unsigned indices spare the test for negative ones, which would stop vectorisation.
            difference = here[k, np.uintp(x + here_x)] - there[k, np.uintp(x + there_x)]
            total += difference * difference
        columns[x] = total


@compiled
def _shrink_blocks(noisy: Floats, estimate: Floats, level: Floats, basis: Floats, taper: Floats, stride: int) -> Floats:
    """Shrink the cosine transform of overlapping blocks: by Wiener's rule, and by a soft threshold."""
    height, width = noisy.shape
    size = len(basis)
    count = (width - size) // stride + 1
    sums, weights = np.zeros((2, height, width), np.float32), np.zeros((2, height, width), np.float32)
    inverse = np.ascontiguousarray((basis * taper).T)
    kept = np.empty((size, size * count), np.float32)
    for top in range(0, height - size + 1, stride):
        observed = _transform(noisy[top : top + size], basis, stride, count)
        expected = _transform(estimate[top : top + size], basis, stride, count)
        variance = level[top + size // 2, size // 2 :: stride][:count] ** 2
        for rule in range(2):
            weight = _shrink(observed, observed if rule else expected, variance, rule == 1, kept)
            _add_blocks(np.dot(inverse, kept), inverse, stride, sums[rule, top : top + size])
            coverage = np.zeros(width, np.float32)
            for k in range(size):
                for block in range(count):
                    coverage[np.uintp(block * stride + k)] += weight[block] * taper[k]
            for k in range(size):
                row, tap = weights[rule, top + k], taper[k]
                for x in range(width):
                    row[x] += tap * coverage[x]
    sums /= np.maximum(weights, np.float32(1e-20))
    return sums


@compiled
def _transform(rows: Floats, basis: Floats, stride: int, count: int) -> Floats:
    """The blocks along a strip as coefficients: (horizontal frequency, vertical frequency × block)."""
    size = len(basis)
    vertical, blocks = np.dot(basis, rows), np.empty((size, size * count), np.float32)
    for frequency in range(size):
        for k in range(size):
            source, target = vertical[frequency, k:], blocks[k, frequency * count :]
            if k < stride:
                for block in range(count):
                    target[block] = source[np.uintp(block * stride)]
            else:  # the same pixels as an earlier row of the matrix, one block further on
                earlier = blocks[k - stride, frequency * count + 1 :]
                for block in range(count - 1):
                    target[block] = earlier[block]
                target[count - 1] = source[(count - 1) * stride]
    coefficients: Floats = np.dot(basis, blocks)
    return coefficients


@compiled
def _shrink(observed: Floats, judged: Floats, variance: Floats, threshold: bool, kept: Floats) -> Floats:
    """Fill `kept` with the shrunk coefficients times their block's weight, and return those weights."""
    count = len(variance)
    observed, judged, kept = observed.reshape(-1, count), judged.reshape(-1, count), kept.reshape(-1, count)
    passed, scale = np.ones(count, np.float32), ONE / (variance * (_THRESHOLD if threshold else ONE))
    kept[0] = observed[0]
    for index in range(1, len(kept)):
        source, judge, target = observed[index], judged[index], kept[index]
        for block in range(count):
            power = min(judge[block] * judge[block] * scale[block], np.float32(1e12))
            power = power * power if threshold else power
            gain = power / (power + ONE)
            target[block] = gain * source[block]
            passed[block] += gain * gain
    weight: Floats = ONE / passed
    for target in kept:
        for block in range(count):
            target[block] *= weight[block]
    return weight


@compiled
def _add_blocks(blocks: Floats, inverse: Floats, stride: int, rows: Floats) -> None:
    """Overlap blocks that are already pixels horizontally, transform them down, and add them to `rows`."""
    size, width = rows.shape
    count = blocks.shape[1] // size
    vertical, phase = np.zeros((size, width), np.float32), np.empty(count + size // stride - 1, np.float32)
    for frequency in range(size):
        for first in range(stride):
            phase[:] = ZERO
            for k in range(first, size, stride):
                source, target = blocks[k, frequency * count :], phase[k // stride :]
                for block in range(count):
                    target[block] += source[block]
            target = vertical[frequency, first:]
            for block in range(len(phase)):
                target[np.uintp(block * stride)] = phase[block]
    pixels, flat = np.dot(inverse, vertical).ravel(), rows.ravel()
    for x in range(len(flat)):
        flat[x] += pixels[x]
