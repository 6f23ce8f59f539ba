"""Refuse a registered reference that is a copy, the noisier image, or blurred.

`names` are in the order of the frames: the noisy image and then its reference, or a burst's frames.
"""

from collections.abc import Sequence

import numpy as np

from denoise.errors import DenoiseError
from denoise.pairs.filters import Mask, Plane, block_means, whole_blocks
from denoise.pairs.masks import BLOCK
from denoise.pairs.sharpness import blur
from denoise.pyramid import blocks

_NOISIER = 1.1  # a smaller ratio of variances can be an error in the gain
_BLURRED = 0.7  # pixels; such a blur leaves a tenth of the finest detail, too little to restore
_SHARED = 0.05  # of the noise's variance; two exposures differ by more, even under a strong fixed pattern
_ROUNDING = 1.2 / 12  # the variance of rounding to whole numbers, with a fifth to spare
_EXACT = 1e-6  # of a variance: what sums in float32 leave
_FEWEST_BLOCKS = 4  # as in the smallest frame that is registered
_QUIET = 0.3  # this share of the blocks, the plainest, show mostly noise
_SAME_TONE = 0.1  # of the difference's spread: far more than the error of a mean, far less than an exposure step


def check_noise(
    references: Sequence[Plane],
    noisy: Sequence[Plane],
    known: Sequence[Mask],
    steps: Sequence[float],
    names: Sequence[str],
) -> None:
    """Raise if cells of a reference, before its tones are matched, hold the noisy ones' noise or all the noise.

    `steps` are what the noisy image and the reference were rounded to, or 0 for floats.
    """
    clean, rough, apart, variance = _roughness(references, noisy, known)
    if len(clean) < _FEWEST_BLOCKS or not clean.any():
        return
    quiet, shared = variance <= np.quantile(variance, _QUIET), (clean + rough - apart) / 2
    gain = shared.sum() / clean.sum()
    own = rough - 2 * gain * shared + gain**2 * clean  # what no copy of the reference explains
    rounded = own.mean() <= _ROUNDING * max(steps[0], gain * steps[1]) ** 2 + _EXACT * rough.mean()
    # Where the reference is plainest it holds white noise, and the noisy image holds the very same.
    white = clean[quiet].mean() > 0.8 * variance[quiet].mean() and variance.mean() > 1.2 * clean.mean()
    if (rounded or white) and own[quiet].mean() < _SHARED * rough[quiet].mean():
        raise DenoiseError(
            f"{names[1]} and {names[0]} hold the same noise: one is a copy of the other. "
            "Use a separate, cleaner exposure as the reference"
        )
    # At one exposure, the reference's excess is -1 times `apart` if it is clean, and +1 if the two are swapped.
    tones = [np.concatenate([p[mask] for p, mask in zip(side, known, strict=True)]) for side in (references, noisy)]
    same_exposure = abs(np.mean(tones[0] - tones[1])) < _SAME_TONE * np.std(tones[0] - tones[1])
    surplus = clean - rough - apart
    if same_exposure and abs(surplus.sum()) < apart.sum() / 2 and abs(surplus[quiet].sum()) < apart[quiet].sum() / 2:
        raise DenoiseError(_swapped(names))


def check_reference(
    references: Sequence[Plane], noisy: Sequence[Plane], known: Sequence[Mask], names: Sequence[str]
) -> float:
    """Raise if cells of a reference, with its tones matched, are the noisier or are blurred. Returns their blur."""
    clean, rough, apart, _ = _roughness(references, noisy, known)
    noisier = (clean - rough > apart / 2) & (clean > _NOISIER * rough)
    if np.count_nonzero(noisier) > np.count_nonzero(apart) / 2 + np.sqrt(len(apart)):
        raise DenoiseError(_swapped(names))
    width = blur(references, noisy, known, any_gain=True)
    if width > _BLURRED:
        raise DenoiseError(
            f"{names[1]} and {names[0]} differ in sharpness: the clean image is blurred, and would teach the filter "
            "to blur. Take it again at the same focus, and do not smooth it"
        )
    return width


def check_focus(frame: Sequence[Plane], others: Sequence[Plane], known: Sequence[Mask], name: str) -> None:
    """Raise if cells of a burst's frame are blurred beside the mean of the others."""
    if blur(frame, others, known, any_gain=False) > _BLURRED:
        raise DenoiseError(f"{name} is more blurred than the other frames of its burst. Leave it out, or take it again")


def _swapped(names: Sequence[str]) -> str:
    return f"{names[1]} and {names[0]} seem to be swapped: the clean image is the noisier. Give CLEAN first"


def _roughness(references: Sequence[Plane], noisy: Sequence[Plane], known: Sequence[Mask]) -> Plane:
    """Four rows, with a column for each block.

    They are the variance between neighbours in the reference, in the noisy image and in their difference, and
    the reference's plain variance. For white noise the two kinds of variance are equal.
    """
    side, cells = BLOCK - 1, []  # a cell of whole blocks has one step fewer than pixels
    for reference, observed, mask in zip(references, noisy, known, strict=True):
        whole = whole_blocks(mask[:-1, :-1] & mask[1:, :-1] & mask[:-1, 1:], side)
        rows = []
        for plane in (reference, observed, observed - reference):
            down, across = plane[1:, :-1] - plane[:-1, :-1], plane[:-1, 1:] - plane[:-1, :-1]
            rows.append(block_means(down * down + across * across, side)[whole] / 4)
        cells.append([*rows, blocks(reference[:-1, :-1], side)[whole].var(axis=1)])
    return np.concatenate(cells, axis=1, dtype=np.float64)
