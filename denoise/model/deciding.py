"""Decide, from the evidence, how one channel is filtered."""

from dataclasses import replace

import numpy as np

from denoise import intensity
from denoise.errors import DenoiseError
from denoise.model import builtin, destriping, links, matching, words
from denoise.model.evidence import Evidence
from denoise.model.gains import Gains
from denoise.model.options import Options
from denoise.model.plan import Plan
from denoise.modelfile.contents import Calibration, ChannelModel
from denoise.noise import blind, clipping, curve
from denoise.noise.model import NoiseModel
from denoise.noise.padding import Padding
from denoise.noise.sample import is_constant
from denoise.stages import BookFilter, Cascade

_SMALLEST_TO_ADAPT = 64  # pixels a side; a smaller sample is too weak a reason to overrule a calibration
# Where nearly all of a picture lies within so many steps of its floor, and the noise is so few steps, rounding
# would lose or make a share of its light that matters.
_FAINT_SCENE, _FAINT_NOISE = 10, 2.5
_STATED = {"noise": "the noise level was stated"}


def decide(evidence: Evidence, calibration: Calibration | None, known: ChannelModel | None, options: Options) -> Plan:
    """The plan, less what concerns the output's type. `known` is the calibration's model for this channel."""
    if is_constant(evidence.pixels):
        return _nothing(evidence, "it is blank")
    if not any(options.strengths):
        return _nothing(evidence, "the strength is 0")
    if calibration is None:
        return _builtin(evidence, options)
    if known and known.filter.noise.colour == (evidence.pixels.ndim == 3):
        plan = _calibrated(evidence, calibration, known, options)
    else:
        cause = "the model is for colour images" if known else "this channel was empty or unusable in the calibration"
        if not options.adapt:
            raise DenoiseError(f"{cause}, so it cannot filter this one as calibrated; allow it to adapt")
        plan = fell_back(_builtin(evidence, options), cause)
    defects, size = calibration.defects, (evidence.series.height, evidence.series.width)
    return replace(plan, defects=defects) if defects and (defects.height, defects.width) == size else plan


def fell_back(plan: Plan, cause: str) -> Plan:
    """A built-in plan that stands in for a calibration."""
    return replace(
        plan, adapted=True, reasons={"fallback": f"{cause}, so it fell back to the built-in model"} | plan.reasons
    )


def _nothing(evidence: Evidence, cause: str) -> Plan:
    return Plan(evidence.channel, evidence.component, reasons={"model": f"{cause}, so nothing was filtered"})


def _builtin(evidence: Evidence, options: Options) -> Plan:
    measured, gains = evidence.measured
    if options.level:
        noise, gains, reasons = _stated(evidence, options.level), Gains(), _STATED
    elif evidence.side < blind.SMALLEST:
        return _nothing(evidence, f"under {blind.SMALLEST} pixels a side it is too small to measure")
    elif measured is None or not evidence.has_noise:
        return _nothing(evidence, "no noise was found")
    else:
        measured = blind.amid_detail(measured)
        noise, reasons = measured.noise, {"noise": words.measured(measured)}
    chosen = builtin.cascade(noise, options.effort)
    for_stacks = builtin.cascade(noise, options.effort, for_stacks=True) if links.stack_axes(evidence.series) else None
    plan = Plan(evidence.channel, evidence.component, "builtin", reasons=reasons, filter=chosen, gains=gains)
    return _completed(replace(plan, for_stacks=for_stacks), evidence, options)


def _stated(evidence: Evidence, level: float) -> NoiseModel:
    """Noise of this level. It has the measured shape if that is anywhere near, and is otherwise white and even."""
    measured = evidence.measured[0]
    if measured and 1 / 2 < level / blind.rms_level(measured.likeliest, evidence.values) < 2:
        shape = replace(measured.noise, levels=measured.likeliest.levels)
    else:
        channels = np.atleast_3d(evidence.pixels).shape[2]
        ends = (measured.noise.low, measured.noise.high) if measured else evidence.extremes
        shape = NoiseModel.of(
            *ends, np.zeros((channels, len(curve.KNOTS))), np.log(0.5) * np.outer([1, 2, 3], np.ones(channels))
        )
        shape = replace(shape, impulses=measured.noise.impulses) if measured else shape
    return shape.times(level / blind.rms_level(shape, evidence.values))


