"""Weigh a calibration's noise against what was measured in an image."""

from dataclasses import dataclass, field, replace

import numpy as np

from denoise.intensity import full_scales
from denoise.model.gains import Gains
from denoise.modelfile.contents import Calibration, ChannelModel, Readings
from denoise.noise import survey
from denoise.noise.blind import Measurement
from denoise.noise.curve import Doubles
from denoise.noise.model import NoiseModel

# In log level, beyond both the calibration's own readings and the measurement's doubt. Over this range, the
# measurement goes from counting for nothing to deciding; a level wrong by that much costs about 0.2 dB.
_SLIGHT, _CLEAR = 0.05, 0.15
_OTHER_GRAIN = 0.17  # white noise keeps half its level when halved, and a camera's three quarters: 0.4 apart
_MISSED = np.log(0.4)  # a reading this far below a calibration has not seen its noise at all
_CORRELATED = 0.6
_ROOM = 0.7  # of the calibrated level; a window's own ceiling scatters, and the level varies between scenes
_DOUBTFUL = 0.3
_ALIKE = 0.08  # the scatter of two good readings of the same noise
_UNLIKE_ALL = 0.05  # the weight of noise that no calibration scene had, beside 1 for a scene that reads the same
_BRIGHTER = 0.2  # of the calibration's range; a scene that lies further beyond it gets a new range


@dataclass(frozen=True)
class Match:
    """The noise to use, or None if it is of another kind. `difference` says how it differs, if it clearly does."""

    noise: NoiseModel | None
    difference: str = ""
    rescaled: bool = False
    gains: Gains = field(default_factory=Gains)


def mismatch(measured: Measurement, expected: NoiseModel) -> Doubles:
    """log(measured level / expected level) where the image's tones are, at full size and at half."""
    values = np.sort(measured.values)
    known = values[(values >= expected.low) & (values <= expected.high)]
    values = known if len(known) else values
    values = values[(np.linspace(0.1, 0.9, 9) * len(values)).astype(int)]
    found, wanted = (np.linalg.norm(noise.levels_at(values)[:2], axis=1) for noise in (measured.likeliest, expected))
    ratios: Doubles = np.log((found**2).mean(axis=1) / (wanted**2).mean(axis=1)) / 2
    return ratios


def may_be_hidden(expected: NoiseModel, measured: Measurement) -> bool:
    """Whether little noise was read, yet even the plainest parts have enough detail to be the calibration's noise.

    The estimator takes a camera's noise in a picture full of texture for texture, so that is no evidence.
    """
    correlated = expected.grain[0, 0] > _CORRELATED  # white noise always shows in the finest detail
    return bool(correlated and mismatch(measured, expected)[0] < _MISSED and _room(expected, measured, 0.2) > _ROOM)


def _room(expected: NoiseModel, measured: Measurement, share: float) -> float:
    """How many times the expected noise the plainest `share` of the windows could hold."""
    ratios = np.sort(measured.plainest / expected.levels_at(measured.values)[0, 0])
    return float(ratios[int(share * len(ratios))])


def match(readings: Readings, expected: NoiseModel, measured: Measurement, gains: Gains) -> Match:
    """A calibration holds unless there is clear evidence against it. Another level only rescales it."""
    found, known = measured.noise.impulses, expected.impulses
    if found.dense != known.dense and not 1 / 2 < (found.share + 1e-9) / (known.share + 1e-9) < 2:
        return Match(None, "has more impulses than" if found.dense else "has far fewer impulses than")
    if may_be_hidden(expected, measured):
        return Match(expected)
    ratio = mismatch(measured, expected)
    beyond = ratio - np.clip(ratio, *readings.familiar)
    doubt = measured.doubts[int(beyond[0] < 0)]
    coarser = ratio[1] - ratio[0] - np.clip(ratio[1] - ratio[0], *np.sort([0, *(readings.familiar @ [-1, 1])])[::2])
    if abs(coarser) > _OTHER_GRAIN + max(measured.doubts) / 2:
        return Match(None, "is coarser than" if coarser > 0 else "is finer than")

    evidence = float(np.clip((abs(beyond[0]) - doubt - _SLIGHT) / (_CLEAR - _SLIGHT), 0, 1))
    weight = max(evidence, trusted(readings.trust, measured))
    # A map of the level needs a sure reading with parts plainly quieter than the calibration, or clearly more noise.
    quieter = _room(expected, measured, 0.1) <= _ROOM and measured.doubts[0] < _DOUBTFUL
    if gains.across is not None and not quieter and (evidence < 1 or ratio[0] < 0):
        gains = Gains()
    expected = like_its_scenes(expected, measured, readings)
    noise = blended(expected, measured, readings.offset, weight if gains.even else 1)
    rescaled = noise is not expected
    if noise.bias is None and measured.noise.bias is not None:  # the calibration could not show clipping
        noise = replace(noise, bias=measured.noise.with_range(noise.low, noise.high, noise.knots[:2]).bias)
    difference = f"is {np.exp(abs(ratio[0])):.1f} times {'stronger' if ratio[0] > 0 else 'weaker'} than"
    return Match(with_impulses(noise, measured), difference if evidence == 1 else "", rescaled, gains)


