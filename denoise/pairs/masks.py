"""Which pixels of a pair cannot be trusted: padding, gaps, and what moved."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from denoise.pairs.filters import Box, Mask, Plane, block_means, whole_blocks
from denoise.pyramid import blocks

BLOCK = 16  # motion is judged in squares of this side
_BIN = 4  # and on means of this many pixels a side, which keep a misplaced edge and lose most of the noise
_FLAT = 16  # a constant square of this side has no noise; a JPEG's flat blocks have half of it
_SPECKS = 2e-4  # a fiftieth of the dimmest light that is worth imaging, 0.01 photons a pixel
_SLIVERS = 0.002  # of the pixels: so few that filling them in changes no measure of the noise
_MOST_VALUES = 4  # of padding in a frame: bars, a mask, a caption's ground
_TONES = 8  # groups of blocks, each with a noise level of its own
_QUIET = 0.3  # the quantile of the blocks that stands for noise alone, even if half of them moved
# Times that quantile. Chi-squared with the 6 degrees of strongly correlated noise gets there once in 30,000.
_EXCESS = 8
# Real noise has longer tails, so a region needs one block at this many times the limit. It then takes in its
# neighbours down to as far below the limit.
_CERTAIN = 2
_RED = 3  # times what white noise gives the bins, which it does once in 10,000 blocks
# Of a block's contrast. Less is the bend of a tone curve, or a camera that removes less noise where there is detail.
_CHANGED = 0.25
_GAINS = (1 / 3, 3)  # the local slopes that a tone curve can have, relative to the overall gain
_BENT = 0.2  # of the range of tones; a gamma of 2.2 lies nearer to its line
_TINY = 1e-100


def gaps(missing: Mask) -> Mask:
    """The missing pixels that are not lone ones, which can be filled in."""
    if not missing.any():
        return missing
    crowded: Mask = ndimage.uniform_filter(missing.astype(np.float32), 5) > 0.19  # a line is a fifth of the square
    return missing & crowded


def padding(noisy: Sequence[Plane]) -> list[Mask]:
    """For each (C, H, W) cell of a noisy frame, the constant areas that no sensor recorded."""
    flats = [_flat(cell) for cell in noisy]
    if not any(flat.any() for flat in flats):
        return flats
    # One number for each colour.
    planes = [(np.sqrt(np.arange(1, len(cell) + 1))[:, None, None] * cell).sum(axis=0) for cell in noisy]
    values, counts = np.unique(np.concatenate([p[f] for p, f in zip(planes, flats, strict=True)]), return_counts=True)
    masks = [np.zeros_like(flat) for flat in flats]
    for value in values[np.argsort(-counts)[:_MOST_VALUES]]:
        everywhere = [plane == value for plane in planes]
        areas = [_connected(same, flat) for same, flat in zip(everywhere, flats, strict=True)]
        if _is_speckled(areas):
            continue
        # If the picture hardly has this value, the rest are slivers that the cells cut off.
        rest = sum(np.count_nonzero(same & ~area) for same, area in zip(everywhere, areas, strict=True))
        if rest < _SLIVERS * sum(plane.size for plane in planes):
            areas = everywhere
        masks = [mask | area for mask, area in zip(masks, areas, strict=True)]
    return masks


def _connected(mask: Mask, seeds: Mask) -> Mask:
    """The parts of a mask that hold a seed."""
    if not (mask & seeds).any():
        return np.zeros_like(mask)
    labels = ndimage.label(mask)[0]
    return np.isin(labels, np.unique(labels[mask & seeds]))


def _is_speckled(areas: Sequence[Mask]) -> bool:
    """Whether lone pixels stand out from a constant area, as sparse photons and clipped noise do."""
    specks = size = 0
    for area in areas:
        enclosed = area[:-2, 1:-1] & area[2:, 1:-1] & area[1:-1, :-2] & area[1:-1, 2:]
        specks += int(np.count_nonzero(enclosed & ~area[1:-1, 1:-1]))
        size += int(np.count_nonzero(enclosed))
    return specks > _SPECKS * size


def _flat(cell: Plane) -> Mask:
    """Constant squares, and constant lines across the whole cell, as a narrow bar has."""
    flat = np.zeros(cell.shape[1:], bool)
    across, down = (cell[:, :, 1:] == cell[:, :, :-1]).all(axis=0), (cell[:, 1:] == cell[:, :-1]).all(axis=0)
    if min(flat.shape) >= 2 * _FLAT:
        flat[across.all(axis=1)] = True
        flat[:, down.all(axis=0)] = True
    # Corners of constant squares, whose side doubles each time.
    corners, side = across[:-1] & across[1:] & down[:, :-1], 1
    while side < _FLAT and corners.any():
        corners = corners[side:] & corners[:-side]
        corners, side = corners[:, side:] & corners[:, :-side], 2 * side
    flat[: corners.shape[0], : corners.shape[1]] |= corners
    return flat


def moved(
    references: Sequence[Plane], noisy: Sequence[Plane], known: Sequence[Mask], boxes: Sequence[Box]
) -> list[Mask]:
    """For each (C, H, W) cell of a scene, where any channel differs from its reference by more than noise.

    The references need only about the right gain. The noise is not known, so the quieter blocks stand for it.
    """
    judged = [whole_blocks(mask, BLOCK) for mask in known]
    corners = [[side.start // BLOCK for side in box] for box in boxes]
    places = np.concatenate([np.argwhere(mask) + corner for mask, corner in zip(judged, corners, strict=True)])
    # One map for the frame, so that an object is followed from cell to cell.
    excess = np.zeros([max(box[axis].stop for box in boxes) // BLOCK + 1 for axis in (0, 1)])
    if len(places) >= 2 * _TONES:
        by_channel = []
        for channel in range(len(noisy[0])):
            cells = [_binned(r[channel], n[channel], j) for r, n, j in zip(references, noisy, judged, strict=True)]
            by_channel.append(_excess(*(np.concatenate(part) for part in zip(*cells, strict=True))))
        excess[tuple(places.T)] = np.max(by_channel, axis=0)
    found = _connected(excess > 1 / _CERTAIN, excess > _CERTAIN)
    if not found.any():
        return [np.zeros_like(mask) for mask in known]
    # The rim of a moving object, and its plain interior, differ too little to be seen.
    found = ndimage.binary_fill_holes(ndimage.maximum_filter(found, 3))
    indices = [[np.arange(side.stop - side.start) // BLOCK + side.start // BLOCK for side in box] for box in boxes]
    return [found[rows][:, columns] for rows, columns in indices]


def _binned(reference: Plane, noisy: Plane, judged: Mask) -> tuple[Plane, Plane, Plane]:
    """For each judged block, the bins of both images, and the variance of their difference inside the bins."""
    first, second, squares = (block_means(plane, _BIN) for plane in (reference, noisy, (noisy - reference) ** 2))
    first, second, inside = (
        blocks(plane, BLOCK // _BIN)[judged].astype(np.float64)
        for plane in (first, second, squares - (second - first) ** 2)
    )
    return first, second, inside.mean(axis=1)


def _excess(reference: Plane, noisy: Plane, fine: Plane) -> Plane:
    """How much blocks, given as (blocks, bins), differ: above 1, neither noise nor a tone curve explains it."""
    tone, shown = reference.mean(axis=1), noisy.mean(axis=1)
    reference, noisy = reference - tone[:, None], noisy - shown[:, None]
    detail = np.square(reference).mean(axis=1)
    gain = ((reference * noisy).mean(axis=1) / (detail + _TINY)).clip(*_GAINS)
    coarse = np.square(noisy - gain[:, None] * reference).mean(axis=1)
    redness = coarse / (fine.clip(0) / (_BIN**2 - 1) + _TINY)  # 1 if the difference is white noise
    louder = _above_quiet(coarse / (_noise_at(np.minimum(tone, shown), coarse) + _TINY))
    redder = np.minimum(_above_quiet(redness), coarse / (_EXCESS / 2 * np.quantile(coarse, _QUIET) + _TINY))
    # White differences are noise at any level, and an error below the scene's usual noise does no harm.
    harmless = np.maximum(detail * (gain * _CHANGED) ** 2, np.quantile(fine, 0.75) / 2 + np.median(coarse))
    changed = np.minimum(np.maximum(np.minimum(louder, redness / _RED), redder), coarse / (harmless + _TINY))
    # A plain object has no detail to compare, only its tone.
    chance = 3 * np.sqrt(abs(fine.mean()) + fine.clip(0) + _EXCESS * np.quantile(coarse, _QUIET))
    other_tone = np.abs(_off_line(tone, shown - tone)) / (chance + _BENT * np.ptp(tone) + _TINY)
    excess: Plane = np.maximum(changed, other_tone**2)
    return excess


def _above_quiet(ratios: Plane) -> Plane:
    """Ratios to what chance allows. The more the quiet ones scatter, as under banding, the more it allows."""
    low, quiet, middle = np.quantile(ratios, [0.1, _QUIET, 0.5])
    excess: Plane = ratios / (max(1, quiet) * np.clip((middle / (low + _TINY)) ** 2, _EXCESS, _EXCESS**2))
    return excess


def _off_line(tone: Plane, values: Plane) -> Plane:
    """Residuals from Theil and Sen's line through groups of tones, which one odd group does not move."""
    tones, centres = _by_tone(tone, values, 0.5)
    runs, rises = np.subtract.outer(tones, tones), np.subtract.outer(centres, centres)
    apart = runs > np.ptp(tone) / _TONES
    left = values - (np.median(rises[apart] / runs[apart]) if apart.any() else 0) * tone
    residuals: Plane = left - np.median(left)
    return residuals


def _by_tone(tone: Plane, values: Plane, quantile: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """The middle tone of equally large groups of blocks, and a quantile of their values."""
    count = min(_TONES, len(tone) // (2 * _TONES))
    groups = np.argsort(tone)[np.linspace(0, len(tone) - 1, len(tone) // count * count).astype(int)].reshape(count, -1)
    return np.median(tone[groups], axis=1), np.quantile(values[groups], quantile, axis=1)


def _noise_at(tone: Plane, variance: Plane) -> Plane:
    """The variance of quiet blocks of each block's tone. Above the brightest group it grows as shot noise does."""
    tones, variances = _by_tone(tone, variance, _QUIET)
    variances = np.maximum(variances, max(0, np.median(variances)))
    growth = (tone - tone.min()) / ((tones[-1] - tone.min()) or 1)
    expected: Plane = np.interp(tone, tones, variances) * np.maximum(growth, 1)
    return expected