def _calibrated(evidence: Evidence, calibration: Calibration, known: ChannelModel, options: Options) -> Plan:
    """The calibrated filter in the image's units, unless the noise is clearly not the calibration's."""
    noise, reasons = _in_units(evidence, calibration, known, options.full_scale)
    plan = Plan(evidence.channel, evidence.component, "calibration", reasons=reasons)
    if options.level:
        noise, plan = (
            noise.times(options.level / blind.rms_level(noise, evidence.values)),
            replace(plan, reasons=reasons | _STATED),
        )
    elif options.adapt and evidence.side >= _SMALLEST_TO_ADAPT and not isinstance(known.filter, BookFilter):
        measured, gains = evidence.measured
        if measured is None or not (evidence.has_noise or matching.may_be_hidden(noise, measured)):
            return replace(_nothing(evidence, "no noise was found"), adapted=True)
        match = matching.match(known.readings, noise, measured, gains)
        if match.noise is None:
            return fell_back(_builtin(evidence, options), f"the noise {match.difference} the calibration's")
        noise, plan = (
            match.noise,
            replace(plan, model="rescaled calibration" if match.rescaled else plan.model, gains=match.gains),
        )
        if match.difference:
            reason = f"the noise {match.difference} the calibration's, so the model adapted: {words.measured(measured)}"
            plan = replace(plan, adapted=True, reasons=reasons | {"noise": reason})
    if noise.bias is not None:
        noise = clipping.within(noise, *evidence.extremes)
    for_stacks = replace(known.for_stacks, noise=noise) if known.for_stacks else None
    return _completed(
        replace(plan, filter=replace(known.filter, noise=noise), for_stacks=for_stacks), evidence, options
    )


def _in_units(
    evidence: Evidence, calibration: Calibration, known: ChannelModel, stated: float | None
) -> tuple[NoiseModel, dict[str, str]]:
    dtype = evidence.series.dtype
    if stated is None and dtype == calibration.dtype:
        return known.filter.noise, {}
    stated, measured = stated or evidence.series.white, evidence.measured[0]
    whites = (
        [stated] if stated else intensity.full_scales(dtype, measured.noise.high if measured else evidence.extremes[1])
    )
    factor = (
        matching.infer_factor(calibration, known, whites, measured) if measured else whites[0] / calibration.full_scale
    )
    noise = known.filter.noise.in_units(factor)
    if measured and factor != 1 and noise.impulses.share:
        noise = matching.with_impulses(noise, measured)
    white = factor * calibration.full_scale
    return noise, {} if stated else {"units": f"{dtype} values taken to have a full scale of {white:.6g}"}


def _completed(plan: Plan, evidence: Evidence, options: Options) -> Plan:
    """With the decisions that do not depend on where the filter came from."""
    assert plan.filter
    noise, series, padding, values = plan.filter.noise, evidence.series, evidence.padding, evidence.values
    reasons = {"variation": words.gains(plan.gains), "impulses": words.impulses(noise.impulses)}
    level, found = blind.rms_level(noise, values), None
    if isinstance(plan.filter, Cascade) and (options.adapt or plan.model == "builtin") and not noise.impulses.dense:
        stripes, noise = destriping.find(evidence, noise)
        for_stacks = replace(plan.for_stacks, noise=noise) if plan.for_stacks else None
        plan = replace(plan, stripes=stripes, filter=replace(plan.filter, noise=noise), for_stacks=for_stacks)
        reasons["stripes"] = "stripes along its rows or columns are removed" if stripes else None
    if plan.for_stacks and options.neighbours and links.stack_axes(series) and not noise.impulses.dense:
        found = links.find(series, evidence.channel, evidence.index, noise)
        reasons["neighbours"] = words.links(found, series)
    if padding.values:
        reasons["padding"] = f"flat areas of {' and '.join(f'{v:g}' for v in padding.values)} are left as they are"
    faint = np.sort(values)[-1 - len(values) // 30] - noise.low < _FAINT_SCENE and level < _FAINT_NOISE
    dithered = bool(faint and series.dtype.kind != "f" and not noise.colour and options.dtype in (None, series.dtype))
    if dithered:
        reasons["rounding"] = (
            "the values are so small that they are dithered to keep their light; float32 would be smoother"
        )
    piloted = isinstance(plan.filter, Cascade) and plan.filter.pilot is not None
    return replace(
        plan,
        level=level,
        reasons=plan.reasons | {topic: reason for topic, reason in reasons.items() if reason},
        for_stacks=plan.for_stacks if found else None,
        links=found,
        padding=Padding(sparse=True) if isinstance(plan.filter, BookFilter) else padding,
        counted=bool(padding.sparse and piloted and noise.bias is None and np.nanmin(evidence.pixels) == noise.low),
        dithered=dithered,
    )
