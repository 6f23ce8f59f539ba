"""Measure the shift, rotation, zoom and lens distortion between two frames.

A cross-correlation gives a start. Lucas and Kanade's method then refines it from coarse to fine, with one vote
for each block of pixels, so that a moving object is outvoted however strong its contrast. The simplest warp that
the votes allow is taken: sound frames come out as exactly aligned, and are never resampled.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from denoise.pairs.filters import BINOMIAL, Box, Plane, block_means, correlate, filtered, luma
from denoise.pairs.warp import TERMS, Points, Warp, grid, pixels_of

SMALLEST = 32  # pixels a side; a smaller frame has too few blocks to vote
NEGLIGIBLE = 0.12  # pixels; resampling costs more than a smaller error does

_OVERVIEW_PIXELS = 500_000  # a larger frame is seen whole only when reduced, and at full size through windows
_WINDOWS, _WINDOW = 6, 96  # along each side, and their size: together about as many pixels as an overview
_COARSEST = 48  # pixels a side, which is 36 of the smallest blocks
_BACKGROUND = np.full(9, 1 / 9)  # what is smoother than this is lighting, not detail
_MODELS = (1, 2, 3, TERMS)  # terms of: a shift; with zoom and rotation; with radial distortion; all
_CONVERGED = 0.03  # pixels; about the error of bilinear interpolation
_MOST_STEPS = 8  # at each level; each takes most of the remaining error away
# By how much a warp must lower chi-squared: five standard deviations, and twice the mean for each parameter.
_EVIDENCE, _EVIDENCE_EACH = 25, 2
_CHANNELS_APART = 0.4  # pixels; less is within what a lens and its colour filter do
_CONFIRMED = 5  # standard deviations, which chance does not reach in a search of a million
_CAUCHY = 2.385  # the robust loss's width in standard deviations, for 95% efficiency
_CLEAR_PEAK = 7  # standard deviations; the highest of all the correlations that chance gives is near 5
# Poses to start from, in steps that move the edge of the coarsest level by about two pixels.
_TURNS = [zoom * np.exp(1j * np.radians(angle)) for zoom in 1.07 ** np.arange(-3, 4) for angle in range(-20, 21, 4)]


class _View(NamedTuple):
    """The detail of part of a frame, reduced by `factor`. `corner` is where its first pixel's centre lies."""

    detail: Plane
    corner: complex
    factor: int


_Level = Sequence[tuple[_View, _View]]  # views of the same places in the anchor and in the other frame


def overview_factor(shape: tuple[int, ...]) -> int:
    """The power of two by which a frame is reduced to be seen whole."""
    factor = 1
    while shape[0] * shape[1] > _OVERVIEW_PIXELS * factor**2 and min(shape[:2]) >= 2 * SMALLEST * factor:
        factor *= 2
    return factor


def register(frames: Sequence[NDArray[Any]], overviews: Sequence[Plane], starts: Sequence[Warp] = ()) -> list[Warp]:
    """Each frame's warp from the first. `overviews` are their lumas, reduced by `overview_factor`."""
    shape, factor = frames[0].shape, overview_factor(frames[0].shape)
    if min(shape[:2]) < SMALLEST:
        return [Warp(shape) for _ in frames]
    warps, anchor = [Warp(shape)], _pyramid(overviews[0], factor)
    for k in range(1, len(frames)):
        levels = list(zip(anchor, _pyramid(overviews[k], factor), strict=True))
        warp, first = (starts[k], 0) if starts else _start(shape, levels)
        for level in levels[first:]:
            warp = _refine(warp, [level])
        views = [[level] for level in levels]
        for power in reversed(range(factor.bit_length() - 1)):
            views.append(list(_windows(frames[0], frames[k], warp, 2**power)))
            warp = _refine(warp, views[-1])
        warps.append(_confirmed(warp, starts[k] if starts else Warp(shape), views))
    return warps


def channels_apart(references: Sequence[Plane], noisy: Sequence[Plane]) -> bool:
    """Whether the channels of registered (C, h, w) cells ask for different shifts. It is quick, and only a hint."""
    pulls, energies = np.zeros((2, len(noisy[0]), 2))
    for reference, observed in zip(references, noisy, strict=True):
        for channel, plane in enumerate(reference):
            residual = (observed[channel] - plane)[1:-1:2, 1:-1]
            slopes = plane[2::2, 1:-1] - plane[:-2:2, 1:-1], plane[1:-1:2, 2:] - plane[1:-1:2, :-2]
            pulls[channel] += [2 * np.vdot(slope, residual) for slope in slopes]
            energies[channel] += [np.vdot(slope, slope) for slope in slopes]
    return bool(np.ptp(pulls / np.maximum(energies, 1e-300), axis=0).max() > _CHANNELS_APART)


