"""How much softer a reference is than its noisy image, and giving it that detail back.

All of it is regression of the noisy pixels on filtered copies of the reference. A few numbers fitted to many
pixels let no noise in, and a reference's own noise can only make it seem too sharp.
"""

from collections.abc import Sequence
from math import comb

import numpy as np

from denoise.pairs.filters import BINOMIAL, Mask, Plane, correlate, filtered

_ORDERS = (2, 4, 8, 16, 32)  # of differences; the higher, the nearer to the highest frequency they act
_ONE = np.ones(1)  # leaves an axis as it is
_SIGNIFICANT = 10  # standard errors, reckoned as for white noise; twice the usual 5 leaves room for correlation
_FIT_PIXELS = 150_000  # enough to fit ten numbers


def blur(soft: Sequence[Plane], sharp: Sequence[Plane], known: Sequence[Mask], any_gain: bool) -> float:
    """The width in pixels of a Gaussian that makes the `sharp` planes as `soft`, or 0 without clear evidence.

    A small blur adds width² / 2 times the Laplacian. Wide ones are measured as narrower than they are. With
    `any_gain` the contrast is fitted too, since impulses lower it and matching the tones of a blur raises it.
    That needs `soft` to be nearly clean: its noise, if correlated, would pass for a blur.
    """
    columns = []
    for plane, other, mask in zip(soft, sharp, known, strict=True):
        smooth, difference = filtered(plane, BINOMIAL), filtered(other - plane, BINOMIAL)
        laplacian = smooth[:-2, 1:-1] + smooth[2:, 1:-1] + smooth[1:-1, :-2] + smooth[1:-1, 2:] - 4 * smooth[1:-1, 1:-1]
        # Every third pixel of smoothed noise is nearly independent.
        parts = laplacian, smooth[1:-1, 1:-1], difference[1:-1, 1:-1]
        columns.append([part[::3, ::3][mask[1:-1:3, 1:-1:3]] for part in parts])
    laplacian, tone, difference = np.concatenate(columns, axis=1, dtype=np.float64)
    if len(tone) < _SIGNIFICANT**2:
        return 0.0
    contrast = 1.0
    if any_gain:
        tone -= tone.mean()
        gain, bend = (float(part @ tone) / (float(tone @ tone) or 1) for part in (difference, laplacian))
        difference, laplacian = difference - difference.mean() - gain * tone, laplacian - bend * tone
        contrast = max(1 + gain - bend * float(difference @ laplacian) / (float(laplacian @ laplacian) or 1), 0.1)
    energy, pull = float(laplacian @ laplacian), -float(difference @ laplacian)
    if pull <= _SIGNIFICANT * difference.std() * energy**0.5:
        return 0.0
    return float(np.sqrt(2 * pull / energy / contrast))


def sharpened(references: Sequence[Plane], noisy: Sequence[Plane], trusted: Sequence[Mask]) -> list[Plane]:
    """Give (C, H, W) references back their finest detail, as far as their noisy images show it.

    Otherwise a model would learn that detail as noise.
    """
    kernels = [np.pad(_difference(order), (_ORDERS[-1] - order) // 2) for order in _ORDERS]
    gram, moments, count = np.zeros((2 * len(kernels), 2 * len(kernels))), np.zeros(2 * len(kernels)), 0
    for reference, observed, mask in zip(references, noisy, trusted, strict=True):
        plane = reference[len(reference) // 2]
        padded, half = np.pad(plane, _ORDERS[-1] // 2, mode="symmetric"), _ORDERS[-1] // 2
        down = [correlate(padded[:, half:-half], kernel, _ONE) for kernel in kernels]
        across = [correlate(padded[half:-half], _ONE, kernel) for kernel in kernels]
        terms = (np.array(down + across) * mask).reshape(len(moments), -1).astype(np.float64)
        gram += terms @ terms.T
        moments += terms @ (observed[len(observed) // 2] - plane).ravel()
        count += plane.size
        if count > _FIT_PIXELS:
            break
    weights = _non_negative(gram, moments).reshape(2, -1)
    if not weights.any():
        return list(references)
    both = weights @ kernels
    both[:, _ORDERS[-1] // 2] += 1
    return [np.stack([filtered(plane, both[0], both[1]) for plane in reference]) for reference in references]


def _difference(order: int) -> Plane:
    """The central difference of an even order, with a gain of 1 at the highest frequency."""
    return np.array([(-1) ** (k + order // 2) * comb(order, k) / 2**order for k in range(order + 1)])


def _non_negative(gram: Plane, moments: Plane) -> Plane:
    """Least squares that may sharpen but never blur, which a reference's own noise or impulses would ask for."""
    from scipy.optimize import nnls  # slow to import, and most pairs are not resampled

    root = np.linalg.cholesky(gram + (1e-6 * np.trace(gram) + 1e-300) * np.eye(len(gram)))
    weights: Plane = nnls(root.T, np.linalg.solve(root, moments))[0]
    return weights
