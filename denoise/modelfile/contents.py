"""What calibration learned about a device, which is all that a model file holds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from denoise.noise.curve import ROOT_KNOTS
from denoise.noise.defects import Defects
from denoise.noise.model import NoiseModel
from denoise.pyramid import SCALES, Floats
from denoise.regressors import KernelExpansion
from denoise.stages import BookFilter, Cascade, Filter, book
from denoise.stages.blocks import block
from denoise.stages.stage import CHROMA, LUMA, Stage

_MOST_STAGES, _MOST_BLOCKS, _MOST_KNOTS = 64, 16, 1024
LARGEST_DEPARTURE = 0.5  # in log level; a scene that differs by more may well have a faulty reference


@dataclass(frozen=True, eq=False)
class Readings:
    """How the calibration images' noise measured without their references. All but `trust` are logs of levels."""

    familiar: Floats  # (2, 2): the least and the greatest reading over the filter's own noise, at full size and half
    offset: Floats  # (scales, channels): the typical reading over the truth
    trust: float  # from 0 to 1: how much of a reading's difference from the filter's own noise was real
    # These two are empty unless the noise is correlated, and differed among the scenes.
    seen: Floats  # (scenes, scales): each one's reading of luma, over the filter's own noise
    departures: Floats  # (scenes, scales, channels, knots): its true noise, likewise

    @classmethod
    def plain(cls, familiar: Floats, noise: NoiseModel, trust: float) -> Self:
        """Readings that are taken as they are."""
        shapes = noise.levels.shape[:2], (0, SCALES), (0, *noise.levels.shape)
        offset, seen, departures = (np.zeros(shape, np.float32) for shape in shapes)
        return cls(familiar, offset, trust, seen, departures)


@dataclass(frozen=True, eq=False)
class ChannelModel:
    """The filter for grey planes, RGB planes, or one channel of a stack, and how its noise measures blind."""

    filter: Filter
    readings: Readings
    for_stacks: Cascade | None = None  # for planes that have neighbours; its noise is the filter's


@dataclass(frozen=True, eq=False)
class Calibration:
    """A channel that was empty in every image has no model."""

    dtype: str
    full_scale: float
    channels: tuple[ChannelModel | None, ...]
    defects: Defects | None
    record: dict[str, Any]  # how it was made, for the report


def check(calibration: Calibration) -> None:
    """Raise unless everything fits. Compiled loops do not check their indices, so no file may skip this."""
    channels = [channel for channel in calibration.channels if channel]
    if not (channels and calibration.full_scale > 0 and np.dtype(calibration.dtype).kind in "uif"):
        raise ValueError("it has no filter, or no units")
    for channel in channels:
        if not (_filter_fits(channel.filter, False) and _readings_fit(channel.readings, channel.filter.noise)):
            raise ValueError("its arrays do not fit each other")
        if channel.for_stacks and not _filter_fits(channel.for_stacks, True):
            raise ValueError("its arrays for stacks do not fit each other")
    if calibration.defects and calibration.defects.positions.shape[1:] != (2,):
        raise ValueError("its map of defects has the wrong shape")


def _readings_fit(readings: Readings, noise: NoiseModel) -> bool:
    shape, scenes = noise.levels.shape, readings.seen.shape[:1]
    shapes = [each.shape for each in (readings.familiar, readings.offset, readings.seen, readings.departures)]
    sized = 0 <= readings.trust <= 1 and np.abs(readings.departures).max(initial=0) <= LARGEST_DEPARTURE
    return bool(sized and shapes == [(2, 2), shape[:2], (*scenes, SCALES), (*scenes, *shape)])


def _filter_fits(candidate: Filter, for_stacks: bool) -> bool:
    if not _noise_fits(candidate.noise):
        return False
    if isinstance(candidate, BookFilter):
        return not candidate.noise.colour and candidate.regressor.accepts(book.FEATURES, 0)
    scales = [stage.step.scale for stage in candidate.stages]
    if candidate.pilot:
        in_order = not any(scales) and 1 <= candidate.pilot.turns <= 8 and candidate.pilot.network.is_sound()
        in_order &= candidate.pilot.network.for_stacks == for_stacks and all(
            0.1 < b < 10 for b in candidate.pilot.boost
        )
    else:
        in_order = scales == sorted(scales, reverse=True) and set(scales) == set(range(SCALES))
        in_order &= np.array_equal(candidate.noise.knots, ROOT_KNOTS) and not for_stacks
    return in_order and len(scales) <= _MOST_STAGES and all(_stage_fits(stage, candidate) for stage in candidate.stages)


def _noise_fits(noise: NoiseModel) -> bool:
    knots, bias, impulses = noise.knots, noise.bias, noise.impulses
    shaped = knots.ndim == 1 and noise.levels.shape in ((SCALES, 1, len(knots)), (SCALES, 3, len(knots)))
    shaped &= len(noise.direction) == 2 and (bias is None or (bias.ndim == 2 and len(bias) == 2 and bias.shape[1] > 1))
    if not (shaped and 1 < len(knots) <= _MOST_KNOTS):
        return False
    shares = all(0 <= share <= 1 for share in (impulses.pepper, impulses.salt, impulses.random))
    sized = 1e-30 < noise.span < 1e300 and noise.levels.min() >= 1e-12 and noise.levels.max() <= 1e6
    return bool(shares and sized and knots[0] >= 0 and (np.diff(knots) > 0).all())


def _stage_fits(stage: Stage, cascade: Cascade) -> bool:
    step, gates = stage.step, block(stage.step.gates)
    has = {"colour": cascade.noise.colour, "marks": cascade.noise.impulses.dense, "pilot": cascade.pilot is not None}
    has["neighbours"] = cascade.pilot is not None and cascade.pilot.network.for_stacks
    blocks = [block(name) for name in step.blocks]
    if not (gates.importance and 0 < len(blocks) <= _MOST_BLOCKS) or any(each.importance for each in blocks):
        return False
    if (
        any(isinstance(each, KernelExpansion) for each in stage.regressors)
        if step.traced
        else any(each.traced for each in blocks)
    ):
        return False
    if not all(has[need] for each in (gates, *blocks) for need in each.needs):
        return False
    if step.channels not in ((LUMA, CHROMA) if has["colour"] else (LUMA,)) or len(stage.regressors) != len(
        step.channels
    ):
        return False
    limited = stage.limits is None or stage.limits.shape == (gates.size,)
    return limited and all(regressor.accepts(step.features, gates.size) for regressor in stage.regressors)
