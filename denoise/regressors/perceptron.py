"""A multilayer perceptron with rectified units and one linear output."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from denoise.graph import Graph
from denoise.pyramid import Floats


@dataclass(frozen=True, eq=False)
class Perceptron:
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
        return len(self.weights) == len(self.biases) > 1 and widths[-1] == 1 and min(widths) > 0 and shapes == expected

    def times(self, factor: float) -> Self:
        return type(self)(*((*arrays[:-1], arrays[-1] * np.float32(factor)) for arrays in (self.weights, self.biases)))

    def predict(self, patches: Floats, gates: Floats) -> Floats:
        from denoise.regressors.loops import layer

        values = np.concatenate([patches, gates], axis=1)
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = layer(values, weights, biases)
        outputs: Floats = (self.weights[-1] @ values)[:, 0] + self.biases[-1]
        return outputs

    def add_to(self, graph: Graph, product: Callable[[Floats], str], gates: str, count: int) -> str:
        of_patches, of_gates = np.split(self.weights[0], [self.weights[0].shape[1] - count], axis=1)
        rest = graph.add("Add", graph.add("MatMul", of_gates, gates), self.biases[0][:, None])
        values = graph.add("Add", product(of_patches), rest)
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            values = graph.add("Add", graph.add("MatMul", weights, graph.add("Relu", values)), biases[:, None])
        return values
