"""Make the plans for a series: sample it, measure its noise, and decide."""

from dataclasses import replace

import numpy as np

from denoise import intensity
from denoise.errors import DenoiseError
from denoise.model import deciding
from denoise.model.evidence import Evidence
from denoise.model.options import Options
from denoise.model.plan import COMPONENTS, GREY, Plan
from denoise.model.sampling import Sample
from denoise.modelfile.contents import Calibration, ChannelModel
from denoise.noise.sample import is_constant, is_grey
from denoise.series import Series


def make_plans(calibration: Calibration | None, series: Series, options: Options) -> list[Plan]:
    """One plan for each channel, or three where R, G and B are filtered apart. No calibration means built-in."""
    dtype, white, reasons = series.dtype if options.dtype is None else np.dtype(options.dtype), None, {}
    if intensity.needs_white(series.dtype, dtype):
        white = options.full_scale or series.white or options.written_white or intensity.white_to_keep(series)
        reasons["output"] = f"{white:g} is written as white"
    gain = intensity.depth_gain(series.dtype, dtype, white)
    return [
        replace(plan, reasons=plan.reasons | reasons, dtype=dtype, depth_gain=gain, strengths=options.strengths)
        for channel in range(series.channels)
        for plan in _channel_plans(calibration, series, channel, options)
    ]


def _channel_plans(calibration: Calibration | None, series: Series, channel: int, options: Options) -> list[Plan]:
    """Decide which of a pixel's values are filtered together."""
    sample = Sample.of(series, channel)
    if not sample.indices:
        return [Plan(channel, reasons={"model": "it is blank, so nothing was filtered"})]

    def planned(known: ChannelModel | None, component: str | None) -> Plan:
        evidence = Evidence(series, channel, component, sample, known.filter.noise if known else None)
        return deciding.decide(evidence, calibration, known, options)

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
    together = deciding.decide(Evidence(series, channel, None, sample, None), None, None, options)
    return [deciding.fell_back(together, "the noise is not the calibration's")]


def _calibrated(calibration: Calibration | None, channel: int, channels: int) -> ChannelModel | None:
    if calibration is None:
        return None
    if (count := len(calibration.channels)) not in (1, channels):
        raise DenoiseError(f"the model has a filter for each of {count} channels, but this image has {channels}")
    return calibration.channels[channel % count]