def trusted(trust: float, measured: Measurement) -> float:
    """How much of a difference to believe, for a device whose level is known to vary. Doubt lowers it."""
    return trust / (1 + (max(measured.doubts) / _DOUBTFUL) ** 4)


def blended(expected: NoiseModel, measured: Measurement, offset: np.ndarray, weight: float) -> NoiseModel:
    """The calibrated curves, moved by `weight` towards the measured ones; wholly, at tones that it never saw."""
    darkest, brightest = measured.values.min(), measured.values.max()
    slack = _BRIGHTER * expected.span
    low = measured.noise.low if darkest < expected.low - slack else expected.low
    high = measured.noise.high if brightest > expected.high + slack else expected.high
    if not weight and (low, high) == (expected.low, expected.high):
        return expected
    noise = expected.with_range(low, high, expected.knots)
    values = own_tones(noise, measured)
    logs = np.log(measured.noise.levels_at(values) / expected.levels_at(values)) - offset[..., None]
    unseen = np.maximum(expected.low - values, values - expected.high) / slack
    grain = weight * (logs - logs[0]).mean(axis=2, keepdims=True)
    return noise.times(np.exp(np.clip(unseen, weight, 1) * logs[0] + grain))


def own_tones(noise: NoiseModel, measured: Measurement) -> Doubles:
    """The pixel values of the knots, held within an image's tones. Beyond those, its curves are guesses."""
    brightest = (measured.values.max() + measured.noise.high) / 2
    tones: Doubles = np.clip(noise.low + noise.span * noise.knots, measured.values.min(), brightest)
    return tones


def like_its_scenes(expected: NoiseModel, measured: Measurement, readings: Readings) -> NoiseModel:
    """The calibration's noise, moved towards the true noise of those of its scenes that read alike.

    One device's noise has another grain in each dye's channel, or at each ISO, and grain is hard to read blind.
    """
    if not len(readings.seen):
        return expected
    seen = (log_levels(measured.noise, measured) - log_levels(expected, measured))[:, 0]
    likeness = np.exp(-np.mean((readings.seen - seen) ** 2, axis=1) / (2 * _ALIKE**2))
    return expected.times(np.exp(np.tensordot(likeness, readings.departures, 1) / (likeness.sum() + _UNLIKE_ALL)))


def log_levels(noise: NoiseModel, where: Measurement) -> Doubles:
    """The log of the root mean square levels, (scales, channels), at a measurement's tones."""
    logs: Doubles = np.log(np.mean(noise.levels_at(where.values) ** 2, axis=2)) / 2
    return logs


def with_impulses(noise: NoiseModel, measured: Measurement) -> NoiseModel:
    """Sparse impulses are filled in before any stage, so a calibration can take on an image's own."""
    found, known = measured.noise.with_range(noise.low, noise.high, noise.knots[:2]).impulses, noise.impulses
    if known.dense:
        impulses = survey.with_values_of(known, found)
    elif found.share > 2 * known.share and not found.dense:
        impulses = found
    else:
        impulses = replace(survey.with_values_of(known, found), hot=known.hot or (0 if known.lone else found.hot))
    return noise if impulses == known else replace(noise, impulses=impulses)


def infer_factor(calibration: Calibration, channel: ChannelModel, whites: list[float], measured: Measurement) -> float:
    """How many of the image's units make one of the calibration's, given what its full scale may be.

    On either side, the range alone cannot tell dim 16-bit images from bright 12-bit ones, but the noise can.
    """
    own_whites = full_scales(np.dtype(calibration.dtype), calibration.full_scale)
    factors = [white / own for own in own_whites for white in whites]
    usual = channel.readings.familiar[:, 0].mean()
    errors = [abs(mismatch(measured, channel.filter.noise.in_units(f))[0] - usual) for f in factors]
    if min(errors) > np.ptp(channel.readings.familiar[:, 0]) / 2 + np.log(1.4):
        return factors[0]
    return next(factor for factor, error in zip(factors, errors, strict=True) if error < min(errors) + 0.1)
