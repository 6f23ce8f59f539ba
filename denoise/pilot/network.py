"""The pilot's layers, as 8-bit arithmetic in ONNX Runtime. models/network.py is the same network in PyTorch.

It is a U-Net at a half, a quarter and an eighth of the plane's size. A second, tiny network reads the noise's
conditions and sets the gains of some layers' channels.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.graph import Graph, session_of
from denoise.pilot import inputs, merging
from denoise.pilot.inputs import Bytes
from denoise.pyramid import Floats

MULTIPLE = 8  # pixels; a plane's sides are multiples of this
# Its outputs. The noise is a `SHARE` of the pixel less its local mean, plus a `REST`. With that part going round the
# layers, the rest can be rounded more finely. `DOUBT` is the log of the error that it expects.
REST, DOUBT, SHARE = slice(0, 4), 4, 5
OUTPUTS = 16  # with `merging.WEIGHTS`; fast kernels need 16
LEVELS = 3
_TYPICAL_DOUBT = -2  # the log of the squared error, in levels, for an output of 0
_MOST_CHANNELS, _MOST_LAYERS = 1024, 64

# A byte's step and its zero, for each kind of value. Every value lies within 4 of zero.
Format = tuple[np.float32, np.uint8]
SIGNED: Format = np.float32(1 / 32), np.uint8(128)
RECTIFIED: Format = np.float32(1 / 64), np.uint8(0)  # clipping to a byte is the rectifier
Value = tuple[str, Format]


@dataclass(frozen=True, eq=False)
class Network:
    """Arrays by name: for each layer its `weight` in bytes, their `scale` for each output, and its `bias`.

    `rest_step` is how many of the inputs' steps one step of the `REST` is.
    """

    arrays: Mapping[str, NDArray[Any]]

    @property
    def halo(self) -> int:
        """How many pixels away, from the side of a box that lies on `MULTIPLE`, an input can affect an output."""
        reach = 1  # in blocks of the current size; the exit layer's
        for level in range(LEVELS - 1):
            reach = -(-(reach + 2 * len(self._blocks(f"up{level}"))) // 2)
        reach += 2 * len(self._blocks("middle"))
        for level in reversed(range(LEVELS - 1)):
            reach = 2 * reach + 2 * len(self._blocks(f"down{level}"))
        return 2 * (reach + 1) + inputs.HALO + (merging.HALO if self.for_stacks else 0)

    def run(self, given: Bytes, conditions: Floats, threads: int = 1) -> Bytes:
        """The outputs, (6, h, w) or more, for what `inputs.encode` or `merging.with_neighbours` gave."""
        first = merging.DIFFERENCES if self.for_stacks else inputs.GUIDE if conditions[-1] else inputs.MARKS
        channels = np.r_[: inputs.MARKS.start, first.start : merging.DEPARTURES.stop][: len(given)]
        session = session_of(self, lambda: self._session(channels, threads), (int(channels[-1]), threads))
        result: Bytes = session.run(None, {"inputs": given[None], **self._scales(conditions)})[0][0]
        return result

    def noise(self, given: Bytes, fine: Floats, conditions: Floats, threads: int = 1) -> tuple[Floats, Floats]:
        """The noise, (4, h, w) in the inputs' steps, and the doubt. It changes `fine`."""
        outputs = np.subtract(self.run(given, conditions, threads), inputs.ZERO, dtype=np.float32)
        noise = outputs[REST]
        noise *= self.arrays["rest_step"]
        fine *= outputs[SHARE] * np.float32(merging.WEIGHT_STEP)
        noise += fine
        if self.for_stacks:
            noise -= merging.mixed_in(given, outputs)
        return noise, outputs[DOUBT] * SIGNED[0] + _TYPICAL_DOUBT

    @property
    def for_stacks(self) -> bool:
        """Whether it takes neighbouring planes."""
        return bool(self.arrays["entry.weight"].shape[1] == merging.DEPARTURES.stop)

    def is_sound(self) -> bool:
        """Whether the arrays make a network of a sensible size. ONNX Runtime checks their shapes as it runs."""
        weights = [array for array in self.arrays.values() if array.dtype == np.int8]
        sizes = all(
            w.ndim == 4 and max(w.shape[:2]) <= _MOST_CHANNELS and w.shape[2] == w.shape[3] <= 3 for w in weights
        )
        scales = all(array.min(initial=1) > 1e-9 for name, array in self.arrays.items() if name.endswith(".scale"))
        step = self.arrays.get("rest_step", np.zeros(0))
        if not (
            sizes
            and step.shape == (1,)
            and 0 < step[0] <= 1
            and scales
            and len(weights) <= _MOST_LAYERS
            and self.arrays["entry.weight"].shape[1] >= inputs.CHANNELS
        ):
            return False
        given = np.zeros((inputs.MARKS.start, MULTIPLE, MULTIPLE), np.uint8)
        wanted = self._outputs, MULTIPLE, MULTIPLE
        try:
            with np.errstate(all="raise", under="ignore"):
                return self.run(given, np.zeros(inputs.CONDITIONS, np.float32)).shape == wanted
        except Exception:  # its errors have no base class of their own
            return False

    @property
    def _outputs(self) -> int:
        return merging.WEIGHTS.stop if self.for_stacks else merging.WEIGHTS.start

    def _blocks(self, group: str) -> list[str]:
        suffix = ".first.weight"
        return sorted(
            name.removesuffix(suffix) for name in self.arrays if name.startswith(group) and name.endswith(suffix)
        )

    def _scales(self, conditions: Floats) -> dict[str, Floats]:
        """The scales of the layers whose gains follow the conditions."""
        hidden = np.maximum(self.arrays["conditions.weight"] @ conditions + self.arrays["conditions.bias"], 0)
        layers = [name.removesuffix(".gains") for name in self.arrays if name.endswith(".gains")]
        return {
            layer: self.arrays[f"{layer}.scale"] * (1 + np.tanh(self.arrays[f"{layer}.gains"] @ hidden))
            for layer in layers
        }

    def _session(self, channels: NDArray[np.intp], threads: int) -> Any:
        graph = Graph()
        layers = _Layers(graph, {**self.arrays, "entry.weight": self.arrays["entry.weight"][:, channels]})
        value = graph.add("Transpose", graph.input("inputs", np.uint8), perm=(0, 2, 3, 1)), SIGNED
        value, skips = layers.convolve("entry", value, RECTIFIED), []
        for level in range(LEVELS - 1):
            skips.append(layers.residual(self._blocks(f"down{level}"), value))
            value = layers.convolve(f"shrink{level}", skips[-1])
        value = layers.residual(self._blocks("middle"), value)
        for level in reversed(range(LEVELS - 1)):
            value = layers.residual(self._blocks(f"up{level}"), layers.enlarge(f"enlarge{level}", value, skips.pop()))
        outputs = layers.convolve("exit", value)[0] if self.for_stacks else layers.in_twos("exit", value)
        planes = graph.add("Transpose", outputs, perm=(0, 3, 1, 2))
        return graph.session(
            [graph.add("Slice", planes, *np.array([[0], [self._outputs], [1]]))], np.uint8, threads, large=True
        )