def register_channel(frames: Sequence[NDArray[Any]], channel: int, warps: Sequence[Warp]) -> list[Warp]:
    """Refine the frames' warps on one of their colour channels."""
    planes = [frame[..., channel] for frame in frames]
    return register(planes, [luma(plane, overview_factor(plane.shape)) for plane in planes], warps)


def distance(first: Warp, second: Warp) -> float:
    """The root mean square distance between two warps over the frame, in pixels."""
    points = grid(first.shape)
    return float(np.sqrt(np.mean(np.abs(first(points) - second(points)) ** 2)))


def _pyramid(plane: Plane, factor: int) -> list[_View]:
    """From coarse to fine."""
    views: list[_View] = []
    while not views or min(plane.shape) >= _COARSEST:
        smooth = filtered(plane, BINOMIAL)
        views.insert(0, _view(smooth, 0, factor))
        plane, factor = block_means(smooth, 2), 2 * factor
    return views


def _view(smooth: Plane, corner: complex, factor: int) -> _View:
    """Row and column patterns are taken out: they belong to the sensor, and would pin the frames together."""
    detail = smooth - filtered(smooth, _BACKGROUND)
    for lines in (detail, detail.T):
        # A pattern runs through all of a line, and the scene's edges through few of its parts.
        parts = [part.mean(axis=0) for part in np.array_split(lines, 5)]
        lines -= np.sort(parts, axis=0)[2]
    return _View(detail, corner + (factor - 1) / 2 * (1 + 1j), factor)


