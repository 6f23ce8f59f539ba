"""The noise model of errors that are known: noisy planes less their reference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from denoise.noise import curve
from denoise.noise.curve import Doubles
from denoise.noise.model import LEAST_LEVEL, NoiseModel
from denoise.pyramid import SCALES, Floats, local_means, pyramid, shrink, to_opponent

_LEAST_BLOCKS = 8  # of 2×2 pixels, for a brightness to have a reading


def measure(
    clean: Sequence[Floats], noisy: Sequence[Floats], low: float = 0, high: float = 1, reference_noise: float = 0
) -> NoiseModel:
    """The levels, grain and direction of the noise in (C, H, W) brightnesses, whose 0 and 1 are `low` and `high`.

    `reference_noise` is the variance of the clean side's own noise, as a share of the noisy side's.
    """
    scenes, errors = _scenes_and_errors(clean, noisy, reference_noise)
    curves = _curves(scenes, errors, reference_noise)
    energies, steps = np.zeros((SCALES, len(curves))), np.zeros((SCALES, 2))
    for error in errors:
        for scale, planes in enumerate(pyramid(error)):
            energies[scale] += np.square(planes).mean(axis=(1, 2)) * error[0].size
            steps[scale] += [np.square(np.diff(planes[0], axis=axis)).sum() for axis in (1, 0)]
    energies, steps = np.log(energies + LEAST_LEVEL**2) / 2, np.log(steps + LEAST_LEVEL**2) / 2
    fine, coarse = (steps[::2, 0] - steps[::2, 1]).tolist()
    return replace(NoiseModel.of(low, high, curves, energies[1:] - energies[0]), direction=(fine, coarse))


def with_own_curves(
    noise: NoiseModel, clean: Sequence[Floats], noisy: Sequence[Floats], reference_noise: float
) -> NoiseModel:
    """What `measure` gave, with a curve measured at each scale. Read noise and shot noise differ in their grain."""
    sides, levels = _scenes_and_errors(clean, noisy, reference_noise), noise.levels.copy()
    for scale in range(1, SCALES):
        sides = [shrink(scene) for scene in sides[0]], [shrink(error) for error in sides[1]]
        levels[scale] = np.exp(_curves(*sides, reference_noise)).clip(LEAST_LEVEL)
    return replace(noise, levels=levels)


def _scenes_and_errors(
    clean: Sequence[Floats], noisy: Sequence[Floats], reference_noise: float
) -> tuple[list[Floats], list[Floats]]:
    """Brightnesses at half size, and opponent errors."""
    share = np.float32(reference_noise / (1 + reference_noise))  # this mean is independent of the difference
    scenes = [shrink((a + share * (b - a) if share else a).mean(axis=0)) for a, b in zip(clean, noisy, strict=True)]
    errors = [to_opponent(b - a) for a, b in zip(clean, noisy, strict=True)]
    # Light that differs between a pair, and the bias of clipping, are no part of the level.
    return scenes, [error - local_means(error) for error in errors]


def _curves(scenes: Sequence[Floats], errors: Sequence[Floats], reference_noise: float) -> Doubles:
    brightness = np.concatenate([scene.ravel() for scene in scenes])
    squares = np.concatenate([shrink(error * error).reshape(len(error), -1) for error in errors], axis=1)
    knots = curve.nearest_knot(brightness)
    logs: Doubles = np.stack([_curve(knots, brightness, channel) for channel in squares])
    return logs - float(np.log1p(reference_noise)) / 2


def _curve(knots: np.ndarray, brightness: Floats, squares: Floats) -> Doubles:
    counts = np.bincount(knots)
    means, variances, fourths = (np.bincount(knots, v) / counts.clip(1) for v in (brightness, squares, squares**2))
    # Where nothing varies, as in a black surround, the errors say nothing of the noise.
    read = (counts >= min(_LEAST_BLOCKS, int(counts.max()))) & (variances > LEAST_LEVEL**2)
    if not read.any():
        return np.full(len(curve.KNOTS), np.log(LEAST_LEVEL))
    # A variance's own error follows from the fourth moment. Neighbouring blocks are not independent, hence the 2.
    precisions = 2 * counts[read] / np.maximum(fourths[read] / variances[read] ** 2 - 1, 0.5)
    return curve.fit(means[read], np.log(variances[read]) / 2, precisions)
