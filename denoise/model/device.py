"""What calibration learned about a device, which is all that a model file holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from denoise.compiled import Floats
from denoise.model.cascade import BookFilter, Cascade, Filter
from denoise.noise.defects import Defects
from denoise.noise.profile import KNOTS, Noise
from denoise.planes import SCALES
from denoise.stages.gates import GATES
from denoise.stages.patches import RAW_FEATURES

_MOST_STAGES = 64


@dataclass(frozen=True)
class Channel:
    """The filter for grey planes, RGB planes, or one channel of a stack."""

    filter: Filter
    # (2, 2): the least and the greatest `mismatch` of the calibration images themselves. Measuring
    # without a reference is inexact, so this is what "the same noise" looks like.
    familiar: Floats


@dataclass(frozen=True)
class Device:
    """A calibration. A channel that was empty in every image has no filter."""

    dtype: str
    full_scale: float
    channels: tuple[Channel | None, ...]
    defects: Defects | None
    record: dict[str, Any]  # how it was made, for the report

    def __post_init__(self) -> None:
        # Compiled loops do not check their indices, so no file may get past here with arrays that do not fit.
        channels = [channel for channel in self.channels if channel]
        if not (channels and self.full_scale > 0 and np.dtype(self.dtype).kind in "uif"):
            raise ValueError("it has no filter, or no units")
        if not all(c.familiar.shape == (2, 2) and _is_sound(c.filter) for c in channels):
            raise ValueError("its arrays do not fit each other")
        if self.defects and self.defects.positions.shape[1:] != (2,):
            raise ValueError("its map of defects has the wrong shape")


def _is_sound(candidate: Filter) -> bool:
    if not _noise_is_sound(candidate.noise):
        return False
    if isinstance(candidate, BookFilter):
        return not candidate.noise.colour and candidate.regressor.accepts(RAW_FEATURES, 0)
    scales = [stage.step.scale for stage in candidate.stages]
    in_order = scales == sorted(scales, reverse=True) and set(scales) == set(range(SCALES))
    return in_order and len(scales) <= _MOST_STAGES and _stages_are_sound(candidate)


def _noise_is_sound(noise: Noise) -> bool:
    shaped = noise.levels.shape in ((SCALES, 1, len(KNOTS)), (SCALES, 3, len(KNOTS)))
    shares = (noise.impulses.pepper, noise.impulses.salt, noise.impulses.wild)
    valued = noise.span > 0 and (noise.levels > 0).all() and all(0 <= share <= 1 for share in shares)
    return bool(shaped and valued and noise.bias.shape == KNOTS.shape)


def _stages_are_sound(cascade: Cascade) -> bool:
    for stage in cascade.stages:
        step = stage.step
        features = step.features(cascade.colour, cascade.noise.impulses.dense)
        if (step.chroma and not cascade.colour) or len(stage.regressors) != len(step.channels):
            return False
        if stage.limits.shape != (GATES,) or not all(r.accepts(features, GATES) for r in stage.regressors):
            return False
    return True