def _windows(anchor: NDArray[Any], frame: NDArray[Any], warp: Warp, factor: int) -> Iterator[tuple[_View, _View]]:
    """Views of the same places in both frames, on a grid."""
    sizes = np.minimum(anchor.shape[:2], _WINDOW * factor)
    room, middle = anchor.shape[:2] - sizes, complex(sizes[1], sizes[0]) / 2

    def view(pixels: NDArray[Any], corner: complex) -> _View:
        top, left = np.clip([round(corner.imag), round(corner.real)], 0, room)
        plane = luma(pixels[top : top + sizes[0], left : left + sizes[1]], factor)
        return _view(filtered(plane, BINOMIAL), complex(left, top), factor)

    counts = np.minimum(anchor.shape[:2] // sizes, _WINDOWS)
    for top, left in product(*(np.linspace(0, most, count) for most, count in zip(room, counts, strict=True))):
        corner = complex(left, top)
        yield view(anchor, corner), view(frame, warp(np.array([corner + middle]))[0] - middle)


def _warped(anchor: _View, frame: _View, warp: Warp) -> Plane:
    """The frame's detail on the anchor's pixels, and zero where it has none. Bilinear is enough for smooth detail."""
    height, width = anchor.detail.shape
    offset = (anchor.corner + warp.terms[0] - frame.corner) / frame.factor
    if warp.is_shift and offset == 0:
        return frame.detail
    if warp.is_shift and abs(offset) < min(height, width):
        (top, down), (left, across) = divmod(offset.imag, 1), divmod(offset.real, 1)
        margin = int(max(abs(top), abs(left))) + 1
        padded = np.pad(frame.detail, margin)[margin + int(top) :, margin + int(left) :]
        return correlate(padded[: height + 1, : width + 1], np.array([1 - down, down]), np.array([1 - across, across]))
    box: Box = slice(0, height), slice(0, width)
    points = (warp(pixels_of(box) * anchor.factor + anchor.corner) - frame.corner) / frame.factor
    warped: Plane = ndimage.map_coordinates(frame.detail, [points.imag, points.real], order=1)
    return warped


def _start(shape: tuple[int, ...], levels: Sequence[tuple[_View, _View]]) -> tuple[Warp, int]:
    """A first warp, and the level that it was found on. Without a clear peak anywhere, nothing has moved."""
    best, start = float(_CLEAR_PEAK), (Warp(shape), 0)
    # Rotation and zoom are searched only on a small level, and only if no shift stands out.
    attempts = [(level, [1 + 0j]) for level in range(min(len(levels), 3))]
    for level, turns in [*attempts, (0, _TURNS)]:
        anchor, frame = levels[level]
        spectrum = fft.rfft2(_equalised(anchor.detail)).conj()
        for turn in turns:
            turned = _equalised(_warped(anchor, frame, Warp.similarity(shape, 0, turn)))
            shift, height, agreement = _peak(spectrum, turned)
            if height > best:
                best, start = height, (Warp.similarity(shape, turn * shift * anchor.factor, turn), level)
            if agreement > 0.5 and turn == 1 and len(turns) == 1:  # most of the frame matches
                return (Warp.similarity(shape, shift * anchor.factor), level) if height > _CLEAR_PEAK else start
    return start


def _equalised(detail: Plane) -> Plane:
    """Detail with the same contrast everywhere, as a unit vector."""
    energy = filtered(detail**2, _BACKGROUND)
    even = detail / np.sqrt(energy + 0.1 * energy.mean() + 1e-30)
    unit: Plane = even / (np.linalg.norm(even) or 1)
    return unit


def _peak(spectrum: Points, detail: Plane) -> tuple[complex, float, float]:
    """The best whole shift, its height in standard deviations of all shifts, and its correlation."""
    surface = fft.irfft2(spectrum * fft.rfft2(detail), detail.shape)
    top, place = float(surface.max()), np.array(np.unravel_index(surface.argmax(), surface.shape))
    down, across = (place + np.array(surface.shape) // 2) % surface.shape - np.array(surface.shape) // 2
    # A periodic scene has many peaks, and a moving object one of its own.
    shift = 0j if surface[0, 0] > 0.7 * top else complex(across, down)
    return shift, top / (float(surface.std()) or 1), top


def _refine(warp: Warp, views: _Level) -> Warp:
    factor = views[0][0].factor
    for _ in range(_MOST_STEPS):
        places, slopes, tensors, chance = _votes(views, warp)
        agreement = np.trace(tensors, axis1=1, axis2=2)
        used = agreement > chance
        spread = np.sqrt(1.2 - agreement[used] ** 2)  # of a slope; never near zero, so that no block rules
        better = _best_warp(
            warp, places[used], slopes[used] / spread[:, None], tensors[used] / spread[:, None, None], factor
        )
        if distance(better, warp) < _CONVERGED * factor:
            return better
        warp = better
    return warp


def _votes(views: _Level, warp: Warp) -> tuple[Points, Plane, Plane, float]:
    """For each block: its centre, and the slope (2) and curvature (2, 2) of the two frames' correlation there.

    A block's remaining displacement d solves curvature @ d = slope. The curvature's trace is the correlation of
    the frames' gradients, and the last result is what that is by chance.
    """
    # Small blocks give a small level enough votes. A block has about one independent value in eight pixels.
    pixels = sum(anchor.detail.size for anchor, _ in views)
    side = 8 if pixels < 128**2 else 16 if pixels < 384**2 or len(views) > 1 else 32
    votes = [_block_votes(anchor, _warped(anchor, frame, warp), side) for anchor, frame in views]
    places, slopes, tensors = (np.concatenate(part) for part in zip(*votes, strict=True))
    return places, slopes, tensors, 8**0.5 / side


def _block_votes(anchor: _View, second: Plane, side: int) -> tuple[Points, Plane, Plane]:
    """Every product has one factor from each frame, so that neither's noise, gain or tone curve biases it."""
    (a, ax, ay), (b, bx, by) = (
        (p[1:-1, 1:-1], p[1:-1, 2:] - p[1:-1, :-2], p[2:, 1:-1] - p[:-2, 1:-1])
        for p in (anchor.detail * (second != 0), second)
    )
    rows, columns = a.shape[0] // side, a.shape[1] // side

    def dot(u: Plane, v: Plane) -> Plane:
        u, v = (p[: rows * side, : columns * side].reshape(rows, side, columns * side) for p in (u, v))
        sums: Plane = np.einsum("ijk,ijk->ik", u, v).reshape(-1, side).sum(axis=1, dtype=np.float64)
        return sums

    energy = np.sqrt((dot(ax, ax) + dot(ay, ay)) * (dot(bx, bx) + dot(by, by)))
    energy[energy <= 1e-8 * energy.max(initial=0)] = np.inf  # rounding errors, in a constant area
    mixed = (dot(ax, by) + dot(ay, bx)) / 2
    slopes = np.stack([dot(bx, a) - dot(ax, b), dot(by, a) - dot(ay, b)], axis=1)
    tensors = np.stack([dot(ax, bx), mixed, mixed, dot(ay, by)], axis=1).reshape(-1, 2, 2)
    centres = pixels_of((slice(0, rows), slice(0, columns))).ravel() * side + (side + 1) / 2 * (1 + 1j)
    places = centres.astype(complex) * anchor.factor + anchor.corner
    return places, slopes / energy[:, None], tensors / energy[:, None, None]


def _best_warp(warp: Warp, places: Points, slopes: Plane, tensors: Plane, factor: int) -> Warp:
    """The simplest warp that no other beats both clearly and by a distance that matters."""
    models = [count for count in _MODELS if 4 * count <= len(places)]
    if not models:
        return warp
    basis = np.transpose(warp.basis(places)) / (1 + warp.terms[1] / warp.radius) / factor
    steps = np.stack([basis, 1j * basis], axis=2).reshape(len(places), -1)
    design = tensors @ np.stack([steps.real, steps.imag], axis=1)
    weights, variance = _robust_weights(design[..., : 2 * models[-1]], slopes)
    rows = (design * weights[:, None, None]).reshape(-1, 2 * TERMS)
    target = (slopes * weights[:, None]).ravel() + rows @ warp.terms.view(float)

    def fitted(count: int) -> Warp:
        # What the votes leave open, such as a shift along stripes, stays as it was.
        terms = np.where(np.arange(TERMS) < count, warp.terms, 0)
        step = np.linalg.lstsq(rows[:, : 2 * count], target - rows @ terms.view(float), rcond=1e-3)[0]
        terms[:count] += step.view(complex)
        return Warp(warp.shape, terms)

    whole = Warp.similarity(warp.shape, complex(np.round(warp.terms[0])))
    candidates = [(whole, 0, NEGLIGIBLE)] if distance(whole, warp) < 0.75 else []
    candidates += [(warp, 0, NEGLIGIBLE if warp.is_whole else _CONVERGED)]
    candidates += [(fitted(count), 2 * count, NEGLIGIBLE) for count in models]
    costs = [float(np.sum((target - rows @ each.terms.view(float)) ** 2)) / variance for each, _, _ in candidates]
    say = (weights**2 * np.square(tensors).sum(axis=(1, 2))) / np.sum(weights**2 * np.square(tensors).sum(axis=(1, 2)))
    best = 0
    for k, (other, parameters, _) in enumerate(candidates):
        held, held_parameters, tolerance = candidates[best]
        if held.is_shift and not other.is_shift:  # a warp is resampled with a shorter kernel, and must gain more
            tolerance = 2 * NEGLIGIBLE
        clear = costs[best] - costs[k] > _EVIDENCE + _EVIDENCE_EACH * (parameters - held_parameters)
        if clear and np.sqrt(say @ np.abs(other(places) - held(places)) ** 2) > tolerance * factor:
            best = k
    return candidates[best][0]


def _robust_weights(design: Plane, slopes: Plane) -> tuple[Plane, float]:
    """Each block's weight under a Cauchy loss, by iterated least squares, and the variance of a slope."""
    residuals = slopes
    for _ in range(4):
        squares = np.square(residuals).sum(axis=1)
        variance = max(float(np.median(squares)) / np.log(4), 1e-6)  # the median of chi-squared with 2 degrees
        weights = 1 / np.sqrt(1 + squares / (variance * _CAUCHY**2))
        rows = (design * weights[:, None, None]).reshape(slopes.size, -1)
        residuals = slopes - design @ np.linalg.lstsq(rows, (slopes * weights[:, None]).ravel(), rcond=1e-3)[0]
    return weights, variance * slopes.size / (slopes.size - design.shape[2])


def _confirmed(warp: Warp, start: Warp, levels: Sequence[_Level]) -> Warp:
    """The simplest of the start, a shift and the warp, unless the frames plainly match better under the next.

    A search can find a warp in noise alone. This test looks at the outcome, not at the way there.
    """
    points = grid(warp.shape)
    mean = complex(np.mean(warp(points) - points))
    across, down = (round(by) if abs(by - round(by)) < NEGLIGIBLE else by for by in (mean.real, mean.imag))
    shift = Warp.similarity(warp.shape, complex(across, down))
    best = start
    for candidate in (shift,) if warp.is_shift else (shift, warp):
        if distance(candidate, best) >= NEGLIGIBLE and any(_is_better(candidate, best, each) for each in levels[::-1]):
            best = candidate
    return best


def _is_better(warp: Warp, other: Warp, views: _Level) -> bool:
    """Whether the blocks that match better under `warp` clearly outweigh those that match worse."""
    new, old = (np.trace(_votes(views, each)[2], axis1=1, axis2=2) for each in (warp, other))
    change = (new * np.abs(new) - old * np.abs(old))[(new != 0) & (old != 0)]
    # By chance, changes are as large either way. The median keeps a few lucky blocks from deciding.
    chance = np.sqrt(2 * np.square(change[change < 0]).sum() + 4 * np.median(np.square(change))) if change.size else 0
    return bool(change.sum() > _CONFIRMED * chance)
