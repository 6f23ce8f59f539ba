"""Linear filters blended by normalised Gaussian units: the form of both `svr` and `rbf`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from denoise.graph import Graph
from denoise.pyramid import Floats

# This share of a point's largest unit is taken off all its units. Far centres then get exactly zero,
# which keeps the design matrix of training sparse.
FAINT = np.float32(0.02)


@dataclass(frozen=True, eq=False)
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
        count = shapes[1][0] if shapes[1] else 0
        return count > 0 and self.sigma >= 1e-9 and shapes == ((gates,), (count, gates), (count, features))

    def times(self, factor: float) -> Self:
        return replace(self, weights=self.weights * np.float32(factor))

    def predict(self, patches: Floats, gates: Floats) -> Floats:
        from denoise.regressors.loops import blend

        return blend(patches, gates, self.metric, self.centres, float(self.sigma), self.weights)

    def add_to(self, graph: Graph, product: Callable[[Floats], str], gates: str, count: int) -> str:
        units, ones = _units(graph, gates, self.metric, self.centres, self.sigma), np.ones((1, self.size), np.float32)
        blended = graph.add("MatMul", ones, graph.add("Mul", units, product(self.weights)))
        return graph.add("Div", blended, graph.add("MatMul", ones, units))


def units(gates: Floats, metric: Floats, centres: Floats, sigma: float) -> Floats:
    """φ, (n, K), for (n, gates)."""
    graph = Graph()
    session = graph.session([_units(graph, graph.input("gates", np.float32), metric, centres, sigma)], np.float32)
    values: Floats = session.run(None, {"gates": np.ascontiguousarray(gates.T)})[0]
    values /= values.sum(axis=0)
    return values.T


def _units(graph: Graph, gates: str, metric: Floats, centres: Floats, sigma: float) -> str:
    """The truncated Gaussians over their largest. A point's own square is common to all, and cancels."""
    sharpness = np.float32(sigma**-2)
    logs = graph.add("MatMul", sharpness * centres * metric, gates)
    logs = graph.add("Sub", logs, sharpness * np.square(centres).sum(axis=1, keepdims=True) / 2)
    relative = graph.add("Exp", graph.add("Sub", logs, graph.add("ReduceMax", logs, axes=[-2])))
    return graph.add("Relu", graph.add("Sub", relative, FAINT))
