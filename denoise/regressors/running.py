"""Run a regressor's graph on matrices."""

from typing import Any

import numpy as np

from denoise.graph import Graph, session_of
from denoise.pyramid import Floats


def predicted(regressor: Any, patches: Floats, gates: Floats) -> Floats:
    """`predict`, for a regressor that has `add_to`."""

    def build() -> Any:
        graph = Graph()
        own, gated = graph.input("patches", np.float32), graph.input("gates", np.float32)
        output = regressor.add_to(graph, lambda matrix: graph.add("MatMul", matrix, own), gated, gates.shape[1])
        return graph.session([output], np.float32)

    outputs: Floats = session_of(regressor, build).run(None, {"patches": patches, "gates": gates})[0][:, 0]
    return outputs
