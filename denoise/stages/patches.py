"""Patch matrices: what a regressor sees of the pixels around each pixel.

A *stack* of matrices is (rows, features, width): one matrix for each row of the image, so that the
pixels of one feature lie side by side in memory.
"""

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import HALF, ONE, compiled
from denoise.pyramid import Floats

MARGIN = 3

# An offset stands for two pixels, itself and its opposite. The gates do not change when a patch is
# turned half round, so the best filter for them weighs both alike, and their mean is one feature.
_NOISY = np.array([(y, x) for y in range(3) for x in range(-2, 3) if (y, x) >= (0, 0)])
_ESTIMATE = np.array([(y * far, x * far) for far in (1, 3) for y, x in ((0, 1), (1, -1), (1, 0), (1, 1))])
_SOFTNESS = np.float32(4)
PATCH_FEATURES = len(_NOISY) + 2 * len(_ESTIMATE)
SIDE_FEATURES = len(_NOISY) - 1 + len(_ESTIMATE)


@compiled
def patch_rows(noisy: Floats, estimate: Floats, level: Floats, top: int, stack: Floats, first: int) -> None:
    """Fill `PATCH_FEATURES` of `stack`, for the rows from `top` on, from planes padded by `MARGIN`.

    They are the noisy 5×5 patch and 16 pixels of the estimate, less the estimate's centre, in noise
    levels. Each difference d from the estimate comes again as d / (1 + 4 d²), which ignores what
    lies across an edge.
    """
    width = level.shape[1]
    scale = np.empty(width, np.float32)
    for index in range(len(stack)):
        y, matrix, feature = top + index + MARGIN, stack[index], first
        centre, unit = estimate[y, MARGIN:], level[top + index]
        for x in range(width):
            scale[x] = ONE / unit[x]
        for dy, dx in _NOISY:
            near, far, target = noisy[y + dy, MARGIN + dx :], noisy[y - dy, MARGIN - dx :], matrix[feature]
            for x in range(width):
                target[x] = (HALF * (near[x] + far[x]) - centre[x]) * scale[x]
            feature += 1
        for dy, dx in _ESTIMATE:
            near, far = estimate[y + dy, MARGIN + dx :], estimate[y - dy, MARGIN - dx :]
            plain, soft = matrix[feature], matrix[feature + 1]
            for x in range(width):
                a, b = (near[x] - centre[x]) * scale[x], (far[x] - centre[x]) * scale[x]
                plain[x] = HALF * (a + b)
                soft[x] = a / (ONE + _SOFTNESS * a * a) + b / (ONE + _SOFTNESS * b * b)
            feature += 2


@compiled
def side_rows(noisy: Floats, estimate: Floats, level: Floats, top: int, stack: Floats, first: int) -> None:
    """Likewise fill `SIDE_FEATURES`: the differences between the opposite pixels that `patch_rows` averages."""
    for index in range(len(stack)):
        y, matrix, scale = top + index + MARGIN, stack[index], ONE / level[top + index]
        _sides(noisy, _NOISY[1:], y, scale, matrix[first:])
        _sides(estimate, _ESTIMATE, y, scale, matrix[first + len(_NOISY) - 1 :])


@compiled
def _sides(plane: Floats, offsets: NDArray[np.int64], y: int, scale: Floats, matrix: Floats) -> None:
    for feature in range(len(offsets)):
        dy, dx = offsets[feature]
        near, far, target = plane[y + dy, MARGIN + dx :], plane[y - dy, MARGIN - dx :], matrix[feature]
        for x in range(len(scale)):
            target[x] = HALF * (near[x] - far[x]) * scale[x]