@dataclass(frozen=True)
class _Layers:
    """Adds layers to a graph. Values are bytes, with the channels last."""

    graph: Graph
    arrays: Mapping[str, NDArray[Any]]

    def convolve(self, layer: str, value: Value, result: Format = SIGNED) -> Value:
        weight, scale, bias = (self.arrays[f"{layer}.{part}"] for part in ("weight", "scale", "bias"))
        (height, width), (name, (step, zero)) = weight.shape[2:], value
        scales = self.graph.input(layer, np.float32) if f"{layer}.gains" in self.arrays else scale
        weights = weight, scales, np.zeros(len(weight), np.int8)
        whole_bias = np.rint(bias / (scale * step)).astype(np.int32)
        layout = {"pads": [int(height == 3)] * 4, "strides": [2 - height % 2, 2 - width % 2]}
        operands = name, step, zero, *weights, *result, whole_bias
        return self.graph.add("com.microsoft.QLinearConv", *operands, channels_last=1, **layout), result

    def in_twos(self, layer: str, value: Value) -> str:
        """Half of a 3×3 layer's `OUTPUTS`. The fast kernels make 16 values at once, so they get two pixels."""
        weight, scale, bias = (self.arrays[f"{layer}.{part}"][: OUTPUTS // 2] for part in ("weight", "scale", "bias"))
        wide = np.concatenate([np.pad(weight, [(0, 0)] * 3 + [(x, 1 - x)]) for x in (0, 1)])
        twice = {f"{layer}.weight": wide, f"{layer}.scale": np.tile(scale, 2), f"{layer}.bias": np.tile(bias, 2)}
        pairs = _Layers(self.graph, twice).convolve(layer, value)[0]
        return self.graph.add("Reshape", pairs, np.array([0, 0, -1, OUTPUTS // 2]))

    def add(self, first: Value, second: Value) -> Value:
        return self.graph.add("com.microsoft.QLinearAdd", first[0], *first[1], second[0], *second[1], *SIGNED), SIGNED

    def residual(self, blocks: list[str], value: Value) -> Value:
        for block in blocks:
            value = self.add(value, self.convolve(f"{block}.second", self.convolve(f"{block}.first", value, RECTIFIED)))
        return value

    def enlarge(self, layer: str, value: Value, skip: Value) -> Value:
        """Each pixel's channels become a 2×2 block of pixels, to which the skip is added."""
        rows = self.graph.add("Reshape", self.convolve(layer, value)[0], np.array([0, 0, 0, 2, -1]))
        rows = self.graph.add("Transpose", rows, perm=(0, 1, 3, 2, 4))
        return self.add((self.graph.add("Reshape", rows, self.graph.add("Shape", skip[0])), SIGNED), skip)
