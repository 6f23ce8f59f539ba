"""Where a pixel stands among its eight neighbours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.pyramid import Floats, Mask

Places = tuple[NDArray[np.intp] | slice, NDArray[np.intp] | slice]  # rows and columns
_EVERYWHERE = np.s_[:, :]


def reflected(plane: NDArray[Any]) -> NDArray[Any]:
    """With one more pixel on each side, which is the second from the border. `np.pad` takes several times as long."""
    padded = np.empty((plane.shape[0] + 2, plane.shape[1] + 2), plane.dtype)
    padded[1:-1, 1:-1] = plane
    for lines in (padded, padded.T):
        second = min(2, len(lines) - 2)
        lines[0], lines[-1] = lines[second], lines[-1 - second]
    return padded


def excess(plane: Floats, trim: int, slack: float, places: Places = _EVERYWHERE) -> Floats:
    """How far the pixels at `places` lie above (+) or below (-) the range of their eight neighbours.

    The range leaves out the `trim` (0 to 3) lowest and highest, and is widened by `slack` times itself.
    """
    (height, width), padded = plane.shape, reflected(plane)
    around = [padded[y : y + height, x : x + width][places] for y in range(3) for x in range(3) if (y, x) != (1, 1)]
    first, second = _sorted(around[:4]), _sorted(around[4:])[::-1]
    # Of two sorted runs, one reversed, the smaller of each pair are the four smallest of all.
    low = _sorted(list(map(np.minimum, first, second)))[trim]
    high = _sorted(list(map(np.maximum, first, second)))[3 - trim]
    own, margin = plane[places], np.float32(slack) * (high - low)
    outside: Floats = np.maximum(own - high - margin, 0) + np.minimum(own - low + margin, 0)
    return outside


def off_median(plane: Floats, places: Places = _EVERYWHERE) -> Floats:
    """Each pixel less the median of its neighbours."""
    return excess(plane, 3, -0.5, places)


def _sorted(four: list[Floats]) -> list[Floats]:
    for a, b in ((0, 1), (2, 3), (0, 2), (1, 3), (1, 2)):
        four[a], four[b] = np.minimum(four[a], four[b]), np.maximum(four[a], four[b])
    return four


def neighbours_set(mask: Mask) -> NDArray[np.uint8]:
    """How many of each pixel's eight neighbours are set."""
    padded = reflected(mask.view(np.uint8))
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    counts: NDArray[np.uint8] = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] - mask
    return counts
