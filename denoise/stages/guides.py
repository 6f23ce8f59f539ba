"""Second opinions for the stages of `--effort best`, from further away than a patch reaches.

Each is a classical filter steered by the current estimate. The regressor learns where to trust which.
"""

import numpy as np

from denoise.compiled import ONE, ZERO, compiled
from denoise.pyramid import Floats, cosine_basis
from denoise.stages.smoothing import pad

GUIDES = 8
HALO = 16

_SEARCH, _PATCH_HEIGHT, _PATCH_WIDTH = 11, 8, 7
_MARGIN = _SEARCH + _PATCH_HEIGHT // 2
_STRICT, _LENIENT = (np.float32(1 / (4 * h * h * _PATCH_HEIGHT * _PATCH_WIDTH)) for h in (0.25, 0.5))
_BAND = 320  # columns at a time, so that the rows being compared stay in the fastest cache
_DETAIL = np.float32(0.14)  # of the residual, which steers along with the estimate
_THRESHOLD = np.float32(7)  # a squared coefficient of this many squared levels is half kept


def guides(noisy: Floats, estimate: Floats, level: Floats) -> list[Floats]:
    """`GUIDES` planes, in the units of the estimate: corrections to it, and how many similar patches back them."""
    # The estimate has lost faint detail, and steered by it alone the filters would never bring that back.
    steering = estimate + _DETAIL * (noisy - estimate)
    wide = pad(noisy, _MARGIN), pad(steering, _MARGIN)
    bands = [
        _similar_means(
            np.ascontiguousarray(wide[0][:, left : left + _BAND + 2 * _MARGIN]),
            np.ascontiguousarray(wide[1][:, left : left + _BAND + 2 * _MARGIN]),
            np.ascontiguousarray(level[:, left : left + _BAND]),
        )
        for left in range(0, level.shape[1], _BAND)
    ]
    means = np.concatenate(bands, axis=2)[:, : len(level)]
    suggested = [*(means[:2] - estimate), *(level * np.log(means[2:]))]
    for size, stride in ((8, 2), (16, 4)):
        padded = pad(noisy, size), pad(steering, size), pad(level, size)
        filtered = _shrink_blocks(*padded, cosine_basis(size), np.kaiser(size, 2).astype(np.float32), stride)
        suggested += list(filtered[:, size:-size, size:-size] - estimate)
    return suggested


@compiled
def _similar_means(noisy: Floats, estimate: Floats, level: Floats) -> Floats:
    """Non-local means of the noisy pixels, strict and lenient, with patches compared in the estimate.

    The two sums of weights follow them. Two rows share each comparison, which nearly halves the work.
    """
    height, width = level.shape
    means = np.empty((4, height + 1, width), np.float32)
    columns = np.empty(width + _PATCH_WIDTH - 1, np.float32)
    strict, lenient = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(0, height, 2):
        scale = ONE / (level[y] * level[y])
        sums, weights = np.zeros((2, 2, width), np.float32), np.ones((2, width), np.float32)
        for dy in range(-_SEARCH, _SEARCH + 1):
            for dx in range(-_SEARCH, _SEARCH + 1):
                if dy == 0 and dx == 0:
                    continue
                top, left = y + _MARGIN - _PATCH_HEIGHT // 2 + 1, _MARGIN - _PATCH_WIDTH // 2
                _compare_columns(estimate[top:], estimate[top + dy :], left, left + dx, columns)
                _weigh(columns, scale, strict, lenient, weights)
                for row in range(2):
                    other = noisy[y + row + dy + _MARGIN, dx + _MARGIN :]
                    strict_sum, lenient_sum = sums[0, row], sums[1, row]
                    for x in range(width):
                        strict_sum[x] += strict[x] * other[x]
                        lenient_sum[x] += lenient[x] * other[x]
        for kind in range(2):
            for row in range(2):
                # The estimate's own pixel takes part with a weight of 1.
                centre = estimate[y + row + _MARGIN, _MARGIN : _MARGIN + width]
                means[kind, y + row] = (sums[kind, row] + centre) / weights[kind]
                means[2 + kind, y + row] = weights[kind]
    return means


@compiled
def _compare_columns(here: Floats, there: Floats, here_x: int, there_x: int, columns: Floats) -> None:
    """Sum the squared differences down the first rows of two windows."""
    for x in range(len(columns)):
        total = ZERO
        for k in range(_PATCH_HEIGHT):
            # Unsigned indices spare the test for negative ones, which would stop vectorisation.
            difference = here[k, np.uintp(x + here_x)] - there[k, np.uintp(x + there_x)]
            total += difference * difference
        columns[x] = total


@compiled
def _weigh(columns: Floats, scale: Floats, strict: Floats, lenient: Floats, totals: Floats) -> None:
    """Turn the columns' sums into each patch's two weights, and add those to their totals."""
    strict_total, lenient_total = totals[0], totals[1]
    for x in range(len(scale)):
        distance = ZERO
        for k in range(_PATCH_WIDTH):
            distance += columns[x + k]
        strict[x] = max(ONE - distance * scale[x] * _STRICT, ZERO) ** 4
        lenient[x] = max(ONE - distance * scale[x] * _LENIENT, ZERO) ** 4
    for x in range(len(scale)):
        strict_total[x] += strict[x]
        lenient_total[x] += lenient[x]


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
