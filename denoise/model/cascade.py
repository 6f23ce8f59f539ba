"""The two kinds of filter that a model holds: a cascade of stages, and the book's single regressor."""

from dataclasses import dataclass

import numpy as np

from denoise.compiled import HALF, ONE, ZERO, Floats, compiled
from denoise.noise import impulses
from denoise.noise.profile import Noise
from denoise.planes import SCALES
from denoise.regressors import Regressor
from denoise.stages import gates, guides, patches
from denoise.stages.canvas import BLOCK, MEAN_REACH, Box, Canvas
from denoise.stages.inputs import Inputs, Step


@dataclass(frozen=True)
class Stage:
    """One correction of the estimate, with a regressor for each of the step's channels."""

    step: Step
    regressors: tuple[Regressor, ...]
    limits: Floats  # (GATES,): the largest gates that training saw

    def correct(self, canvas: Canvas) -> None:
        """Improve the estimate of a canvas that is at the step's scale."""
        inputs = Inputs(canvas, self.step)
        regressors = dict(zip(self.step.channels, self.regressors, strict=True))
        for rows, c, patch_stack, gate_stack in inputs.strips():
            error = regressors[c].predict(patch_stack, gate_stack)
            noisy, level = inputs.noisy[c, rows], inputs.levels[c][rows]
            _update(canvas.estimate[c, rows], error, level, noisy, gate_stack, self.limits)


@compiled
def _update(estimate: Floats, error: Floats, level: Floats, noisy: Floats, stack: Floats, limits: Floats) -> None:
    """Add the predicted error. Where contrast far exceeds all that training saw, fade to the noisy value.

    A regressor's mistakes grow with contrast and the noise does not, so there the input is the safer bet.
    """
    gradient_limit, residual_limit = limits[gates.GRADIENT], limits[gates.RESIDUAL]
    for y in range(len(estimate)):
        row, change, unit, observed = estimate[y], error[y], level[y], noisy[y]
        gradient, residual = stack[y, gates.GRADIENT], stack[y, gates.RESIDUAL]
        for x in range(len(row)):
            beyond = max(gradient[x] - gradient_limit, residual[x] - residual_limit)
            value = row[x] + change[x] * unit[x]
            row[x] = value + min(max(HALF * (beyond - HALF), ZERO), ONE) * (observed[x] - value)


@dataclass(frozen=True)
class Cascade:
    """Stages from the coarsest scale to the finest, for grey or for RGB planes with the given noise."""

    noise: Noise
    stages: tuple[Stage, ...]

    @property
    def colour(self) -> bool:
        """Whether it takes three planes at once."""
        return self.noise.colour

    @property
    def reach(self) -> int:
        """How many pixels away the input can affect a result."""
        return ((self._margins()[0] + 1) << (SCALES - 1)) + impulses.REACH

    def _margins(self) -> list[int]:
        """For each stage, how far around the wanted pixels it must start, at its own scale."""
        needed, scale, margins = 0 if self.noise.impulses.dense else MEAN_REACH, 0, []
        for stage in reversed(self.stages):
            for _ in range(scale, stage.step.scale):
                needed = (needed + 1) // 2 + 1
            needed, scale = needed + stage.step.reach, stage.step.scale
            margins.append(needed if scale else -(-needed // guides.GRID) * guides.GRID)
        return margins[::-1]

    def denoise(self, planes: Floats, keep: Box) -> Floats:
        """The denoised `keep` of (C, H, W) brightnesses, which it may change. `keep` starts on a `BLOCK`."""
        assert not keep[0].start % BLOCK and not keep[1].start % BLOCK
        canvas = Canvas(planes, self.noise)
        for stage, margin in zip(self.stages, self._margins(), strict=True):
            # A cheap stage reaches so little that trimming after it would cost more than it saved.
            if stage.step.scale < canvas.scale or stage.step.first or stage.step.guided:
                canvas.move_to(stage.step.scale, keep, margin)
            stage.correct(canvas)
        return canvas.result(keep)


@dataclass(frozen=True)
class BookFilter:
    """The method as printed: one regressor from a grey pixel's raw 5×5 patch to its clean value."""

    noise: Noise
    regressor: Regressor

    colour = False
    reach = 2

    def denoise(self, planes: Floats, keep: Box) -> Floats:
        """The denoised `keep` of (1, H, W) brightnesses."""
        neighbourhoods = patches.raw_patches(planes[0])[keep]
        result = np.empty((1, *neighbourhoods.shape[:2]), np.float32)
        no_gates = np.empty((1, 0, result.shape[2]), np.float32)
        for row, target in zip(neighbourhoods, result[0], strict=True):
            matrix = np.ascontiguousarray(row.reshape(-1, patches.RAW_FEATURES).T)
            target[:] = self.regressor.predict(matrix[None], no_gates)[0]
        return result


Filter = Cascade | BookFilter
