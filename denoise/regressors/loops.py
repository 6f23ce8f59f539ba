"""The regressors' compiled loops, for stages that list their patches. Importing this starts Numba."""

import numpy as np

from denoise.compiled import HALF, ZERO, compiled, exp
from denoise.pyramid import Floats
from denoise.regressors.gated import FAINT


@compiled
def gaussian(centres: Floats, points: Floats, sigma: float, relative: bool, values: Floats) -> None:
    """Fill `values`, (K, n), with exp(-‖c - x‖² / 2σ²) for centres (K, D) and points (D, n).

    If `relative`, each point's values are divided by their largest, so that they cannot all vanish.
    """
    count = points.shape[1]
    np.dot(centres, points, values)
    sharpness, offset = np.float32(1 / (sigma * sigma)), np.zeros(count, np.float32)
    if relative:
        offset[:] = np.float32(-1e30)
    else:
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


@compiled
def blend(patches: Floats, gates: Floats, metric: Floats, centres: Floats, sigma: float, weights: Floats) -> Floats:
    """`GatedLinear.predict`. Row by row, it stays in the processor's cache."""
    rows, _, count = patches.shape
    blended = np.zeros((rows, count), np.float32)
    units, outputs = np.empty((len(centres), count), np.float32), np.empty((len(centres), count), np.float32)
    points, total = np.empty((len(metric), count), np.float32), np.empty(count, np.float32)
    for y in range(rows):
        for d in range(len(metric)):
            factor, source, point = metric[d], gates[y, d], points[d]
            for x in range(count):
                point[x] = factor * source[x]
        gaussian(centres, points, sigma, True, units)
        np.dot(weights, patches[y], outputs)
        target = blended[y]
        total[:] = ZERO
        for k in range(len(centres)):
            row, output = units[k], outputs[k]
            for x in range(count):
                unit = max(row[x] - FAINT, ZERO)
                target[x] += unit * output[x]
                total[x] += unit
        for x in range(count):
            target[x] /= total[x]
    return blended


@compiled
def layer(inputs: Floats, weights: Floats, biases: Floats) -> Floats:
    """A perceptron's hidden layer, on a stack of matrices."""
    outputs = np.empty((len(inputs), len(weights), inputs.shape[2]), np.float32)
    for y in range(len(inputs)):
        np.dot(weights, inputs[y], outputs[y])
        for k in range(len(biases)):
            row, bias = outputs[y, k], biases[k]
            for x in range(len(row)):
                row[x] = max(row[x] + bias, ZERO)
    return outputs
