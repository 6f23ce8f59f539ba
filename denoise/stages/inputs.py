"""Everything that one stage's regressors see of a canvas."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from denoise.compiled import Floats
from denoise.noise.profile import along
from denoise.planes import BINOMIAL_3, pad, smooth
from denoise.stages import gates, guides, patches
from denoise.stages.canvas import Canvas

_STRIP_PIXELS = 12_000  # the matrices of a strip stay in the processor's cache
_LUMA_DISCOUNT = np.float32(1.8)  # how much less a luma edge counts than a chroma edge, in chroma's gates


@dataclass(frozen=True)
class Step:
    """Where in the pyramid a stage works, and what it looks at."""

    scale: int
    chroma: bool  # the two chroma channels, which share their gates; otherwise luma or grey
    first: bool = True  # at its scale, so the estimate still lacks that scale's detail
    guided: bool = False
    sided: bool = False

    @property
    def channels(self) -> tuple[int, ...]:
        """The opponent channels that it corrects."""
        return (1, 2) if self.chroma else (0,)

    @property
    def reach(self) -> int:
        """How many pixels away, at its scale, the canvas can affect its result."""
        return guides.REACH if self.guided else gates.REACH

    def features(self, colour: bool, dense_impulses: bool) -> int:
        """The height of its patch matrices."""
        marks = dense_impulses * (3 if self.scale else 5)
        return patches.patch_features(self.sided) + 4 * colour + marks + guides.GUIDES * self.guided


class Inputs:
    """The planes that a step's matrices are cut from. They do not follow later changes to the canvas."""

    def __init__(self, canvas: Canvas, step: Step) -> None:
        estimate, noisy = canvas.estimate, canvas.noisy()
        residual = noisy - estimate
        smoothed = [smooth(plane, BINOMIAL_3) for plane in residual] if step.first or len(noisy) > 1 else []
        self.noisy = noisy
        self.levels = {c: along(canvas.noise.levels[step.scale, c], estimate[0]) for c in {0, *step.channels}}

        # The first estimate at a scale is blurred, so the noisy picture has to show where the edges are.
        edges = [
            (estimate[c] + np.float32(0.7) * smoothed[c] if step.first else estimate[c], self.levels[c])
            for c in step.channels
        ]
        if step.chroma:
            edges.append((estimate[0], self.levels[0] * _LUMA_DISCOUNT))
        self._structure = gates.structure(edges, [(residual[c], self.levels[c]) for c in step.channels])
        self._luma = estimate[0].copy()

        self._step, self._padded, self._planes = step, {}, {}
        for c in step.channels:
            self._padded[c] = pad(noisy[c], patches.MARGIN), pad(estimate[c], patches.MARGIN)
            # A camera's noise is correlated across channels, so the others' residuals tell of this one's.
            planes = [side[other] for other in range(len(noisy)) if other != c for side in (residual, smoothed)]
            if canvas.marks and not step.scale:
                planes += canvas.marks.trusted_means(residual[c])
            if step.guided:
                planes += guides.guides(noisy[c], estimate[c], self.levels[c])
            self._planes[c] = [(plane, True) for plane in planes]
            self._planes[c] += [(plane, False) for plane in (canvas.marks.leanings[c] if canvas.marks else ())]

    def strips(self) -> Iterator[tuple[slice, int, Floats, Floats]]:
        """Yield (rows, channel, patches, gates) for the whole canvas. The two stacks are reused."""
        height, width = self._luma.shape
        rows = max(1, _STRIP_PIXELS // width)
        own = patches.patch_features(self._step.sided)
        patch_buffer = np.empty((rows, own + len(self._planes[self._step.channels[0]]), width), np.float32)
        gate_buffer = np.empty((rows, gates.GATES, width), np.float32)
        for top in range(0, height, rows):
            patch_stack, gate_stack = patch_buffer[: height - top], gate_buffer[: height - top]
            gates.gate_rows(self._structure, self._luma, top, gate_stack)
            for c, (noisy, estimate) in self._padded.items():
                patches.patch_rows(noisy, estimate, self.levels[c], self._step.sided, top, patch_stack)
                for feature, (plane, in_levels) in enumerate(self._planes[c], own):
                    patches.plane_rows(plane, self.levels[c], in_levels, top, patch_stack, feature)
                yield slice(top, top + len(gate_stack)), c, patch_stack, gate_stack
