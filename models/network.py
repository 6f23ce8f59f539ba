"""The pilot in PyTorch. denoise/pilot/network.py is the same network in ONNX Runtime."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from denoise.pilot import inputs, merging, network

SIGNED, RECTIFIED = ((float(step), int(zero)) for step, zero in (network.SIGNED, network.RECTIFIED))
# Processors without VNNI add pairs of products in 16 bits, which larger weights could overflow.
LARGEST_WEIGHT = 63
HIDDEN = 32  # units that read the conditions


@dataclass(frozen=True)
class Size:
    """Channels at each level, and residual blocks on the way down, in the middle and on the way up."""

    widths: tuple[int, int, int]
    down: tuple[int, int]
    middle: int
    up: tuple[int, int]
    inputs: int = inputs.CHANNELS
    outputs: int = merging.WEIGHTS.start
    narrowing: int = 1  # of the middle blocks' inner layers, whose channels gain least for their time
    rest_step: float = 1 / 2  # which reaches 4 levels; with less, a single plane's largest noise would leave specks


SIZES = {
    "small": Size((32, 64, 96), (0, 1), 2, (1, 1), narrowing=2),
    "large": Size((48, 96, 128), (1, 1), 2, (1, 2)),
    "stack": Size((48, 64, 96), (1, 1), 2, (1, 1), merging.DEPARTURES.stop, merging.WEIGHTS.stop, rest_step=1 / 3),
}


class Rounding(torch.autograd.Function):
    """To multiples of a step. Gradients pass through as if it were not there."""

    @staticmethod
    def forward(context: Any, values: Tensor, step: float) -> Tensor:
        return (values * (1 / step)).round_().mul_(step)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


def limited(values: Tensor, kind: tuple[float, int]) -> Tensor:
    """Values as a byte holds them."""
    step, zero = kind
    return Rounding.apply(functional.hardtanh(values, -zero * step, (255 - zero) * step), step)


class Layer(nn.Conv2d):
    """A convolution. Its size decides its stride and padding."""

    def __init__(self, before: int, after: int, size: int, result: tuple[float, int] = SIGNED, gain: float = 1) -> None:
        super().__init__(before, after, size, stride=2 if size == 2 else 1, padding=int(size == 3))
        self.result = result
        self.gains = nn.Parameter(torch.zeros(after, HIDDEN)) if result is RECTIFIED else None
        nn.init.normal_(self.weight, std=gain / (before * size**2) ** 0.5)
        nn.init.zeros_(self.bias)

    def bytes(self) -> tuple[Tensor, Tensor]:
        """The weights as whole numbers, and each output's scale."""
        scale = (self.weight.detach().abs().amax(dim=(1, 2, 3), keepdim=True) / LARGEST_WEIGHT).clamp(min=1e-6)
        return (self.weight.detach() / scale).round(), scale

    def forward(self, values: Tensor, told: Tensor) -> Tensor:
        weight = self.weight + (torch.mul(*self.bytes()) - self.weight).detach()
        values = self._conv_forward(values, weight.to(values.dtype), self.bias.to(values.dtype))
        if self.gains is not None:
            values = values * (1 + torch.tanh(told @ self.gains.T)).to(values.dtype)[..., None, None]
        return limited(values, self.result)


class Block(nn.Module):
    def __init__(self, width: int, narrowing: int = 1) -> None:
        super().__init__()
        inner = width // narrowing
        self.first, self.second = Layer(width, inner, 3, RECTIFIED, 1.4), Layer(inner, width, 3, gain=0.1)

    def forward(self, values: Tensor, told: Tensor) -> Tensor:
        return limited(values + self.second(self.first(values, told), told), SIGNED)


class Pilot(nn.Module):
    """From encoded inputs, as the values that their bytes stand for, to the outputs likewise."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        widths = size.widths
        self.register_buffer("rest_step", torch.tensor([size.rest_step]))
        self.conditions = nn.Linear(inputs.CONDITIONS, HIDDEN)
        self.entry = Layer(size.inputs, widths[0], 3, RECTIFIED, 1.4)
        for level, (width, deeper) in enumerate(pairwise(widths)):
            self.add_module(f"down{level}", nn.ModuleList(Block(width) for _ in range(size.down[level])))
            self.add_module(f"shrink{level}", Layer(width, deeper, 2))
            self.add_module(f"enlarge{level}", Layer(deeper, 4 * width, 1, gain=0.4))
            self.add_module(f"up{level}", nn.ModuleList(Block(width) for _ in range(size.up[level])))
        self.middle = nn.ModuleList(Block(widths[2], size.narrowing) for _ in range(size.middle))
        self.exit = Layer(widths[0], size.outputs, 3, gain=0.1)

    def forward(self, values: Tensor, conditions: Tensor) -> Tensor:
        told = functional.relu(self.conditions(conditions))

        def through(group: str, values: Tensor) -> Tensor:
            for block in getattr(self, group):
                values = block(values, told)
            return values

        values, skips = self.entry(values, told), []
        for level in (0, 1):
            skips.append(through(f"down{level}", values))
            values = getattr(self, f"shrink{level}")(skips[-1], told)
        values = through("middle", values)
        for level in (1, 0):
            enlarged = _to_blocks(getattr(self, f"enlarge{level}")(values, told))
            values = through(f"up{level}", limited(enlarged + skips.pop(), SIGNED))
        return self.exit(values, told)

    def arrays(self) -> dict[str, np.ndarray]:
        """What `denoise.pilot.network.Network` is made from."""
        arrays = {"conditions.weight": self.conditions.weight, "conditions.bias": self.conditions.bias}
        arrays["rest_step"] = self.rest_step
        for name, layer in self.named_modules():
            if isinstance(layer, Layer):
                weight, scale = layer.bytes()
                parts = {"weight": weight.to(torch.int8), "scale": scale.flatten(), "bias": layer.bias}
                rows = torch.arange(network.OUTPUTS).clamp(max=len(weight) - 1) if layer is self.exit else slice(None)
                arrays |= {f"{name}.{part}": values[rows] for part, values in parts.items()}
                arrays |= {} if layer.gains is None else {f"{name}.gains": layer.gains}
        return {name: values.detach().contiguous().numpy() for name, values in arrays.items()}

    @torch.no_grad()
    def start_from(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take what `arrays` gave, with the weights as they were rounded."""
        for name, values in self.state_dict().items():
            stored = arrays[name]
            if stored.dtype == np.int8:
                stored = stored * arrays[name.replace("weight", "scale")][:, None, None, None]
            values.copy_(torch.from_numpy(stored[: len(values)]))


def _to_blocks(values: Tensor) -> Tensor:
    count, channels, height, width = values.shape
    blocks = values.permute(0, 2, 3, 1).reshape(count, height, width, 2, channels // 2).transpose(2, 3)
    return blocks.reshape(count, 2 * height, 2 * width, channels // 4).permute(0, 3, 1, 2)
