"""A multilayer perceptron with rectified units and one linear output."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from denoise.graph import Graph, session_of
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

    def predict(self, patches: Floats, gates: Floats) -> Floats:
        gates = gates if len(gates) == len(patches) else gates.repeat(len(patches) // len(gates), axis=0)
        outputs: Floats = session_of(self, self._session).run(None, {"patches": patches, "gates": gates})[0][:, 0]
        return outputs

    def _session(self) -> Any:
        graph = Graph()
        values = graph.add("Concat", graph.input("patches", np.float32), graph.input("gates", np.float32), axis=1)
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = graph.add("Relu", values) if layer else values
            values = graph.add("Add", graph.add("MatMul", weights, values), biases[:, None])
        return graph.session(values, np.float32)
