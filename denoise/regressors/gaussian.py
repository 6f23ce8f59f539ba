"""The Gaussian kernel, exp(-‖x - x'‖² / 2σ²)."""

import numpy as np

from denoise.compiled import HALF, ZERO, compiled, exp
from denoise.pyramid import Floats


@compiled
def gaussian(centres: Floats, points: Floats, sigma: float, values: Floats) -> None:
    """Fill `values`, (K, n), with the kernel between centres (K, D) and points (D, n)."""
    count = points.shape[1]
    np.dot(centres, points, values)
    sharpness, offset = np.float32(1 / (sigma * sigma)), np.zeros(count, np.float32)
    for coordinate in points:
        for x in range(count):
            offset[x] += HALF * coordinate[x] * coordinate[x]
    for k in range(len(centres)):
        row, own = values[k], ZERO
        for coordinate_value in centres[k]:
            own += HALF * coordinate_value * coordinate_value
        for x in range(count):
            row[x] -= own
            offset[x] = max(offset[x], row[x])
    for k in range(len(centres)):
        row = values[k]
        for x in range(count):
            row[x] = exp(min(row[x] - offset[x], ZERO) * sharpness)
