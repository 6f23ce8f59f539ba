"""A stage: regressors that predict the estimate's error from blocks of features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate

import numpy as np

from denoise.graph import session_of
from denoise.pilot.inputs import from_blocks
from denoise.pyramid import Floats, Mask
from denoise.regressors import KernelExpansion, Regressor
from denoise.stages.blocks import View, block
from denoise.stages.canvas import Canvas
from denoise.stages.piloted import block_level
from denoise.stages.traced import Planes, Tracing

LUMA, CHROMA = (0,), (1, 2)  # opponent channels; the two of chroma share their gates
_STRIP_PIXELS = 12_000  # larger strips leave the processor's cache; on smaller ones threads wait for the GIL


@dataclass(frozen=True)
class Step:
    """Where in the pyramid a stage works, and the names of the blocks that it sees."""

    scale: int
    channels: tuple[int, ...]
    gates: str
    blocks: tuple[str, ...]

    @property
    def features(self) -> int:
        """The height of its patch matrices."""
        return sum(block(name).size for name in self.blocks)

    @cached_property
    def halo(self) -> int:
        """How many pixels away, at its scale, the canvas can affect its result."""
        return max(block(name).halo for name in (self.gates, *self.blocks))

    @property
    def traced(self) -> bool:
        """Whether it runs as one graph, as the stages that correct the pilot do."""
        return block(self.gates).traced

    def sample(self, view: View, chosen: Mask) -> dict[int, tuple[Floats, Floats]]:
        """Each channel's patches and gates, with a row for each chosen pixel."""
        if self.traced:
            y, x = np.nonzero(chosen)
            gates, *patches = _sampler(self)(view)
            pixel, place = y % 2 * 2 + x % 2, y // 2 * ((chosen.shape[1] + 1) // 2) + x // 2
            return {c: (own[pixel, :, place], gates.T[place]) for c, own in zip(self.channels, patches, strict=True)}
        parts: dict[int, list[list[Floats]]] = {c: [] for c in self.channels}
        for rows, c, *stacks in self.strips(view):
            parts[c].append([stack.swapaxes(1, 2)[chosen[rows]] for stack in stacks])
        return {
            c: (np.concatenate([p for p, _ in own]), np.concatenate([g for _, g in own])) for c, own in parts.items()
        }

    def strips(self, view: View) -> Iterator[tuple[slice, int, Floats, Floats]]:
        """Yield (rows, channel, patches, gates) for the whole canvas. The two stacks are reused."""
        blocks, gates = [block(name) for name in self.blocks], block(self.gates)
        fills = {c: [each.prepare(view, c) for each in blocks] for c in self.channels}
        fill_gates = gates.prepare(view, self.channels[0])
        *firsts, features = accumulate((each.size for each in blocks), initial=0)
        height, width = view.estimate.shape[1:]
        rows = max(1, _STRIP_PIXELS // width)
        buffers = [np.empty((rows, size, width), np.float32) for size in (features, gates.size)]
        for top in range(0, height, rows):
            patch_stack, gate_stack = (buffer[: height - top] for buffer in buffers)
            fill_gates(top, gate_stack, 0)
            for c in self.channels:
                for fill, first in zip(fills[c], firsts, strict=True):
                    fill(top, patch_stack, first)
                yield slice(top, top + rows), c, patch_stack, gate_stack

    def trace(self) -> tuple[Tracing, Planes, list[Callable[[Floats], str]]]:
        """A graph, its half-size gates, and for each channel the function that multiplies its patches by a matrix."""
        seen, blocks = Tracing(self.channels), [block(name) for name in self.blocks]
        return seen, block(self.gates).prepare(seen, self.channels[0]), [seen.product(blocks, c) for c in self.channels]


@cache
def _sampler(step: Step) -> Callable[[View], list[Floats]]:
    seen, gates, products = step.trace()
    identity = np.eye(step.features, dtype=np.float32)
    return seen.compiled([_listed(gates), *(product(identity) for product in products)])


def _listed(planes: Planes) -> str:
    return planes.then("Flatten", axis=2).name


@dataclass(frozen=True, eq=False)
class Stage:
    """One correction of the estimate, with a regressor for each of the step's channels."""

    step: Step
    regressors: tuple[Regressor, ...]
    limits: Floats | None = None  # the largest gates that training saw, if the features grow with contrast

    def times(self, factor: float) -> "Stage":
        """The stage that makes this share of the correction."""
        return replace(self, regressors=tuple(regressor.times(factor) for regressor in self.regressors))

    def correct(self, canvas: Canvas) -> None:
        """Improve the estimate of a canvas that is at the step's scale."""
        view = View(canvas, self.step.channels)
        if self.step.traced:
            height, width = canvas.estimate.shape[1:]
            for c, change in zip(self.step.channels, session_of(self, self._compiled)(view), strict=True):
                canvas.estimate[c] += from_blocks(change[0])[:height, :width]
            return
        regressors = dict(zip(self.step.channels, self.regressors, strict=True))
        levels = {c: view.level(c) for c in self.step.channels}
        for rows, c, patches, gates in self.step.strips(view):
            canvas.estimate[c, rows] += regressors[c].predict(patches, gates) * levels[c][rows]
            if self.limits is not None:
                from denoise.stages.gates import fade

                fade(canvas.estimate[c, rows], np.ascontiguousarray(view.noisy[c, rows]), gates, self.limits)

    def _compiled(self) -> Callable[[View], list[Floats]]:
        seen, gates, products = self.step.trace()
        changes, listed, count = [], _listed(gates), block(self.step.gates).size
        for c, regressor, product in zip(self.step.channels, self.regressors, products, strict=True):
            assert not isinstance(regressor, KernelExpansion)
            level, blocks = (
                block_level(seen, c),
                Planes(seen.graph, regressor.add_to(seen.graph, product, listed, count)),
            )
            blocks = blocks.then("Reshape", level.then("Shape").then("Mul", np.array([1, 4, 1, 1])))
            changes.append((blocks * level).name)
        return seen.compiled(changes)
