"""Fill missing pixels from the known ones around them."""

import numpy as np

from denoise.pyramid import Floats, Mask, blur

HALO = 18  # a 5×5 blur, and then two boxes of 17×17
_BOX = 17


def inpaint(plane: Floats, missing: Mask) -> None:
    """Fill the missing pixels, in place, from known ones up to `HALO` away; the rest become 0."""
    for smooth in (_binomial, _box, _box):
        if not missing.any():
            return
        plane[missing] = 0
        sums, weights = smooth(plane), smooth((~missing).astype(np.float32))
        np.copyto(plane, sums / np.maximum(weights, np.float32(1e-20)), where=missing)
        missing = weights == 0


def _binomial(plane: Floats) -> Floats:
    return blur(blur(plane))


def _box(plane: Floats) -> Floats:
    plane = np.pad(plane, _BOX // 2, "symmetric")
    for _ in range(2):
        total = plane[:-1]
        for length in (1, 2, 4, 8):
            total = total[:-length] + total[length:]
        plane = (total + plane[_BOX - 1 :]).T
    return plane
