"""A stage on the pilot's estimate, as one graph.

In NumPy it would be hundreds of short calls, between which threads wait for the GIL and gain nothing from each
other. Its features are weighted sums of pixels, so a regressor's first product is a convolution.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from denoise.graph import Graph
from denoise.pyramid import Floats, padded_to
from denoise.stages.blocks import Block, Shared, View

_BLUR = np.outer([1, 2, 1], [1, 2, 1]) / 16


@dataclass(frozen=True)
class Planes:
    """Stands for (1, n, H, W) planes while a graph is built."""

    graph: Graph
    name: str

    def then(self, operator: str, *others: "Planes | float | np.ndarray", **attributes: Any) -> "Planes":
        """The result of an ONNX operator on these planes and other inputs."""
        inputs = [
            other.name if isinstance(other, Planes) else other if isinstance(other, np.ndarray) else np.float32(other)
            for other in others
        ]
        return Planes(self.graph, self.graph.add(operator, self.name, *inputs, **attributes))

    def __add__(self, other: "Planes | float") -> "Planes":
        return self.then("Add", other)

    def __sub__(self, other: "Planes | float") -> "Planes":
        return self.then("Sub", other)

    def __mul__(self, other: "Planes | float") -> "Planes":
        return self.then("Mul", other)

    def __truediv__(self, other: "Planes | float") -> "Planes":
        return self.then("Div", other)

    def joined(self, *others: "Planes") -> "Planes":
        return self.then("Concat", *others, axis=1) if others else self

    def edged(self, margin: int) -> "Planes":
        """With a margin in which the border's pixels repeat."""
        return self.then("Pad", np.array([0, 0, margin, margin] * 2), mode="edge") if margin else self

    def convolved(self, kernel: np.ndarray) -> "Planes":
        """One plane, by a square kernel."""
        return self.edged(len(kernel) // 2).then("Conv", kernel[None, None].astype(np.float32))

    def blur(self) -> "Planes":
        return self.convolved(_BLUR)

    def shrink(self) -> "Planes":
        return self.then("AveragePool", kernel_shape=(2, 2), strides=(2, 2))

    def enlarged(self) -> "Planes":
        """Each pixel as a 2×2 block."""
        return Planes(self.graph, self.graph.add("Resize", self.name, "", np.array([1, 1, 2, 2], np.float32)))


@dataclass(frozen=True)
class Taps:
    """Features: planes through (features, n, side, side) kernels. At half size, a 2×2 block's pixels share them."""

    planes: Planes
    kernels: np.ndarray
    half_size: bool = False

    def in_blocks(self) -> Planes:
        """The planes at half size, with their margin. Convolutions with a stride are slower."""
        if self.half_size:
            return self.planes
        return self.planes.edged(self.kernels.shape[-1] // 2).then("SpaceToDepth", blocksize=2)

    def weighted(self, matrix: Floats) -> np.ndarray:
        """Kernels on those, for the matrix's product with the features at each of a block's four pixels in turn."""
        kernels = np.tensordot(matrix, self.kernels, 1)
        if self.half_size:
            return np.concatenate([kernels] * 4)
        wide = np.concatenate([np.pad(kernels, [(0, 0), (0, 0), (y, 1 - y), (x, 1 - x)]) for y, x in np.ndindex(2, 2)])
        side = wide.shape[-1] // 2
        return (
            wide.reshape(len(wide), -1, side, 2, side, 2).transpose(0, 3, 5, 1, 2, 4).reshape(len(wide), -1, side, side)
        )


class Tracing(Shared):
    """What the blocks of such a stage see, in place of a `View`."""

    def __init__(self, channels: tuple[int, ...]) -> None:
        super().__init__()
        self.channels, self.graph = channels, Graph()
        self._inputs: list[tuple[Callable[..., Any], tuple[Any, ...], bool]] = []

    def given(self, read: Callable[..., Any], *arguments: Any, half_size: bool = False) -> Planes:
        """An input, which will be `read(view, *arguments)`: one plane or several."""
        if (key := (read, arguments, half_size)) not in self._inputs:
            self.graph.input(str(len(self._inputs)), np.float32)
            self._inputs.append(key)
        return Planes(self.graph, str(self._inputs.index(key)))

    def product(self, blocks: Sequence[Block], c: int) -> Callable[[Floats], str]:
        """The function that multiplies a channel's features by a matrix, to give (4, rows, blocks)."""
        parts = [taps for block in blocks for taps in self._taps(block, c)]
        ends = np.cumsum([len(taps.kernels) for taps in parts])

        # Adding products up costs as much as making them, so features of the same reach share one.
        sides = [taps.kernels.shape[-1] for taps in parts]
        groups = [[k for k, own in enumerate(sides) if own == side] for side in sorted(set(sides))]
        planes = [Planes.joined(*(parts[k].in_blocks() for k in group)) for group in groups]

        def times(matrix: Floats) -> str:
            kernels = [taps.weighted(own) for taps, own in zip(parts, np.split(matrix, ends[:-1], axis=1), strict=True)]
            total: list[Planes] = []
            for group, own in zip(groups, planes, strict=True):
                weights, bias = (
                    np.hstack([kernels[k] for k in group], dtype=np.float32),
                    np.zeros(4 * len(matrix), "f4"),
                )
                total = [own.then("com.microsoft.FusedConv", weights, bias, *total)]
            return total[0].then("Reshape", np.array([4, len(matrix), -1])).name

        return times

    def _taps(self, block: Block, c: int) -> list[Taps]:
        if block.traced:
            return list(block.prepare(self, c))
        return [Taps(self.given(_filled, block, c), np.eye(block.size)[..., None, None])]

    def compiled(self, outputs: Sequence[str]) -> Callable[[View], list[Floats]]:
        """The function from a view to these outputs. An odd last row or column counts twice."""
        session, inputs = self.graph.session(outputs, np.float32), self._inputs

        def run(view: View) -> list[Floats]:
            planes = (padded_to(read(view, *arguments), 1 if half else 2) for read, arguments, half in inputs)
            feeds = {str(k): each.reshape(1, -1, *each.shape[-2:]) for k, each in enumerate(planes)}
            return list(session.run(None, feeds))

        return run


def _filled(view: View, block: Block, c: int) -> Floats:
    stack = np.empty((view.estimate.shape[1], block.size, view.estimate.shape[2]), np.float32)
    block.prepare(view, c)(0, stack, 0)
    return stack.swapaxes(0, 1)
