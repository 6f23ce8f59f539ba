"""Choose how one channel of a series is filtered, from a sample of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.intensity import depth_gain, full_scale, full_scales
from denoise.model import builtin, matching
from denoise.model.cascade import BookFilter, Filter
from denoise.model.device import Channel, Device
from denoise.model.treatment import Treatment
from denoise.noise.blind import SMALLEST
from denoise.noise.profile import KNOTS, Noise
from denoise.noise.sample import is_constant, is_grey
from denoise.parallel import single_threaded_blas
from denoise.series import Index, Series

_SAMPLED_PLANES = 5
_SMALLEST_TO_ADAPT = 64  # pixels a side; a smaller sample is too weak a reason to overrule a calibration


@dataclass(frozen=True)
class Request:
    """What the user asked of `apply`."""

    strength: float = 1.0
    adapt: bool = True
    dtype: np.dtype[Any] | None = None
    full_scale: float | None = None


@dataclass(frozen=True)
class _Choice:
    filter: Filter | None
    note: str = ""
    adapted: bool = False


def sampled_indices(series: Series, channel: int) -> list[Index]:
    """The planes of one channel that its noise is measured on."""
    indices = [index for index in series.indices() if series.channel(index) == channel]
    count = min(len(indices), _SAMPLED_PLANES)
    return [indices[(2 * k + 1) * len(indices) // (2 * count)] for k in range(count)]


def choose(
    device: Device | None, series: Series, channel: int, mosaics: Sequence[NDArray[Any]], request: Request
) -> Treatment:
    """The treatment of one channel, given mosaics of some of its planes. No device means the built-in model."""
    sample = np.concatenate([part for part in mosaics if not is_constant(part)] or mosaics)
    with single_threaded_blas():
        choices = _choices(device, series, channel, sample, request)

    defects = device.defects if device else None
    dtype = series.dtype if request.dtype is None else request.dtype
    white = 1.0 if dtype == series.dtype else request.full_scale or full_scale(sample)
    return Treatment(
        filters=tuple(_strengthened(choice.filter, request.strength) for choice in choices.values()),
        defects=defects if defects and (defects.height, defects.width) == (series.height, series.width) else None,
        amount=min(request.strength, 1.0),
        gain=depth_gain(series.dtype, dtype, white),
        dtype=dtype,
        note="; ".join(label + choice.note for label, choice in choices.items() if choice.note),
        adapted=any(choice.adapted for choice in choices.values()),
    )


def _choices(
    device: Device | None, series: Series, channel: int, sample: NDArray[Any], request: Request
) -> dict[str, _Choice]:
    """One choice for the plane, or one for each of R, G and B, under the labels that their notes get."""
    as_grey = series.colour and is_grey(sample)
    if not series.colour or as_grey or _takes_colour(device, sample):
        known = _calibrated(device, channel, series.channels)
        label = f"channel {channel + 1}: " if series.channels > 1 else ""
        return {label: _choose(device, known, sample[..., 0] if as_grey else sample, series, request)}
    parts = [_choose(device, _calibrated(device, c, 3), sample[..., c], series, request) for c in range(3)]
    if not all(part.adapted for part in parts):
        return dict(zip(("R: ", "G: ", "B: "), parts, strict=True))
    # Nothing of the calibration is used, and the three channels together come out cleaner than apart.
    whole = _measured(sample, min(series.height, series.width))
    return {"": _Choice(whole.filter, f"the noise is not the calibration's, so the model adapted: {whole.note}", True)}


def _takes_colour(device: Device | None, sample: NDArray[Any]) -> bool:
    """An RGB picture with an empty channel is a merge of separate channels, and those are never mixed."""
    known = device.channels[0] if device else None
    if device and not (known and known.filter.colour):
        return False
    return not any(is_constant(sample[..., c]) for c in range(3))


def _calibrated(device: Device | None, channel: int, channels: int) -> Channel | None:
    if device is None:
        return None
    if len(device.channels) not in (1, channels):
        raise DenoiseError(
            f"the model has a filter for each of {len(device.channels)} channels, but this image has {channels}"
        )
    return device.channels[channel % len(device.channels)]


def _choose(
    device: Device | None, known: Channel | None, sample: NDArray[Any], series: Series, request: Request
) -> _Choice:
    if is_constant(sample):
        return _Choice(None)
    size = min(series.height, series.width)
    if device is None:
        return _measured(sample, size)
    if known is None or known.filter.colour != (sample.ndim == 3):
        reason = "the model is for colour images" if known else "this channel was empty in the calibration"
        if not request.adapt:
            raise DenoiseError(f"{reason}, so it cannot filter this one as calibrated; allow it to adapt")
        choice = _measured(sample, size)
        return _Choice(choice.filter, f"{reason}, so it adapted: {choice.note}", adapted=True)
    return _matched(device, known, sample, size, request)


def _measured(sample: NDArray[Any], size: int) -> _Choice:
    if size < SMALLEST:
        return _Choice(None, f"under {SMALLEST} pixels a side, too small to measure; left as it is")
    noise = builtin.measure(sample)
    return _Choice(builtin.cascade_for(noise), describe(noise, matching.scene_values(sample)))


def _matched(device: Device, known: Channel, sample: NDArray[Any], size: int, request: Request) -> _Choice:
    """The calibrated filter in the image's units, unless the noise is clearly not the calibration's."""
    adapt = request.adapt and size >= _SMALLEST_TO_ADAPT and not isinstance(known.filter, BookFilter)
    other_units = request.full_scale is not None or sample.dtype != device.dtype
    measured = builtin.measure(sample) if size >= SMALLEST and (adapt or other_units) else None
    values = matching.scene_values(sample)

    factor, note = 1.0, ""
    if other_units:
        factor = (request.full_scale or full_scale(sample)) / device.full_scale
    if other_units and measured:
        whites = [request.full_scale] if request.full_scale else full_scales(sample.dtype, measured.high)
        factor = matching.infer_factor(device, known, whites, measured, values)
    if other_units and not request.full_scale:
        note = f"{sample.dtype} values taken to have a full scale of {factor * device.full_scale:.6g}"
    expected = known.filter.noise.rescaled(factor)
    if measured and adapt and (differs := matching.difference(measured, known, expected, values)):
        note = f"the noise {differs} the calibration's, so the model adapted: {describe(measured, values)}"
        return _Choice(builtin.cascade_for(measured), note, adapted=True)
    if measured and factor != 1:
        expected = matching.with_impulse_values(expected, measured)
    return _Choice(replace(known.filter, noise=expected), note)


def _strengthened(chosen: Filter | None, strength: float) -> Filter | None:
    """Beyond 1, the filter is told that the noise is stronger than it is."""
    if chosen is None or strength <= 1:
        return chosen if strength else None
    return replace(chosen, noise=replace(chosen.noise, levels=chosen.noise.levels * np.float32(strength)))


def describe(noise: Noise, values: NDArray[np.float64]) -> str:
    """Measured noise in a few words, in the image's units."""
    dark, middle, bright = (np.quantile(values, [0, 0.5, 1]) - noise.low) / noise.span
    levels = noise.span * np.interp([dark, bright], KNOTS, noise.pixel_levels)
    words = [f"measured noise level {levels[0]:.3g} in the shadows and {levels[1]:.3g} in the highlights"]
    if noise.colour:
        luma, *chroma = (noise.span * np.interp(middle, KNOTS, curve) for curve in noise.levels[0])
        words.append(f"luma {luma:.3g}, chroma {chroma[0]:.3g} and {chroma[1]:.3g}")
    words.append("uncorrelated" if noise.graininess < 0.58 else f"correlated (grain {noise.graininess:.2f})")
    if noise.impulses.share:
        words.append(f"{noise.impulses.share:.1%} impulses")
    return ", ".join(words)
