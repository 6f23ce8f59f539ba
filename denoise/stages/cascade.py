"""The filter that a calibration or the built-in model holds: a first estimate, and the stages that correct it."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Self

import numpy as np

from denoise.noise.model import NoiseModel
from denoise.pilot.estimate import Noisy, Pilot
from denoise.pyramid import MEAN_HALO, SCALES, Box, Floats
from denoise.stages.canvas import Canvas
from denoise.stages.stage import Stage
from denoise.tiles import aligned, grown, over_tiles, relative

_GRID = 4  # full-size regions start at multiples of this, or blocks of pixels and their transforms would differ
_NARROW_HALO = 16
_WIDE_TILE = (640, 768)
_NARROW_VALUES = 1_600_000  # pixels of a tile, times its regressors' size; more leave the processor's cache


@dataclass(frozen=True, eq=False)
class Cascade:
    """Stages for grey or RGB planes with the given noise. With no pilot, they start at the coarsest scale,
    and the noise is given at `ROOT_KNOTS`.
    """

    noise: NoiseModel
    pilot: Pilot | None
    stages: tuple[Stage, ...]

    @property
    def halo(self) -> int:
        """How many pixels away the input can affect the estimate."""
        return aligned(self._stages_halo) + (self.pilot.halo(self.noise.colour) if self.pilot else 0)

    @property
    def mean_reach(self) -> int:
        """Of the local means that the result gets from the noisy image. Dense impulses bias those, so there it is 0.

        The noise in narrow means would matter in a stack, where so little is left, and where it is correlated.
        """
        if self.noise.impulses.dense:
            return 0
        wide = self.pilot and (self.pilot.network.for_stacks or not self.noise.white)
        return 2 * MEAN_HALO if wide else MEAN_HALO

    @property
    def _stages_halo(self) -> int:
        first = self._margins()[0] if self.stages else 0
        return first if self.pilot else aligned((first + 1) << (SCALES - 1))

    def _margins(self) -> list[int]:
        """For each stage, how far around the wanted pixels it must start, at its own scale."""
        needed, scale, margins = 0, 0, []
        for stage in reversed(self.stages):
            for _ in range(scale, stage.step.scale):
                needed = (needed + 1) // 2 + 1
            needed, scale = needed + stage.step.halo, stage.step.scale
            margins.append(needed if scale else aligned(needed, _GRID))
        return margins[::-1]

    def strengthened(self, factors: Floats) -> Self:
        """Told of more noise, by a factor for each channel. Far too much makes the pilot leave blotches."""
        return replace(self, noise=self.noise.times(np.minimum(factors, 1.5 + factors / 4) if self.pilot else factors))

    def estimate(self, noisy: Noisy, box: Box, jobs: int) -> Floats:
        """Denoised opponent planes, of which only `box` is filled in. Its corner lies on a `BLOCK`."""
        halo, margins, shape = self._stages_halo, self._margins(), noisy.planes.shape[1:]
        piloted = self.pilot.estimate(noisy, self.noise, grown(box, aligned(halo), shape), jobs) if self.pilot else None
        result = np.empty_like(noisy.planes)

        def work(tile: Box) -> None:
            around = grown(tile, halo, shape)
            keep = relative(tile, around)
            canvas = Canvas(noisy[around], self.noise, piloted[around] if piloted else None)
            for stage, margin in zip(self.stages, margins, strict=True):
                # Most stages reach so little that trimming before them would cost more than it saved.
                if stage.step.scale < canvas.scale or stage.step.halo >= _NARROW_HALO:
                    canvas.move_to(stage.step.scale, keep, margin)
                stage.correct(canvas)
            result[:, *tile] = canvas.estimate[:, *relative(keep, canvas.box)]

        size = max((each.size for stage in self.stages for each in stage.regressors), default=1)
        side = max(4 * _NARROW_HALO, isqrt(_NARROW_VALUES // size // 4))
        over_tiles(work, box, (side, 4 * side) if halo <= _NARROW_HALO else _WIDE_TILE, jobs)
        return result
