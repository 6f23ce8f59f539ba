"""Linear filters blended by normalised Gaussian units: the form of both `svr` and `rbf`."""

from dataclasses import dataclass

import numpy as np

from denoise.compiled import ZERO, Floats, compiled
from denoise.regressors.gaussian import gaussian

# This share of a point's largest unit is taken off all its units. Far centres then get exactly zero,
# which keeps the design matrix of training sparse.
FAINT = np.float32(0.02)


@dataclass(frozen=True)
class GatedLinear:
    """f(x, g) = Σₖ φₖ(g) ⟨wₖ, x⟩, where φₖ is the Gaussian of g and centre k, over the sum of them all."""

    metric: Floats  # (gates,): g is multiplied by this before it meets the centres
    centres: Floats  # (K, gates)
    sigma: float
    weights: Floats  # (K, features)

    @property
    def size(self) -> int:
        return len(self.centres)

    def accepts(self, features: int, gates: int) -> bool:
        shapes = (self.metric.shape, self.centres.shape, self.weights.shape)
        return self.size * self.sigma > 0 and shapes == ((gates,), (self.size, gates), (self.size, features))

    def predict(self, patches: Floats, gates: Floats) -> Floats:
        return _blend(patches, gates, self.metric, self.centres, float(self.sigma), self.weights)


@compiled
def _blend(patches: Floats, gates: Floats, metric: Floats, centres: Floats, sigma: float, weights: Floats) -> Floats:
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
