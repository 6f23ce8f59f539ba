"""Format 1, which is frozen: every name and number here is what its files meant when they were written."""

import numpy as np

from denoise.modelfile.container import Node
from denoise.modelfile.contents import Calibration, ChannelModel, Readings
from denoise.noise.defects import Defects
from denoise.noise.model import Impulses, NoiseModel
from denoise.regressors import GatedLinear, KernelExpansion, Perceptron, Regressor
from denoise.stages import BookFilter, Cascade, Filter
from denoise.stages.stage import Stage, Step

_KNOTS = np.linspace(0, 1, 17) ** 2
_BIAS_POINTS = np.linspace(0, 1, 257) ** 2  # its curve was linear in the root of brightness, which these follow
_DENSE_SHARE = 0.04
# Its models were used unchanged on noise within 1.4 times of what they had seen; the rest of that is added on use.
_TOLERANCE = np.log(1.4) - 0.15


def read(root: Node) -> Calibration:
    """The calibration in a file's tree."""
    _expect(root, "Device")
    items = root.node("channels")
    channels = tuple(_channel(items.node(k)) if items.has(k) else None for k in items.keys())  # noqa: SIM118
    defects = _defects(root.node("defects")) if root.has("defects") else None
    return Calibration(
        root.get("dtype", str), root.get("full_scale", float), channels, defects, root.get("record", dict)
    )


def _expect(node: Node, *types: str) -> str:
    if (found := node.get("type", str)) not in types:
        raise ValueError(f"{found[:40]} does not belong where it is")
    return found


def _defects(node: Node) -> Defects:
    _expect(node, "Defects")
    return Defects(node.get("height", int), node.get("width", int), node.array("positions", np.int32))


def _channel(node: Node) -> ChannelModel:
    _expect(node, "Channel")
    chosen = _filter(node.node("filter"))
    familiar = node.array("familiar") + np.array([[-_TOLERANCE], [_TOLERANCE]], np.float32)
    return ChannelModel(chosen, Readings.plain(familiar, chosen.noise, trust=0.0))


def _filter(node: Node) -> Filter:
    kind, noise = _expect(node, "Cascade", "BookFilter"), _noise(node.node("noise"))
    if kind == "BookFilter":
        return BookFilter(
            NoiseModel(noise.low, noise.high, noise.knots, noise.levels), _regressor(node.node("regressor"))
        )
    return Cascade(noise, None, tuple(_stage(stage, noise) for stage in node.nodes("stages")))


def _noise(node: Node) -> NoiseModel:
    _expect(node, "Noise")
    _expect(found := node.node("impulses"), "Impulses")
    pepper, salt, dark, bright, random = (
        found.get(name, float) for name in ("pepper", "salt", "pepper_value", "salt_value", "wild")
    )
    impulses = Impulses(pepper, salt, dark, bright, random, lone=found.get("hot", bool))
    curve = np.interp(np.sqrt(_BIAS_POINTS), np.sqrt(_KNOTS), node.array("bias"))
    bias = np.array([_BIAS_POINTS, curve], np.float32) if curve.any() else None
    return NoiseModel(
        node.get("low", float), node.get("high", float), _KNOTS, node.array("levels"), (0, 0), impulses, bias
    )


def _stage(node: Node, noise: NoiseModel) -> Stage:
    _expect(node, "Stage")
    _expect(step := node.node("step"), "Step")
    scale, marked = step.get("scale", int), noise.impulses.share > _DENSE_SHARE
    present = {
        "patch": True,
        "sides": step.get("sided", bool),
        "other channels": noise.colour,
        "trusted means": marked and scale == 0,
        "guides": step.get("guided", bool),
        "leanings": marked,
    }
    channels = (1, 2) if step.get("chroma", bool) else (0,)
    gates = "first gates" if step.get("first", bool) else "later gates"
    blocks = tuple(name for name, there in present.items() if there)
    return Stage(
        Step(scale, channels, gates, blocks), tuple(map(_regressor, node.nodes("regressors"))), node.array("limits")
    )


def _regressor(node: Node) -> Regressor:
    match _expect(node, "GatedLinear", "Network", "KernelExpansion"):
        case "GatedLinear":
            return GatedLinear(
                node.array("metric"), node.array("centres"), node.get("sigma", float), node.array("weights")
            )
        case "Network":
            return Perceptron(node.arrays("weights"), node.arrays("biases"))
    kernel = node.get("kernel", str), node.get("shape", float)
    return KernelExpansion(*kernel, node.array("centres"), node.array("coefficients"), node.get("intercept", float))
