"""How close a picture is to its reference."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BEST_PSNR = 200.0  # stands for identical pictures, since JSON has no infinity

Doubles = NDArray[np.float64]

# SSIM's window and stabilisers, from Wang et al. 2004 with scikit-image's defaults.
SSIM_WINDOW, _K1, _K2 = 7, 0.01, 0.03


def squared_error(clean: NDArray[Any], other: NDArray[Any]) -> float:
    """The square of the Euclidean distance."""
    difference = np.subtract(other, clean, dtype=np.float64).ravel()
    return float(np.einsum("i,i", difference, difference))  # BLAS's threads would go on spinning, and slow ours


def psnr(squared: float, count: int, peak: float) -> float:
    """Peak signal-to-noise ratio in dB, from the squared error summed over `count` values."""
    return min(_BEST_PSNR, float(10 * np.log10(peak**2 * count / squared))) if squared else _BEST_PSNR


def summed_ssim(a: Doubles, b: Doubles, peak: float) -> float:
    """The sum of SSIM over all windows that lie inside two planes, with sample variances as in scikit-image."""
    count = SSIM_WINDOW**2
    c1, c2 = 2 * (_K1 * peak * count) ** 2, 2 * (_K2 * peak) ** 2 * count * (count - 1)
    # In the planes' sum and difference, each of its two factors is (u - v + c) / (u + v + c).
    parts = np.empty((4, *a.shape))
    np.add(a, b, out=parts[0])
    np.subtract(a, b, out=parts[1])
    np.square(parts[:2], out=parts[2:])
    for _ in range(2):
        twos = parts[:, :-1] + parts[:, 1:]
        sevens = twos[:, :-5] + twos[:, 2:-3]
        sevens += twos[:, 4:-1]
        sevens += parts[:, 6:]
        parts = sevens.swapaxes(1, 2)
    means = np.square(parts[:2], out=parts[:2])
    spreads = count * parts[2:] - means
    means[0] += c1
    spreads[0] += c2
    similarity = (means[0] - means[1]) * (spreads[0] - spreads[1])
    similarity /= (means[0] + means[1]) * (spreads[0] + spreads[1])
    return float(similarity.sum())
