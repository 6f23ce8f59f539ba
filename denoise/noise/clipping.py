"""Noise that is clipped at black or white moves the mean there. That can be undone, if the noise is Gaussian.

Shot noise piles up at zero too, but its mean is right, so it must get no correction.
"""

from dataclasses import replace
from functools import lru_cache
from math import erf

import numpy as np

from denoise.noise.impulses import SAME
from denoise.noise.model import NoiseModel
from denoise.pyramid import Floats

# For a true value so many levels inside the limit, the mean of the clipped values lies this much further in.
_DEPTHS = np.linspace(0, 3, 13)
_SHIFTS = np.array([np.exp(-d * d / 2) / (2 * np.pi) ** 0.5 - d * (1 - erf(d / 2**0.5)) / 2 for d in _DEPTHS])
_SHIFTS[-1] = 0
_TABLE_STEP, _MOST_ENTRIES = 0.005, 2**20  # of the largest bias, which makes it right to a few thousandths of a level
_LEAST_SHARE = 0.002  # of the pixels at a limit, for clipping to matter
_LARGEST_LEVEL = 1 / 6  # so that the two ends' corrections do not meet


def _end_level(noise: NoiseModel, end: int) -> float:
    """The level before clipping, which is that a little way inside."""
    level = noise.typical_level
    for _ in range(2):
        level = float(noise.level_at(np.array(abs(end - 2.5 * level))))
    return min(level, _LARGEST_LEVEL)


def _with_ends(noise: NoiseModel, ends: list[int]) -> NoiseModel:
    if not ends:
        return noise
    dark, bright = (_end_level(noise, end) * np.stack([_DEPTHS + _SHIFTS, _SHIFTS]) for end in (0, 1))
    parts = [np.column_stack([(0, 0), dark])] if 0 in ends else []
    parts += [(np.column_stack([(0, 0), bright]) * -1 + [[1], [0]])[:, ::-1]] if 1 in ends else []
    return replace(noise, bias=np.concatenate(parts, axis=1).astype(np.float32))


def _piled(noisy: Floats, end: int) -> bool:
    return bool(np.count_nonzero(np.abs(noisy - end) < SAME) > _LEAST_SHARE * noisy.size)


def from_pairs(noise: NoiseModel, clean: Floats, noisy: Floats) -> NoiseModel:
    """The noise with its bias, at those ends where the mean error is what clipping would make it."""
    ends = []
    for end, inward in ((0, 1), (1, -1)):
        level = _end_level(noise, end)
        near = np.abs(clean - end) < 2 * level
        expected = level * np.interp(np.abs(clean[near] - end) / level, _DEPTHS, _SHIFTS)
        energy, agreement = expected @ expected, inward * expected @ (noisy[near] - clean[near])
        if _piled(noisy, end) and energy > 16 * level**2 and agreement > 0.5 * energy:
            ends.append(end)
    return _with_ends(noise, ends)


def from_picture(noise: NoiseModel, noisy: Floats, scene: Floats, step: float) -> NoiseModel:
    """Likewise with no reference: where noise is white, piles up at a limit, and does not grow away from it."""
    if noise.impulses.dense or not noise.white:
        return noise
    ends = []
    for end in (0, 1):
        level = _end_level(noise, end)
        near, far = noise.level_at(np.abs(end - level * np.array([2, 5])))
        # At white, shot noise is nearly Gaussian. At black, it takes brighter parts to show that it is not shot noise.
        steady = end == 1 or (far < 1.15 * near and scene.max() > 4 * level)
        if steady and level > 3 * step and _piled(noisy, end):
            ends.append(end)
    return _with_ends(noise, ends)


def within(noise: NoiseModel, low: float, high: float) -> NoiseModel:
    """The noise of an image whose values reach from `low` to `high`. Where they pass a limit, it did not clip."""
    if noise.bias is None:
        return noise
    slack = 0.02 * noise.span
    clipped = np.where(noise.bias[0] < 0.5, low > noise.low - slack, high < noise.high + slack)
    return replace(noise, bias=np.stack([noise.bias[0], noise.bias[1] * clipped]))


def undo(planes: Floats, bias: Floats) -> Floats:
    """The bias of each of these mean brightnesses. A table is several times as fast as interpolation."""
    table, first, step = _table(bias.astype(np.float32).tobytes())
    entries = planes - np.float32(first - step / 2)
    entries *= np.float32(1 / step)
    return table.take(entries.astype(np.intp), mode="clip")


@lru_cache(4)
def _table(stored: bytes) -> tuple[Floats, float, float]:
    """With the mean of its first entry, and the step to the next."""
    means, shifts = np.frombuffer(stored, np.float32).astype(float).reshape(2, -1)
    step = max(_TABLE_STEP * np.abs(shifts).max(), np.ptp(means) / _MOST_ENTRIES, 1e-9)
    return (
        np.interp(np.arange(means[0], means.max() + 2 * step, step), means, shifts).astype(np.float32),
        means[0],
        step,
    )


def expected(clean: Floats, bias: Floats) -> Floats:
    """The mean that noisy pixels have, for these clean brightnesses."""
    known = bias[:, (np.abs(bias[0] - 0.5) < 0.5) | (bias[1] != 0)]
    means: Floats = clean + np.interp(clean, np.maximum.accumulate(known[0] - known[1]), known[1]).astype(np.float32)
    return means
