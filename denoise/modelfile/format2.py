"""Format 2. Each kind's writer stands beside its reader; docs/model-file.md lists the fields."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from denoise.modelfile.container import Node
from denoise.modelfile.contents import Calibration, ChannelModel, Readings
from denoise.noise.defects import Defects
from denoise.noise.model import Impulses, NoiseModel
from denoise.pilot.estimate import Pilot
from denoise.pilot.network import Network
from denoise.regressors import GatedLinear, KernelExpansion, Perceptron, Regressor
from denoise.stages import BookFilter, Cascade, Filter
from denoise.stages.stage import Stage, Step

Tree = dict[str, Any]

_PILOT = "u-net of bytes"  # stands for the inputs and layers of `denoise.pilot`


def tree(calibration: Calibration) -> Tree:
    """What is written. The channels share their pilots."""
    filters = [channel.filter for channel in calibration.channels if channel]
    pilot = next((each.pilot for each in filters if isinstance(each, Cascade)), None)
    stack_pilot = next((c.for_stacks.pilot for c in calibration.channels if c and c.for_stacks), None)
    defects = calibration.defects
    return {
        "dtype": calibration.dtype,
        "full scale": calibration.full_scale,
        "pilot": pilot and _pilot_tree(pilot),
        "stack pilot": stack_pilot and _pilot_tree(stack_pilot),
        "channels": [channel and _channel_tree(channel) for channel in calibration.channels],
        "defects": defects and {"height": defects.height, "width": defects.width, "positions": defects.positions},
        "record": calibration.record,
    }


def read(root: Node) -> Calibration:
    """The calibration in a file's tree."""
    with root:
        pilots = [_pilot(root.node(name)) if root.has(name) else None for name in ("pilot", "stack pilot")]
        items = root.node("channels")
        channels = tuple(_channel(items.node(k), *pilots) if items.has(k) else None for k in items.keys())  # noqa: SIM118
        defects = _defects(root.node("defects")) if root.has("defects") else None
        return Calibration(
            root.get("dtype", str), root.get("full scale", float), channels, defects, root.get("record", dict)
        )


def _kind(node: Node, *kinds: str) -> str:
    if (kind := node.get("kind", str)) not in kinds:
        raise ValueError(f"it has a part of an unknown kind, {kind[:40]!r}")
    return kind


def _pilot_tree(pilot: Pilot) -> Tree:
    return {"kind": _PILOT, "turns": pilot.turns, "layers": dict(pilot.network.arrays)}


def _pilot(node: Node) -> Pilot:
    with node, node.node("layers") as layers:
        _kind(node, _PILOT)
        whole = {name: name.endswith(".weight") and name != "conditions.weight" for name in map(str, layers.keys())}
        arrays = {name: layers.array(name, np.int8 if whole[name] else np.float32) for name in whole}
        return Pilot(Network(arrays), node.get("turns", int))


def _defects(node: Node) -> Defects:
    with node:
        return Defects(node.get("height", int), node.get("width", int), node.array("positions", np.int32))


def _channel_tree(channel: ChannelModel) -> Tree:
    for_stacks = channel.for_stacks and _cascade_tree(channel.for_stacks)
    return {"filter": _filter_tree(channel.filter), "for stacks": for_stacks, **asdict(channel.readings)}


def _channel(node: Node, pilot: Pilot | None, stack_pilot: Pilot | None) -> ChannelModel:
    with node:
        chosen = _filter(node.node("filter"), pilot)
        for_stacks = _cascade(node.node("for stacks"), chosen.noise, stack_pilot) if node.has("for stacks") else None
        arrays = {name: node.array(name) for name in ("familiar", "offset", "seen", "departures")}
        return ChannelModel(chosen, Readings(trust=node.get("trust", float), **arrays), for_stacks)


