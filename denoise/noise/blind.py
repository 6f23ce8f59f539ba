"""Measure the noise of a picture that has no reference, and say how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import to_brightness
from denoise.noise import clipping, curve, estimator, impulses, peaks, statistics, survey
from denoise.noise.curve import Doubles
from denoise.noise.inpainting import inpaint
from denoise.noise.model import Impulses, NoiseModel
from denoise.noise.sample import WINDOW, as_windows, value_range
from denoise.pyramid import Floats, to_opponent

SMALLEST = 16  # pixels a side, below which nothing can be measured
SURE = 0.15  # a doubt below this, in log level, is no more than the scatter of a good reading
_FEWEST_TO_READ_ALONE = 24  # windows of a plane; fewer are read together with those of the other planes
_BUSY = 4  # levels of detail, from which the pilot harms made-up fringes, halftones and mosaics
_INVISIBLE = 0.002  # a level in brightness; with less noise than this, a lone dot was meant


@dataclass(frozen=True)
class Measurement:
    """What was measured on some windows. Doubts and departures are in log level."""

    noise: NoiseModel  # to remove; where the level is in doubt, this has less than the likeliest
    likeliest: NoiseModel
    doubts: tuple[float, float]  # how much lower than the likeliest the level could be, and how much higher
    values: Doubles  # each window's mean pixel value
    departures: Doubles  # of each window's own level from `noise`
    plainest: Doubles  # each window's luma level, in pixel values, if its plainer parts held nothing but noise
    step: float  # between pixel values


def measure(
    windows: Sequence[NDArray[Any]],
    sparse: bool = False,
    known: NoiseModel | None = None,
    baseline: Doubles | None = None,
) -> Measurement | None:
    """The noise in the windows of some planes, or None in a drawing.

    Each plane's windows lie one below the other, and are NaN where there is no picture. `sparse` says that most
    pixels caught no photon. A calibration's `known` noise vouches for its impulses. `baseline` is a departure of each
    window that is accounted for elsewhere.
    """
    pixels = np.concatenate(windows)
    low, high, step = value_range(pixels[::3, ::3])
    planes = to_brightness(pixels, low, high)
    for plane in planes if pixels.dtype.kind == "f" else ():
        inpaint(plane, np.isnan(plane))
    middle = planes[len(planes) // 2]
    if not sparse and step == high - low and not np.any((pixels != low) & (pixels != high) & (pixels == pixels)):
        return None  # a dither or a mask
    found = Impulses() if sparse else _impulses(middle, low, high, known)
    if not (sparse or found.share) and _is_drawing(middle):
        return None

    counts = [len(part) // WINDOW for part in windows]
    groups = counts if min(counts) >= _FEWEST_TO_READ_ALONE else [sum(counts)]
    blank = NoiseModel.of(low, high, np.zeros((len(planes), len(curve.KNOTS))), np.zeros((3, len(planes))))
    noise = replace(blank.times(0.05), impulses=found)
    # The levels are those of the filled picture, but it takes a level to find impulses of any value.
    for _ in range(3 if found.random else 1):
        filled = planes.copy() if found.share else planes
        impulses.remove(filled, noise)
        result = _read(filled, groups, noise, step, baseline)
        noise = result.noise
    if not (sparse or found.share) and noise.typical_level > _INVISIBLE:
        tall = peaks.find(middle, result.likeliest)
        noise = replace(noise, impulses=Impulses(hot=peaks.least_fault([tall], middle.size)))
    if sparse:  # lone photons are no detail, however doubtful their level
        noise = result.likeliest
    else:
        noise = clipping.from_picture(
            noise, middle, ((result.values - low) / noise.span).astype(np.float32), step / noise.span
        )
    return replace(result, noise=noise)


def _impulses(plane: Floats, low: float, high: float, known: NoiseModel | None) -> Impulses:
    found = survey.survey(plane)
    if known is None or found.share or not known.impulses.dense:
        return found
    expected = known.with_range(low, high, known.knots).impulses
    return expected if survey.confirmed(plane, expected) else found


def _read(planes: Floats, groups: list[int], noise: NoiseModel, step: float, baseline: Doubles | None) -> Measurement:
    """Fit curves to the estimator's readings of each group of windows, weighted by how sure each is."""
    windows = as_windows(to_opponent(planes))
    parts = np.split(windows, np.cumsum(groups)[:-1], axis=1)
    described = [statistics.describe(part, step / noise.span, noise.impulses.dense) for part in parts]
    readings = [estimator.read(each, len(planes)) for each in described]
    brightness = np.concatenate([each.brightness for each in described]).astype(float)
    levels, doubts, grain = (
        np.concatenate([getattr(r, name) for r in readings], axis=1) for name in ("levels", "doubts", "grain")
    )
    weights = (doubts.sum(axis=2) / 2.35 + 0.02).astype(float) ** -2  # the bounds lie 2.35 deviations apart
    shares = weights / weights.sum(axis=1, keepdims=True)
    direction = shares[0] @ np.concatenate([each.direction for each in readings])
    log_grain = np.cumsum(np.einsum("cn,cns->sc", shares, grain).clip(np.log(0.3), 0), axis=0)

    caution = (doubts[..., :1] - SURE).clip(0)
    even = levels - (0 if baseline is None else baseline[:, None])
    curves = np.array(
        [curve.fit(brightness.ravel(), own.ravel(), np.repeat(w, 2)) for own, w in zip(even, weights, strict=True)]
    )
    lower, higher = np.einsum("cn,cnk->kc", shares, doubts)
    careful = curves + (_leeway(lower, log_grain[0]) - np.einsum("cn,cn->c", shares, caution[..., 0]))[:, None]
    models = (NoiseModel.of(noise.low, noise.high, own, log_grain) for own in (careful, curves))
    careful_noise, likeliest = (
        replace(m, direction=tuple(direction.tolist()), impulses=noise.impulses) for m in models
    )
    departures = (levels[0] - caution[0] - curve.at(curves[0], brightness)).mean(axis=1) + shares[0] @ caution[0, :, 0]
    values = noise.low + noise.span * windows[0].mean(axis=(1, 2), dtype=float)
    plainest = noise.span * np.exp(np.concatenate([each.plainest for each in described]), dtype=float)
    return Measurement(
        careful_noise, likeliest, (float(lower[0]), float(higher[0])), values, departures, plainest, step
    )


