"""Measure noise from clean and noisy pictures of the same scenes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from denoise.noise import clipping, impulses, known, peaks, survey
from denoise.noise.curve import Doubles
from denoise.noise.model import Impulses, NoiseModel
from denoise.noise.ranks import off_median
from denoise.pyramid import Floats, to_opponent

_SURVEYED = 32  # crops


def measure(
    clean: Sequence[Floats], noisy: Sequence[Floats], low: float, high: float, reference_noise: float = 0
) -> NoiseModel:
    """The noise in (C, H, W) brightness planes, whose 0 and 1 stand for the values `low` and `high`.

    `reference_noise` is the variance of the clean side's own noise, as a share of the noisy side's.
    """
    some = [_stacked(side[:: 1 + len(side) // _SURVEYED]) for side in (clean, noisy)]
    noise = replace(known.measure(clean, noisy, low, high, reference_noise), impulses=survey.survey(some[1], some[0]))
    if not noise.impulses.share:
        noise = replace(noise, impulses=Impulses(hot=_least_fault(clean, noisy, noise)))
    # Finding impulses needs a level, and the level is that of the image without them: go round again.
    for _ in range(3 if noise.impulses.random else int(noise.impulses != Impulses())):
        noise = levels(clean, noisy, noise, reference_noise)
    if reference_noise:  # frames of a burst are all clipped alike, so they cannot show what clipping did
        return noise
    return noise if noise.impulses.share else clipping.from_pairs(noise, *some)


def levels(clean: Sequence[Floats], noisy: Sequence[Floats], noise: NoiseModel, reference_noise: float) -> NoiseModel:
    """The noise that is left in these pairs once the impulses of a noise model are filled in."""
    filled = [planes.copy() for planes in noisy]
    for planes in filled:
        impulses.remove(planes, noise)
    return replace(known.measure(clean, filled, noise.low, noise.high, reference_noise), impulses=noise.impulses)


def correlation(clean: Sequence[Floats], noisy: Sequence[Floats], lags: int = 6) -> Doubles:
    """The luma noise's correlation 1 to `lags` pixels apart: along rows, columns and the two diagonals."""
    products = np.zeros((4, lags + 1))
    for a, b in zip(clean, noisy, strict=True):
        error = to_opponent(b - a)[0]
        width, error = error.shape[1], (error - error.mean()).ravel()
        for direction, step in enumerate((1, width, width + 1, width - 1)):
            products[direction] += [error[lag * step :] @ error[: -lag * step or None] for lag in range(lags + 1)]
    return products[:, 1:] / np.maximum(products[:, :1], 1e-30)


def _stacked(side: Sequence[Floats]) -> Floats:
    """The crops' middle channels, one below the other."""
    width = min(planes.shape[2] for planes in side)
    return np.concatenate([planes[len(planes) // 2, :, :width] for planes in side])


def _least_fault(clean: Sequence[Floats], noisy: Sequence[Floats], noise: NoiseModel) -> float:
    """`Impulses.hot`. A peak is a fault if the reference lacks it."""
    found = []
    for references, planes in zip(clean, noisy, strict=True):
        for reference, plane in zip(references, planes, strict=True):
            own = peaks.find(plane, noise)
            lacking = off_median(reference, own.places) < off_median(plane, own.places) / 4
            found.append(replace(own, bare=own.bare & lacking, drawn=own.drawn & ~lacking))
    return peaks.least_fault(found, sum(planes.size for planes in noisy))
