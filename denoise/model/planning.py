"""Make the plans for a series: sample it, measure its noise, and decide."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from denoise import intensity
from denoise.errors import DenoiseError
from denoise.model import builtin, links, matching, measuring, words
from denoise.model.gains import Gains
from denoise.model.options import Options
from denoise.model.plan import COMPONENTS, GREY, Plan
from denoise.model.sampling import Sample, too_few
from denoise.modelfile.contents import Calibration, ChannelModel
from denoise.noise import blind, clipping, curve
from denoise.noise.blind import Measurement
from denoise.noise.model import NoiseModel
from denoise.noise.padding import Padding
from denoise.noise.sample import is_constant, is_grey, value_range
from denoise.series import Series
from denoise.stages import BookFilter, Cascade

_SMALLEST_TO_ADAPT = 64  # pixels a side; a smaller sample is too weak a reason to overrule a calibration
_ROUNDING = 0.3  # of the step between pixel values; rounding alone leaves this much noise
# Where nearly all of a picture lies within so many steps of its floor, and the noise is so few steps, rounding
# would lose or make a share of its light that matters.
_FAINT_SCENE, _FAINT_NOISE = 10, 2.5


def make_plans(calibration: Calibration | None, series: Series, options: Options) -> list[Plan]:
    """One plan for each channel, or three where R, G and B are filtered apart. No calibration means built-in."""
    dtype, white, reasons = series.dtype if options.dtype is None else np.dtype(options.dtype), None, {}
    if intensity.needs_white(series.dtype, dtype):
        white = options.full_scale or series.white or options.written_white or intensity.white_to_keep(series)
        reasons["output"] = f"{white:g} is written as white"
    common = {
        "dtype": dtype,
        "depth_gain": intensity.depth_gain(series.dtype, dtype, white),
        "strengths": options.strengths,
    }
    plans = [
        plan for channel in range(series.channels) for plan in _channel_plans(calibration, series, channel, options)
    ]
    return [replace(plan, reasons=plan.reasons | reasons, **common) for plan in plans]  # type: ignore[arg-type]


def _channel_plans(calibration: Calibration | None, series: Series, channel: int, options: Options) -> list[Plan]:
    sample = Sample.of(series, channel)
    if not sample.indices:
        return [Plan(channel, reasons={"model": "it is blank, so nothing was filtered"})]

    def planned(
        known: ChannelModel | None, component: str | None, calibration: Calibration | None = calibration
    ) -> Plan:
        return _Planner(calibration, known, series, channel, component, sample, options).plan()

    if not series.colour:
        return [planned(_calibrated(calibration, channel, series.channels), None)]
    grey, first = is_grey(sample.pixels), calibration.channels[0] if calibration else None
    # An RGB picture with an empty channel is a merge of separate channels, and those are never mixed.
    merged = any(is_constant(sample.pixels[..., c]) for c in range(3))
    if grey or (not merged and (calibration is None or (first and first.filter.noise.colour))):
        return [planned(_calibrated(calibration, channel, series.channels), GREY if grey else None)]
    plans = [planned(_calibrated(calibration, c, 3), name) for c, name in enumerate(COMPONENTS)]
    if merged or not all(plan.adapted for plan in plans):
        return plans
    # Nothing of the calibration fits, and the three channels together come out cleaner than apart.
    return [_fell_back(planned(None, None, None), "the noise is not the calibration's")]


def _calibrated(calibration: Calibration | None, channel: int, channels: int) -> ChannelModel | None:
    if calibration is None:
        return None
    if (count := len(calibration.channels)) not in (1, channels):
        raise DenoiseError(f"the model has a filter for each of {count} channels, but this image has {channels}")
    return calibration.channels[channel % count]


def _fell_back(plan: Plan, cause: str) -> Plan:
    return replace(
        plan, adapted=True, reasons={"fallback": f"{cause}, so it fell back to the built-in model"} | plan.reasons
    )


@dataclass
class _Planner:
    """Decides about one channel, or one component of it. Its `sample` is of whole pixels."""

    calibration: Calibration | None
    known: ChannelModel | None
    series: Series
    channel: int
    component: str | None
    sample: Sample
    options: Options

    def __post_init__(self) -> None:
        self._index = (
            None if self.component is None else 1 if self.component == GREY else COMPONENTS.index(self.component)
        )
        self.sample = self._own(self.sample)
        self._side = min(self.series.height, self.series.width)

    def _own(self, sample: Sample) -> Sample:
        return sample if self._index is None else sample.component(self._index)

    @cached_property
    def _padding(self) -> Padding:
        return Padding.of(self.sample.pixels)

    @cached_property
    def _measured(self) -> tuple[Measurement | None, Gains]:
        sample, known = self.sample, self.known.filter.noise if self.known else None
        if self._side < blind.SMALLEST:
            return None, Gains()
        if (
            self._padding.values or any(mask is not None for mask in sample.excluded) or self.series.dtype.kind == "f"
        ) and too_few(sample.picture(self._padding)[1]):
            sample = self._own(Sample.of(self.series, self.channel, dense=True))
        return measuring.measure(self.series, sample, self._index, self._padding, known)

    @cached_property
    def _values(self) -> curve.Doubles:
        """Pixel values that are typical of the scene."""
        windows = np.concatenate(self.sample.picture(self._padding)[0] or [np.zeros((1, 1))])
        means: curve.Doubles = np.nanmean(
            windows.reshape(-1, np.prod(windows.shape[1:]) * windows.shape[1]), axis=1, dtype=float
        )
        return means

    def plan(self) -> Plan:
        """The plan, less what concerns the output's type."""
        if is_constant(self.sample.pixels):
            return self._nothing("it is blank")
        if not any(self.options.strengths):
            return self._nothing("the strength is 0")
        if self.calibration is None:
            return self._builtin()
        if self.known and self.known.filter.noise.colour == (self.sample.pixels.ndim == 3):
            return self._calibrated(self.calibration, self.known)
        cause = (
            "the model is for colour images" if self.known else "this channel was empty or unusable in the calibration"
        )
        if not self.options.adapt:
            raise DenoiseError(f"{cause}, so it cannot filter this one as calibrated; allow it to adapt")
        return _fell_back(self._builtin(), cause)

    def _nothing(self, cause: str) -> Plan:
        return Plan(self.channel, self.component, reasons={"model": f"{cause}, so nothing was filtered"})

    def _builtin(self) -> Plan:
        measured, gains = self._measured
        if self.options.level:
            noise, gains, reason = (
                self._stated(measured.likeliest if measured else None),
                Gains(),
                "the noise level was stated",
            )
        elif self._side < blind.SMALLEST:
            return self._nothing(f"under {blind.SMALLEST} pixels a side it is too small to measure")
        elif measured is None or self._only_rounding(measured, gains):
            return self._nothing("no noise was found")
        else:
            noise, reason = measured.noise, words.measured(measured)
        effort = self.options.effort
        plan = Plan(
            self.channel, self.component, "builtin", reasons={"noise": reason}, filter=builtin.cascade(noise, effort)
        )
        stacked = self.options.neighbours and links.stack_axes(self.series)
        return self._completed(replace(plan, gains=gains), builtin.cascade(noise, effort, True) if stacked else None)

    def _only_rounding(self, measured: Measurement, gains: Gains) -> bool:
        even = gains.even and not (self._padding.sparse or measured.noise.impulses.share or measured.noise.impulses.hot)
        return even and blind.rms_level(measured.likeliest, measured.values) < _ROUNDING * measured.step

    def _stated(self, shape: NoiseModel | None) -> NoiseModel:
        """Noise of the stated level. It has the `shape` that was measured or calibrated, if that is anywhere near."""
        assert self.options.level
        if shape is None or not (
            self.calibration or 1 / 2 < self.options.level / blind.rms_level(shape, self._values) < 2
        ):
            channels, (low, high, _) = np.atleast_3d(self.sample.pixels).shape[2], value_range(self.sample.pixels)
            white = NoiseModel.of(
                low, high, np.zeros((channels, len(curve.KNOTS))), np.log(0.5) * np.outer([1, 2, 3], np.ones(channels))
            )
            shape = (
                white if shape is None else replace(white, impulses=shape.with_range(low, high, white.knots).impulses)
            )
        return shape.times(self.options.level / blind.rms_level(shape, self._values))

    def _calibrated(self, calibration: Calibration, known: ChannelModel) -> Plan:
        """The calibrated filter in the image's units, unless the noise is clearly not the calibration's."""
        noise, reasons = self._in_units(calibration, known)
        plan, book = (
            Plan(self.channel, self.component, "calibration", reasons=reasons),
            isinstance(known.filter, BookFilter),
        )
        if self.options.level:
            noise, plan = self._stated(noise), replace(plan, reasons=reasons | {"noise": "the noise level was stated"})
        elif self.options.adapt and self._side >= _SMALLEST_TO_ADAPT and not book:
            measured, gains = self._measured
            if measured is None or self._only_rounding(measured, gains):
                return replace(self._nothing("no noise was found"), adapted=True)
            match = matching.match(known, noise, measured)
            if match.noise is None:
                return _fell_back(self._builtin(), f"the noise {match.difference} the calibration's")
            noise, plan = match.noise, replace(plan, model="rescaled calibration" if match.rescaled else plan.model)
            if not gains.even:
                noise = replace(matching.blended(noise, measured, known.offset, 1), impulses=noise.impulses)
                plan = replace(plan, model="rescaled calibration", gains=gains)
            if match.difference:
                reason = f"the noise {match.difference} the calibration's, so the model adapted: "
                reason += words.measured(measured)
                plan = replace(plan, adapted=True, reasons=reasons | {"noise": reason})
        if noise.bias is not None:
            noise = clipping.within(noise, *value_range(self.sample.pixels[::3, ::3])[:2])
        plan = replace(plan, filter=replace(known.filter, noise=noise))
        return self._completed(plan, known.for_stacks and replace(known.for_stacks, noise=noise))

    def _in_units(self, calibration: Calibration, known: ChannelModel) -> tuple[NoiseModel, dict[str, str]]:
        stated, dtype = self.options.full_scale, self.series.dtype
        if stated is None and dtype == calibration.dtype:
            return known.filter.noise, {}
        stated, measured = stated or self.series.white, self._measured[0]
        whites = [stated] if stated else intensity.full_scales(dtype, value_range(self.sample.pixels)[1])
        factor = (
            matching.infer_factor(calibration, known, whites, measured)
            if measured
            else whites[0] / calibration.full_scale
        )
        noise = known.filter.noise.in_units(factor)
        if measured and factor != 1:
            noise = matching.with_impulses(noise, measured) if noise.impulses.share else noise
        white = factor * calibration.full_scale
        return noise, {} if stated else {"units": f"{dtype} values taken to have a full scale of {white:.6g}"}

    def _completed(self, plan: Plan, for_stacks: Cascade | None) -> Plan:
        """With the decisions that do not depend on where the filter came from."""
        assert plan.filter
        noise, series, defects = plan.filter.noise, self.series, self.calibration and self.calibration.defects
        values, reasons = (
            self._values,
            {"variation": words.gains(plan.gains), "impulses": words.impulses(noise.impulses)},
        )
        piloted = isinstance(plan.filter, Cascade) and plan.filter.pilot is not None
        level, found = blind.rms_level(noise, values), None
        if for_stacks and self.options.neighbours and links.stack_axes(series) and not noise.impulses.dense:
            found = links.find(series, self.channel, self._index, noise)
            reasons["neighbours"] = words.links(found, series)
        if self._padding.values:
            reasons["padding"] = (
                f"flat areas of {' and '.join(f'{v:g}' for v in self._padding.values)} are left as they are"
            )
        faint = np.sort(values)[-1 - len(values) // 30] - noise.low < _FAINT_SCENE and level < _FAINT_NOISE
        dithered = bool(
            faint and series.dtype.kind != "f" and not noise.colour and self.options.dtype in (None, series.dtype)
        )
        if dithered:
            reasons["rounding"] = (
                "the values are so small that they are dithered to keep their light; float32 would be smoother"
            )
        return replace(
            plan,
            level=level,
            reasons=plan.reasons | {topic: reason for topic, reason in reasons.items() if reason},
            for_stacks=for_stacks if found else None,
            links=found,
            padding=Padding(sparse=True) if isinstance(plan.filter, BookFilter) else self._padding,
            defects=defects if defects and (defects.height, defects.width) == (series.height, series.width) else None,
            counted=self._padding.sparse and piloted and self.sample.pixels.min() == noise.low and noise.bias is None,
            dithered=dithered,
        )
