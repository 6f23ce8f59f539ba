"""Blocks of features: the parts that a stage's matrices are made of.

A *stack* of matrices is (rows, features, width): one matrix for each row of the image, so that the pixels of one
feature lie side by side in memory. A block's name stands in model files, so its arithmetic must never change:
another block gets another name, in the `BLOCKS` of one of `_MODULES`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from denoise.pyramid import Floats, repeated
from denoise.stages.canvas import Canvas

# Given the first row of a strip, its stack, and the first of the block's features there, this fills them.
Fill = Callable[[int, Floats, int], None]

_MODULES = ("piloted", "cascaded")  # the second starts Numba, so it is imported only for a block of its own


class Shared:
    """Works out once what several blocks need."""

    def __init__(self) -> None:
        self._shared: dict[tuple[Any, ...], Any] = {}

    def shared(self, make: Callable[..., Any], *arguments: int) -> Any:
        """`make(self, *arguments)`."""
        if (make, *arguments) not in self._shared:
            self._shared[make, *arguments] = make(self, *arguments)
        return self._shared[make, *arguments]


class View(Shared):
    """What blocks see of a canvas, for the `channels` of one stage. Their fills must not follow later changes to it."""

    def __init__(self, canvas: Canvas, channels: tuple[int, ...]) -> None:
        super().__init__()
        self.canvas, self.channels = canvas, channels
        self.estimate, self.noisy, self.piloted = canvas.estimate, canvas.noisy(), canvas.piloted

    @cached_property
    def residual(self) -> Floats:
        """The noisy planes less the estimate."""
        return self.noisy - self.estimate

    def level(self, channel: int) -> Floats:
        """The noise level at each pixel."""
        level: Floats = self.shared(View._level, channel)
        return level

    def _level(self, channel: int) -> Floats:
        canvas = self.canvas
        if piloted := self.piloted:
            return np.ascontiguousarray(repeated(piloted.levels[channel], *self.estimate.shape[1:]))
        from denoise.stages.smoothing import along

        return along(canvas.noise.levels[canvas.scale, channel], self.estimate[0])


@dataclass(frozen=True)
class Block:
    """Some features of each pixel. Gates are a block too, prepared once for all of a stage's channels."""

    size: int
    halo: int  # how many pixels away, at the stage's scale, the canvas can affect them
    prepare: Callable[[Any, int], Any]  # for one channel: from a `View` to a `Fill`, unless it is `traced`
    needs: tuple[str, ...] = ()  # of "colour", "marks", "pilot" and "neighbours"
    importance: tuple[float, ...] = ()  # of gates: how much each counts in the kernel's distance, once standardised

    @property
    def traced(self) -> bool:
        """Whether it is prepared from a `Tracing`: as `Taps`, or as half-size `Planes` of gates."""
        return "pilot" in self.needs


def block(name: str) -> Block:
    """The block of this name."""
    for module in _MODULES:
        blocks: dict[str, Block] = import_module(f"denoise.stages.{module}").BLOCKS
        if name in blocks:
            return blocks[name]
    raise ValueError(f"it has features of an unknown kind, {name[:40]!r}")


def copying(planes: Sequence[Floats]) -> Fill:
    """The fill whose features are these planes' own pixels."""

    def fill(top: int, stack: Floats, first: int) -> None:
        for feature, plane in enumerate(planes, first):
            stack[:, feature] = plane[top : top + len(stack)]

    return fill
