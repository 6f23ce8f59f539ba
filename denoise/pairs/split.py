"""Cut one scene into aligned crops of noisy pixels and their references."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.errors import DenoiseError
from denoise.intensity import full_scale
from denoise.noise.sample import is_constant, sample_windows
from denoise.pairs import photometry
from denoise.pairs.photometry import Exposure, Values
from denoise.pairs.registration import Shift, check_belonging, displaced, find_shift, resharpened

HELD_OUT_EVERY = 8
_SMALLEST_CELL = 8


@dataclass(frozen=True)
class Crop:
    """(H, W, 1 or 3) pixel values, in the noisy image's units. The noisy ones are as they were read."""

    clean: Values
    noisy: Values
    held_out: bool


@dataclass(frozen=True)
class Cutting:
    """Which cells to take from a scene."""

    side: int
    count: int
    source: int  # seeds the order of the cells
    skip: int  # cells of that order that earlier planes of the source took
    held_out: bool | None  # None: by region


@dataclass(frozen=True)
class Cut:
    """A scene's crops, and what had to be corrected."""

    crops: list[Crop]
    shift: Shift  # the largest
    exposure: Exposure  # of the middle channel


def cut(frames: Sequence[NDArray[Any]], cutting: Cutting, title: str, burst: bool) -> Cut:
    """Check a pair (noisy, clean) or a burst, and crop it. Each frame of a burst is set against the others."""
    shifts, boxes = _align(frames, title, burst)
    cells, largest = _cells(frames[0][boxes[0]].shape, cutting), max(shifts, key=np.linalg.norm)
    if not cells:
        return Cut([], largest, Exposure())
    samples = [np.atleast_3d(sample_windows(f[box])).astype(np.float64) for f, box in zip(frames, boxes, strict=True)]
    # The mean of frames with impulses is biased; their median is not.
    combine = np.median if burst and photometry.has_impulses(np.nan_to_num(samples[0][..., 0])) else np.mean
    crops: list[Crop] = []
    for own in range(len(frames) if burst else 1):
        others = [k for k in range(len(frames)) if k != own]
        unit = _unit(frames[own], frames[others[0]])
        sample = unit * combine([samples[k] for k in others], axis=0)
        matched = [photometry.match(*_finite(sample[..., c], samples[own][..., c])) for c in range(sample.shape[2])]
        cleans, observed = [], []
        for cell, _ in cells:
            box = tuple(slice(b.start + c.start, b.start + c.stop) for b, c in zip(boxes[own], cell, strict=True))
            aligned = [displaced(frames[k], box, shifts[k] - shifts[own]) for k in others]
            clean, noisy = _finite(unit * combine(aligned, axis=0), np.atleast_3d(frames[own][box]).astype(np.float64))
            cleans.append(np.dstack([fitted.apply(clean[..., c], noisy[..., c]) for c, fitted in enumerate(matched)]))
            observed.append(noisy)
        if not burst and (largest % 1).any():
            cleans = resharpened(cleans, observed)
        crops += map(Crop, cleans, observed, [held_out for _, held_out in cells])
    return Cut(crops, largest, matched[len(matched) // 2])


def _align(frames: Sequence[NDArray[Any]], title: str, burst: bool) -> tuple[list[Shift], list[tuple[slice, ...]]]:
    """Each frame's shift from the first, and its part of what they all show."""
    first = frames[0]
    for frame in frames[1:]:
        same = np.array_equal(first[::16], frame[::16], equal_nan=True)
        if same and np.array_equal(first, frame, equal_nan=True) and not is_constant(first):
            raise DenoiseError(f"{title} are identical, so they show nothing of the noise")
    shifts = [np.zeros(2), *(find_shift(first, frame) for frame in frames[1:])]
    whole = np.rint(shifts).astype(int)
    spare = int(burst and (whole != shifts).any())  # a difference of two fractions can round a pixel further
    start, stop = spare - whole.min(axis=0), first.shape[:2] - whole.max(axis=0) - spare
    boxes = [tuple(map(slice, (start + by).tolist(), (stop + by).tolist())) for by in whole]
    for frame, box in zip(frames[1:], boxes[1:], strict=True):
        check_belonging(first[boxes[0]], frame[box], _unit(first, frame), title, burst)
    return shifts, boxes


def _unit(noisy: NDArray[Any], reference: NDArray[Any]) -> float:
    """What a reference of another dtype is multiplied by, before its exposure is looked at."""
    return (
        1.0
        if noisy.dtype == reference.dtype
        else full_scale(sample_windows(noisy)) / full_scale(sample_windows(reference))
    )


def _finite(clean: Values, noisy: Values) -> tuple[Values, Values]:
    """Where either side has no value, both get the same one."""
    known = np.isfinite(clean) & np.isfinite(noisy)
    if known.all():
        return clean, noisy
    stand_in = np.where(np.isfinite(clean), clean, np.median(clean[known]) if known.any() else 0)
    return stand_in, np.where(known, noisy, stand_in)


def _cells(shape: tuple[int, ...], cutting: Cutting) -> list[tuple[tuple[slice, slice], bool]]:
    """Cells of a grid, and whether each is held out. A region has the same role in every plane and frame."""
    if min(shape[:2]) < _SMALLEST_CELL:
        return []
    rows, columns = (
        [slice(*ends) for ends in pairwise(np.linspace(0, n, max(1, round(n / cutting.side)) + 1, dtype=int))]
        for n in shape[:2]
    )
    grid = list(product(rows, columns))
    order = np.random.default_rng(cutting.source).permutation(len(grid))
    places = [(cutting.skip + k) % len(grid) for k in range(min(cutting.count, len(grid)))]
    by_region = [(place + cutting.source * len(grid)) % HELD_OUT_EVERY == 2 for place in places]
    roles = by_region if cutting.held_out is None else [cutting.held_out] * len(places)
    return [(grid[order[place]], role) for place, role in zip(places, roles, strict=True)]
