"""Whether an image has the noise that a model was calibrated on, and in which units."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.compiled import Floats
from denoise.intensity import full_scales
from denoise.model.device import Channel, Device
from denoise.noise.profile import KNOTS, Noise

_TOLERANCE = np.log(1.4)


def scene_values(sample: NDArray[Any]) -> NDArray[np.float64]:
    """A few pixel values that are typical of a mosaic's scene, whatever its noise."""
    height, width = sample.shape[0] // 8, sample.shape[1] // 8
    if not height * width:
        return np.zeros(1)
    means = sample[: 8 * height : 2, : 8 * width].reshape(height, 4, width, -1).mean(axis=(1, 3), dtype=float)
    means = np.sort(means[np.isfinite(means)])
    return means[(np.linspace(0.1, 0.9, 9) * len(means)).astype(int)] if len(means) else np.zeros(1)


def mismatch(measured: Noise, expected: Noise, values: NDArray[np.float64]) -> Floats:
    """log(measured level / expected level) at those pixel values, at full size and at half."""
    known = values[(values >= expected.low) & (values <= expected.high)]
    values = known if len(known) else values
    logs = []
    for noise in (measured, expected):
        curves = noise.span * np.sqrt(np.square(noise.levels[:2], dtype=float).sum(axis=1))
        logs.append(np.log([np.interp((values - noise.low) / noise.span, KNOTS, curve) for curve in curves]))
    ratio: Floats = np.median(logs[0] - logs[1], axis=1).astype(np.float32)
    return ratio


def difference(measured: Noise, channel: Channel, expected: Noise, values: NDArray[np.float64]) -> str | None:
    """In words, how the noise differs from the calibration's, or None if it does not clearly differ."""
    found, known = measured.impulses.share, expected.impulses.share
    if found > 2 * known + 0.004:
        return "has more impulses than"
    if expected.impulses.dense and found < known / 3:
        return "has far fewer impulses than"
    ratio = mismatch(measured, expected, values)
    beyond = ratio - np.clip(ratio, *channel.familiar)
    if np.abs(beyond).max() <= _TOLERANCE:
        return None
    if abs(beyond[0]) <= _TOLERANCE:
        return "is coarser than" if beyond[1] > 0 else "is finer than"
    return f"is {np.exp(abs(ratio[0])):.1f} times {'stronger' if ratio[0] > 0 else 'weaker'} than"


def infer_factor(
    device: Device, channel: Channel, whites: list[float], measured: Noise, values: NDArray[np.float64]
) -> float:
    """How many of the image's units make one of the calibration's, given what its full scale may be.

    On either side, the range alone cannot tell dim 16-bit images from bright 12-bit ones, but the noise can.
    """
    factors = [white / own for own in full_scales(np.dtype(device.dtype), device.full_scale) for white in whites]
    usual = channel.familiar[:, 0].mean()
    errors = [abs(mismatch(measured, channel.filter.noise.rescaled(f), values)[0] - usual) for f in factors]
    if min(errors) > np.ptp(channel.familiar[:, 0]) / 2 + _TOLERANCE:
        return factors[0]
    return next(factor for factor, error in zip(factors, errors, strict=True) if error < min(errors) + 0.1)


def with_impulse_values(expected: Noise, measured: Noise) -> Noise:
    """Take the values of salt and pepper from the image: 8 bits become 16 by 256 as often as by 257."""
    found = measured.impulses
    if not found.salt + found.pepper:
        return expected
    pepper, salt = (
        (measured.low + value * measured.span - expected.low) / expected.span
        for value in (found.pepper_value, found.salt_value)
    )
    return replace(expected, impulses=replace(expected.impulses, pepper_value=pepper, salt_value=salt))
