"""Patch matrices: what a regressor sees of the pixels around each pixel.

A *stack* of matrices is (rows, features, width): one matrix for each row of the image, so that the
pixels of one feature lie side by side in memory.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from denoise.compiled import HALF, ONE, Floats, compiled

MARGIN = 3
RAW_FEATURES = 25

# An offset stands for two pixels, itself and its opposite. The gates do not change when a patch is
# turned half round, so the best filter for them weighs both alike, and their mean is one feature.
_NOISY = np.array([(y, x) for y in range(3) for x in range(-2, 3) if (y, x) >= (0, 0)])
_ESTIMATE = np.array([(y * far, x * far) for far in (1, 3) for y, x in ((0, 1), (1, -1), (1, 0), (1, 1))])
_SOFTNESS = np.float32(4)


def patch_features(sided: bool) -> int:
    """How many features `patch_rows` fills."""
    return len(_NOISY) + 2 * len(_ESTIMATE) + sided * (len(_NOISY) - 1 + len(_ESTIMATE))


@compiled
def patch_rows(noisy: Floats, estimate: Floats, level: Floats, sided: bool, top: int, stack: Floats) -> None:
    """Fill the first features of `stack`, for the rows from `top` on, from planes padded by `MARGIN`.

    They are the noisy 5×5 patch and 16 pixels of the estimate, less the estimate's centre, in noise
    levels. Each difference d from the estimate comes again as d / (1 + 4 d²), which ignores what
    lies across an edge. If `sided`, the differences between opposite pixels follow.
    """
    width = level.shape[1]
    scale = np.empty(width, np.float32)
    for index in range(len(stack)):
        y, matrix, feature = top + index + MARGIN, stack[index], 0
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
        if sided:
            _sides(noisy, _NOISY[1:], y, scale, matrix[feature:])
            _sides(estimate, _ESTIMATE, y, scale, matrix[feature + len(_NOISY) - 1 :])


@compiled
def _sides(plane: Floats, offsets: NDArray[np.int64], y: int, scale: Floats, matrix: Floats) -> None:
    for feature in range(len(offsets)):
        dy, dx = offsets[feature]
        near, far, target = plane[y + dy, MARGIN + dx :], plane[y - dy, MARGIN - dx :], matrix[feature]
        for x in range(len(scale)):
            target[x] = HALF * (near[x] - far[x]) * scale[x]


@compiled
def plane_rows(plane: Floats, level: Floats, in_levels: bool, top: int, stack: Floats, feature: int) -> None:
    """Fill one feature of `stack` with a plane's own pixels: in noise levels, or as they are."""
    for index in range(len(stack)):
        source, unit, target = plane[top + index], level[top + index], stack[index, feature]
        for x in range(len(source)):
            target[x] = source[x] / unit[x] if in_levels else source[x]


def raw_patches(plane: Floats) -> Floats:
    """The book's input: a view, (H, W, 5, 5), of each pixel's 5×5 neighbourhood as it is."""
    return sliding_window_view(np.pad(plane, 2, mode="symmetric"), (5, 5))
