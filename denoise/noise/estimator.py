"""The network that reads noise levels from windows' statistics. models/estimator.py is the same in PyTorch.

One window cannot tell correlated noise from texture. So the windows attend to each other, in a small transformer:
noise is alike all over a picture, and follows brightness, while texture comes and goes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import shipped
from denoise.graph import Graph
from denoise.noise.statistics import Statistics
from denoise.pyramid import Floats

HEADS, ROUNDS = 4, 2
# Its outputs for each of three channels. Two more follow, for the direction.
LEVELS, DOUBTS, GRAIN = slice(0, 2), slice(2, 4), slice(4, 7)
OUTPUTS = 3 * GRAIN.stop + 2
_SCATTER = 0.15  # of one window's ceiling, in log level
TAIL = 0.12  # the chance that the level lies below its lower bound, and that it lies above the upper one


@dataclass(frozen=True)
class Readings:
    """For each channel and window. All are logarithms."""

    levels: Floats  # (C, N, 2): at the window's two brightnesses
    doubts: Floats  # (C, N, 2): how much lower the level could be, and how much higher
    grain: Floats  # (C, N, 3): the share of the level that survives each halving
    direction: Floats  # (N, 2)


def read(statistics: Statistics, channels: int, arrays: Mapping[str, NDArray[Any]] | None = None) -> Readings:
    """What the shipped estimator, or one with other `arrays`, makes of a picture's windows."""
    session = _shipped() if arrays is None else _session(arrays)
    outputs = session.run(None, {"features": statistics.features})[0]
    own = outputs[:, :-2].reshape(len(outputs), 3, -1).swapaxes(0, 1)[:channels]
    grain = (own[..., GRAIN] - 1) * np.log(2, dtype=np.float32)
    levels = own[..., LEVELS] + np.float32(statistics.reference)
    # Noise has no peaks in its spectrum, so it is no stronger than what lies between those of fringes.
    levels -= (levels.mean(axis=2) - statistics.ceilings - _SCATTER).clip(0)[..., None]
    return Readings(levels, np.exp(own[..., DOUBTS] - 2), grain, outputs[:, -2:])


@cache
def _shipped() -> Any:
    return _session(shipped.arrays("estimator"))


def _session(arrays: Mapping[str, NDArray[Any]]) -> Any:
    graph = Graph()

    def linear(name: str, values: str) -> str:
        return graph.add("Gemm", values, np.ascontiguousarray(arrays[f"{name}.weight"].T), arrays[f"{name}.bias"])

    def two_layers(name: str, values: str) -> str:
        return linear(f"{name}.2", graph.add("Relu", linear(f"{name}.0", values)))

    def heads(name: str, values: str, order: tuple[int, int, int]) -> str:
        return graph.add("Transpose", graph.add("Reshape", linear(name, values), np.array([0, HEADS, -1])), perm=order)

    values = two_layers("entry", graph.input("features", np.float32))
    for name in (f"rounds.{k}" for k in range(ROUNDS)):
        likeness = graph.add(
            "MatMul", heads(f"{name}.query", values, (1, 0, 2)), heads(f"{name}.key", values, (1, 2, 0))
        )
        heard = graph.add("MatMul", graph.add("Softmax", likeness), heads(f"{name}.value", values, (1, 0, 2)))
        heard = graph.add("Reshape", graph.add("Transpose", heard, perm=(1, 0, 2)), np.array([0, -1]))
        values = graph.add("Add", values, two_layers(f"{name}.mix", graph.add("Concat", values, heard, axis=1)))
    return graph.session([two_layers("exit", values)], np.float32)
