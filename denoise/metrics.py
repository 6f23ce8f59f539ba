"""How close a picture is to its reference."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BEST_PSNR = 200.0  # stands for identical pictures, since JSON has no infinity


def squared_error(clean: NDArray[Any], other: NDArray[Any]) -> float:
    """The square of the Euclidean distance."""
    difference = np.subtract(other, clean, dtype=np.float64).ravel()
    return float(np.einsum("i,i", difference, difference))


def psnr(squared: float, count: int, peak: float) -> float:
    """Peak signal-to-noise ratio in dB, from the squared error summed over `count` values."""
    return min(_BEST_PSNR, float(10 * np.log10(peak**2 * count / squared))) if squared else _BEST_PSNR