def _leeway(lower: Doubles, log_grain: Doubles) -> Doubles:
    """How much more than the likeliest level to remove, where the noise is surely there.

    Correlated noise that the pilot does not expect stays as blotches, which costs several times as much as
    expecting too much. So for such noise it is told more, by the scatter of a good reading.
    """
    correlated = np.clip((np.exp(log_grain) - 0.55) / 0.2, 0, 1)
    leeway: Doubles = correlated * np.clip(2 - lower / SURE, 0, 1) * SURE
    return leeway


def amid_detail(measured: Measurement) -> Measurement:
    """With up to half as much to remove, where even the plainest parts are full of detail far above the noise.

    There the level is read too high, and the pilot's own errors outweigh the little that it can gain.
    """
    plainest = np.sort(measured.plainest)[len(measured.plainest) // 10]
    share = _BUSY * rms_level(measured.noise, measured.values) / plainest
    if share >= 1:
        return measured
    # Undoing the bias of clipping stretches the values near the limits, and with them the noise that is left.
    return replace(measured, noise=replace(measured.noise.times(max(float(share), 0.5)), bias=None))


def _is_drawing(plane: Floats) -> bool:
    """Whether pixels mostly equal their neighbours exactly, off the background too."""
    inner = plane[:-1, :-1]
    across = inner == plane[:-1, 1:]
    if np.count_nonzero(across) < 0.6 * across.size:
        return False
    ink = inner != np.median(inner[::4])
    return bool(np.count_nonzero(ink & (across | (inner == plane[1:, :-1]))) >= 0.5 * np.count_nonzero(ink))


def rms_level(noise: NoiseModel, values: Doubles, channel: int | None = None) -> float:
    """The root mean square level, in pixel values, of a picture whose windows have these means."""
    return noise.span * float(np.sqrt(np.mean(noise.level_at((values - noise.low) / noise.span, 0, channel) ** 2)))
