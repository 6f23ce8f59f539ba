"""A stage: regressors that predict the estimate's error from blocks of features."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from denoise.pyramid import Floats
from denoise.regressors import Regressor
from denoise.stages.blocks import View, block
from denoise.stages.canvas import Canvas

LUMA, CHROMA = (0,), (1, 2)  # opponent channels; the two of chroma share their gates
_STRIP_PIXELS = 30_000  # larger strips leave the processor's cache; on smaller ones threads wait for the GIL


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

    @property
    def halo(self) -> int:
        """How many pixels away, at its scale, the canvas can affect its result."""
        return max(block(name).halo for name in (self.gates, *self.blocks))

    def strips(self, view: View) -> Iterator[tuple[slice, int, Floats, Floats]]:
        """Yield (rows, channel, patches, gates) for the whole canvas. The two stacks are reused."""
        blocks, gates = [block(name) for name in self.blocks], block(self.gates)
        fills = {c: [each.prepare(view, c) for each in blocks] for c in self.channels}
        fill_gates = gates.prepare(view, self.channels[0])
        *firsts, features = accumulate((each.size for each in blocks), initial=0)
        height, width = view.estimate.shape[1:]
        rows = 2 * max(1, _STRIP_PIXELS // width // 2)
        patch_buffer = np.empty((rows, features, width), np.float32)
        gate_buffer = np.empty((rows // gates.rows, gates.size, width), np.float32)
        for top in range(0, height, rows):
            count = min(rows, height - top)
            gate_stack = gate_buffer[: -(-count // gates.rows)]
            patch_stack = patch_buffer[: len(gate_stack) * gates.rows]
            patch_stack[count:] = 0  # an odd last row shares its gates with none
            fill_gates(top, gate_stack, 0)
            for c in self.channels:
                for fill, first in zip(fills[c], firsts, strict=True):
                    fill(top, patch_stack[:count], first)
                yield slice(top, top + count), c, patch_stack, gate_stack


@dataclass(frozen=True, eq=False)
class Stage:
    """One correction of the estimate, with a regressor for each of the step's channels."""

    step: Step
    regressors: tuple[Regressor, ...]
    limits: Floats | None = None  # the largest gates that training saw, if the features grow with contrast

    def correct(self, canvas: Canvas) -> None:
        """Improve the estimate of a canvas that is at the step's scale."""
        view = View(canvas, self.step.channels)
        regressors = dict(zip(self.step.channels, self.regressors, strict=True))
        levels = {c: view.level(c) for c in self.step.channels}
        for rows, c, patches, gates in self.step.strips(view):
            level = levels[c][rows]
            canvas.estimate[c, rows] += regressors[c].predict(patches, gates)[: len(level)] * level
            if self.limits is not None:
                from denoise.stages.gates import fade

                fade(canvas.estimate[c, rows], np.ascontiguousarray(view.noisy[c, rows]), gates, self.limits)