def _filter_tree(chosen: Filter) -> Tree:
    noise = _noise_tree(chosen.noise)
    if isinstance(chosen, BookFilter):
        return {"kind": "book", "noise": noise, "regressor": _regressor_tree(chosen.regressor)}
    return {"kind": "cascade", "noise": noise, **_cascade_tree(chosen)}


def _filter(node: Node, pilot: Pilot | None) -> Filter:
    with node:
        if _kind(node, "book", "cascade") == "book":
            return BookFilter(_noise(node.node("noise")), _regressor(node.node("regressor")))
        return _cascade(node, _noise(node.node("noise")), pilot)


def _cascade_tree(cascade: Cascade) -> Tree:
    return {"boost": cascade.pilot.boost if cascade.pilot else (1, 1), "stages": list(map(stage_tree, cascade.stages))}


def _cascade(node: Node, noise: NoiseModel, pilot: Pilot | None) -> Cascade:
    with node:
        luma, chroma = node.values("boost", float)
        return Cascade(noise, pilot and replace(pilot, boost=(luma, chroma)), tuple(map(stage, node.nodes("stages"))))


def _noise_tree(noise: NoiseModel) -> Tree:
    found = noise.impulses
    return {
        "low": noise.low,
        "high": noise.high,
        "knots": noise.knots,
        "levels": noise.levels,
        "direction": noise.direction,
        "pepper": found.pepper,
        "salt": found.salt,
        "pepper value": found.pepper_value,
        "salt value": found.salt_value,
        "random": found.random,
        "hot": found.hot,
        "lone": found.lone,
        "bias": noise.bias,
    }


def _noise(node: Node) -> NoiseModel:
    with node:
        pepper, salt, dark, bright, random, hot = (
            node.get(name, float) for name in ("pepper", "salt", "pepper value", "salt value", "random", "hot")
        )
        fine, coarse = node.values("direction", float)
        return NoiseModel(
            low=node.get("low", float),
            high=node.get("high", float),
            knots=node.array("knots", np.float64),
            levels=node.array("levels"),
            direction=(fine, coarse),
            impulses=Impulses(pepper, salt, dark, bright, random, hot, node.get("lone", bool)),
            bias=node.array("bias") if node.has("bias") else None,
        )


def stage_tree(fitted: Stage) -> Tree:
    """A stage as it is written."""
    step = fitted.step
    seen = {"scale": step.scale, "channels": step.channels, "gates": step.gates, "blocks": step.blocks}
    return {**seen, "regressors": list(map(_regressor_tree, fitted.regressors)), "limits": fitted.limits}


def stage(node: Node) -> Stage:
    """A stage as it is read."""
    with node:
        step = Step(
            node.get("scale", int), node.values("channels", int), node.get("gates", str), node.values("blocks", str)
        )
        regressors = tuple(map(_regressor, node.nodes("regressors")))
        return Stage(step, regressors, node.array("limits") if node.has("limits") else None)


def _regressor_tree(regressor: Regressor) -> Tree:
    match regressor:
        case GatedLinear(metric, centres, sigma, weights):
            return {"kind": "gated linear", "metric": metric, "centres": centres, "sigma": sigma, "weights": weights}
        case Perceptron(layers, biases):
            return {"kind": "perceptron", "weights": layers, "biases": biases}
        case KernelExpansion(kernel, shape, centres, coefficients, intercept):
            terms = {"centres": centres, "coefficients": coefficients, "intercept": intercept}
            return {"kind": "kernel expansion", "kernel": kernel, "shape": shape, **terms}


def _regressor(node: Node) -> Regressor:
    with node:
        match _kind(node, "gated linear", "perceptron", "kernel expansion"):
            case "gated linear":
                return GatedLinear(
                    node.array("metric"), node.array("centres"), node.get("sigma", float), node.array("weights")
                )
            case "perceptron":
                return Perceptron(node.arrays("weights"), node.arrays("biases"))
        terms = node.array("centres"), node.array("coefficients"), node.get("intercept", float)
        return KernelExpansion(node.get("kernel", str), node.get("shape", float), *terms)
