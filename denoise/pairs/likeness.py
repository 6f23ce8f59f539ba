"""Refuse whole frames that are the same, blank or unrelated. Each check needs positive evidence of its fault.

`names` are in the order of the frames: the noisy image and then its reference, or a burst's frames.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.noise.sample import is_constant
from denoise.pairs.filters import Plane, block_means, correlation
from denoise.pairs.registration import SMALLEST
from denoise.pairs.units import reference_unit
from denoise.pairs.warp import Warp, resample

_RELATED = 0.3  # detail that is half noise in both frames still correlates by 0.5
_CHANCE = 8  # standard errors of a correlation; 5, and more since neighbouring steps overlap
_LAYOUT = 8  # cells a side, whose means show a scene that has no edges
_SAME_LAYOUT = 0.6  # five standard errors of a correlation between so few cells
_STRUCTURED = 3  # times the power that white noise would have at the scale of a block
_PEAKED = 2  # times the ratio of mean to median square that Gaussian noise has, whatever its correlation
_GAUSSIAN_MEDIAN = 0.455  # of chi-squared with one degree
_DARK = 8  # a reference that is three stops darker than its noisy image was not exposed


def check_distinct(frames: Sequence[NDArray[Any]], names: Sequence[str]) -> None:
    """Raise if two frames are the same."""
    for (first, name), (second, other) in combinations(zip(frames, names, strict=True), 2):
        same = all(np.array_equal(first[::step], second[::step], equal_nan=True) for step in (16, 1))
        # Very dim frames can hold no photon at all.
        if same and not is_constant(first):
            raise DenoiseError(
                f"{other} and {name} are identical, so they show nothing of the noise. "
                "Replace the copy with a separate exposure"
            )


def check_scene(
    frames: Sequence[NDArray[Any]], lumas: Sequence[Plane], warp: Warp, names: Sequence[str], burst: bool
) -> None:
    """Raise if one of two frames shows a scene that the other does not. `warp` is from the first to the second."""
    if min(lumas[0].shape) < SMALLEST:
        return
    side = 4 if min(lumas[0].shape) < 4 * SMALLEST else 8
    detail, chance, layout = _agreement(lumas, warp, side)
    if detail > _RELATED:
        return
    plain = [is_constant(frame) or _redness(p, side) < _STRUCTURED for frame, p in zip(frames, lumas, strict=True)]
    if detail > chance and any(plain):  # the same scene, deep in noise
        return
    samples = [_finite_sample(frame) for frame in frames]
    samples[1] *= reference_unit(*frames)
    unexposed = not burst and plain[1] and _is_unexposed(*samples) and not _is_white(lumas[0])
    shapes = _has_shapes(lumas[0]) or (not plain[1] and _would_show(samples, lumas, side, burst))
    if not (_has_edges(lumas[0], side) or ((shapes or unexposed) and layout < _SAME_LAYOUT)):
        return
    both = f"{names[1]} and {names[0]}"
    for frame, plane, name in zip(frames[::-1], lumas[::-1], names[::-1], strict=True):
        if is_constant(frame) or _is_white(plane):
            raise DenoiseError(f"{both} do not match: {name} is blank. Check that it was exposed, or leave it out")
    raise DenoiseError(
        f"{both} do not show the same scene, or have moved too far to be aligned. "
        "Check that they belong together, and take them again without moving the device"
    )


def _agreement(lumas: Sequence[Plane], warp: Warp, side: int) -> tuple[float, float, float]:
    """The correlation of the frames' detail at the scale of `side`, its limit by chance, and that of their layouts."""
    first, second = (block_means(plane, side // 2) for plane in lumas)
    reduced = Warp(first.shape, warp.terms * first.shape[0] / warp.shape[0])
    second = resample(second[..., None], reduced, (slice(0, first.shape[0]), slice(0, first.shape[1])))[0]
    steps = np.array([_steps(first), _steps(second)])
    steps = steps[:, np.isfinite(steps[1])]
    layouts = np.array([block_means(plane, max(1, min(first.shape) // _LAYOUT)) for plane in (first, second)])
    # Signs give a moving object no more say than its area.
    detail = max(correlation(*steps), correlation(*np.sign(steps)))
    return detail, _CHANCE / max(1, steps.shape[1]) ** 0.5, correlation(*layouts[:, np.isfinite(layouts[1])])


def _steps(plane: Plane) -> Plane:
    """Diagonal Haar coefficients of 2×2 means, at every position. Row and column patterns have none."""
    means = block_means(plane, 2)
    steps: Plane = np.diff(np.diff(means, axis=0), axis=1).ravel()
    return steps


def _power(plane: Plane, side: int) -> Plane:
    """Squared Haar coefficients of blocks, scaled so that white noise has the same power at any `side`."""
    return np.square(np.diff(np.diff(block_means(plane, side), axis=0), axis=1) * side / 2)


def _redness(plane: Plane, side: int) -> float:
    return float(_power(plane, side).mean()) / (float(_power(plane, 1).mean()) or np.inf)


def _has_edges(plane: Plane, side: int) -> bool:
    """Whether there is detail that is neither white nor spread evenly, as noise of any grain would be."""
    power = _power(plane, side)
    # With few blocks the median is uncertain.
    peaked = power.mean() * _GAUSSIAN_MEDIAN > _PEAKED * (1 + 8 / np.sqrt(power.size)) * np.median(power)
    return bool(peaked and _redness(plane, side) > _STRUCTURED)


def _is_white(plane: Plane) -> bool:
    """Whether no scale has clearly more power than the finest."""
    for side in (4, 8, 16, 32):
        count = (plane.shape[0] // side - 1) * (plane.shape[1] // side - 1)
        if count >= _LAYOUT and _redness(plane, side) > 1.5 + 2 * _CHANCE / count**0.5:
            return False
    return True


def _has_shapes(plane: Plane) -> bool:
    """Whether there is contrast between cells that are too large for noise to be correlated over."""
    cell = max(min(plane.shape) // 4, SMALLEST)
    means = block_means(plane, cell)
    if min(means.shape) < 3:
        return False
    # A tenth of the variance; or far more than is left of noise, even of stripes, which fall only by the side.
    fine = block_means(plane, 4)
    noise = max(np.diff(fine, axis=axis).var() for axis in (0, 1)) * 4 / cell
    return bool(means.var() > min(0.1 * plane.var(), 2 * noise if _redness(plane, 8) < _STRUCTURED else np.inf))


def _would_show(samples: Sequence[Plane], lumas: Sequence[Plane], side: int, burst: bool) -> bool:
    """Whether the second frame has detail that would stand out in the first, and is not just its own noise."""
    # At a longer exposure, the contrast grows as the mean does.
    gain = 1 if burst else min(1, abs(samples[0].mean() / (samples[1].mean() or np.inf)))
    scales = gain**2 * samples[1].var() / (samples[0].var() or 1e-100)
    detail = [float(_power(plane, side).mean()) for plane in lumas]
    if not detail[0]:
        return True
    if not (_has_edges(lumas[1], side) or _has_shapes(lumas[1])):
        # A reference's noise is weaker than the noisy image's, and a burst's frames have about the same.
        return bool(scales * detail[1] > (3 if burst else 0.6) * detail[0])
    # These shares of the variance would have given clearly more correlation than was found.
    layout = [float(block_means(plane, min(plane.shape) // _LAYOUT).var()) for plane in lumas]
    return bool(
        scales * detail[1] > 2 * _RELATED**2 * detail[0] or scales * layout[1] > 2 * _SAME_LAYOUT**2 * layout[0]
    )


def _is_unexposed(noisy: Plane, reference: Plane) -> bool:
    """Whether a featureless reference is too dark, or too even at another tone, to be that of a flat field."""
    tone = np.median(noisy)
    apart = abs(tone - reference.mean()) > noisy.std() / 4
    return bool(apart and (not np.ptp(reference) or _DARK * reference.mean() < tone))


def _finite_sample(frame: NDArray[Any]) -> Plane:
    step = 1 + min(frame.shape[:2]) // 256
    sample: Plane = frame[::step, ::step].mean(axis=2, dtype=np.float64).ravel()
    return sample[np.isfinite(sample)] if np.isfinite(sample).any() else np.zeros(1)
