"""A small, evenly spread sample of a large picture, to measure noise on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

WINDOW = 32
_FEWEST, _MOST = 100, 600  # windows; between the two, a twelfth of the picture


def sample_windows(plane: Any, planes: int = 1) -> NDArray[Any]:
    """Windows on a regular grid, put side by side. The plane may be lazy, and then so is the result.

    `planes` says how many mosaics will be measured together, each with its share of the windows.
    """
    height, width = plane.shape[:2]
    wanted = np.clip(height * width * planes / WINDOW**2 / 12, _FEWEST, _MOST) / planes
    down = int(np.clip(round((wanted * height / width) ** 0.5), 1, max(1, min(height // WINDOW, wanted))))
    across = int(np.clip(round(wanted / down), 1, max(1, width // WINDOW)))
    sample: NDArray[Any] = plane[_lines(height, down)][:, _lines(width, across)]
    return sample


def _lines(size: int, windows: int) -> NDArray[np.intp]:
    if size < WINDOW:
        return np.arange(size)
    # Starts are multiples of 8, so that every window meets a JPEG's blocks in the same way.
    starts = ((np.arange(windows) + 0.5) * size / windows - WINDOW / 2).astype(np.intp) // 8 * 8
    return (starts[:, None] + np.arange(WINDOW)).ravel()


def is_constant(pixels: NDArray[Any]) -> bool:
    """Whether all finite values are equal. It is quick to say no."""
    for part in (pixels[::16, ::16], pixels):
        values = part[np.isfinite(part)] if part.dtype.kind == "f" else part
        if values.size and values.min() != values.max():
            return False
    return True


def is_grey(pixels: NDArray[Any]) -> bool:
    """Whether an (H, W, 3) picture has the same three channels."""
    parts = (pixels[::16, ::16], pixels)
    return all(np.array_equal(part[..., 0], part[..., c], equal_nan=True) for part in parts for c in (1, 2))
