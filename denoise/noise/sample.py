"""A small, evenly spread sample of a large picture, to measure noise on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

WINDOW = 32  # pixels a side
_FEWEST, _MOST = 64, 400  # windows; between the two, a twelfth of the picture
_FEWEST_OF_A_PLANE = 36


def sample_windows(plane: Any, planes: float = 1) -> NDArray[Any]:
    """Windows on a regular grid, put side by side. The plane may be lazy, and then so is the result.

    `planes` says how many samples will be measured together, each with its share of the windows.
    """
    rows, columns = window_starts(plane.shape, planes)
    lines = [
        (starts[:, None] + np.arange(min(size, WINDOW))).ravel()
        for starts, size in zip((rows, columns), plane.shape, strict=False)
    ]
    sample: NDArray[Any] = np.take(plane[lines[0]], lines[1], axis=1)
    return sample


def window_starts(shape: tuple[int, ...], planes: float = 1) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first rows and the first columns of those windows."""
    height, width = shape[:2]
    wanted = max(min(max(height * width * planes / WINDOW**2 / 12, _FEWEST), _MOST) / planes, _FEWEST_OF_A_PLANE)
    down = int(max(1, min(round((wanted * height / width) ** 0.5), height // WINDOW, wanted)))
    across = max(1, min(round(wanted / down), width // WINDOW))
    return _starts(height, down), _starts(width, across)


def _starts(size: int, windows: int) -> NDArray[np.intp]:
    # They are multiples of 8, so that every window meets a JPEG's blocks in the same way.
    starts = ((np.arange(windows) + 0.5) * size / windows - WINDOW / 2).clip(0).astype(np.intp)
    return starts // 8 * 8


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


def as_windows(planes: Any) -> Any:
    """(C, H, W) planes of whole windows as (C, N, WINDOW, WINDOW), row after row."""
    count, height, width = planes.shape
    grid = planes.reshape(count, height // WINDOW, WINDOW, width // WINDOW, WINDOW).swapaxes(2, 3)
    return grid.reshape(count, -1, WINDOW, WINDOW)


def value_range(sample: NDArray[Any]) -> tuple[float, float, float]:
    """The pixel values of brightness 0 and 1, which are the extremes less a few outliers, and the least step."""
    values = sample[np.isfinite(sample)] if sample.dtype.kind == "f" else sample
    # The stable sort of short integers is by radix, and the faster.
    values = np.sort(values, None, "stable" if values.itemsize <= 2 else None).astype(np.result_type(values, "f4"))
    if not values.size or values[0] == values[-1]:
        low = float(values[0]) if values.size else 0.0
        return low, low + max(1.0, abs(low)), 0.0
    outliers = values.size // 2000
    inner = values[outliers : len(values) - outliers]
    inner = inner if inner[-1] > inner[0] else values
    steps = np.diff(inner)
    return float(inner[0]), float(inner[-1]), float(steps[steps > 0].min())
