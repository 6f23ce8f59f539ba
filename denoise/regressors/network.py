"""A multilayer perceptron with rectified units and one linear output."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from denoise.compiled import ZERO, Floats, compiled


@dataclass(frozen=True)
class Network:
    """Its input is the patch and then the gates. Their standardisation is folded into the first layer."""

    weights: tuple[Floats, ...]  # of each layer: (outputs, inputs)
    biases: tuple[Floats, ...]

    @property
    def size(self) -> int:
        return sum(len(bias) for bias in self.biases[:-1])

    def accepts(self, features: int, gates: int) -> bool:
        widths = [features + gates, *(bias.size for bias in self.biases)]
        expected = [((width, before), (width,)) for before, width in pairwise(widths)]
        shapes = [(weight.shape, bias.shape) for weight, bias in zip(self.weights, self.biases, strict=False)]
        return len(self.weights) == len(self.biases) > 1 and widths[-1] == 1 and shapes == expected

    def predict(self, patches: Floats, gates: Floats) -> Floats:
        return self.outputs(np.concatenate([patches, gates], axis=1))[:, 0]

    def outputs(self, values: Floats) -> Floats:
        """The last layer's values, (rows, outputs, n), for a stack of inputs."""
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = _layer(values, weights, biases)
        result: Floats = self.weights[-1] @ values + self.biases[-1][:, None]
        return result


@compiled
def _layer(inputs: Floats, weights: Floats, biases: Floats) -> Floats:
    outputs = np.empty((len(inputs), len(weights), inputs.shape[2]), np.float32)
    for y in range(len(inputs)):
        np.dot(weights, inputs[y], outputs[y])
        for k in range(len(biases)):
            row, bias = outputs[y, k], biases[k]
            for x in range(len(row)):
                row[x] = max(row[x] + bias, ZERO)
    return outputs
