"""Find the pixels that a noise model's impulses struck, and fill them in."""

from math import comb

import numpy as np

from denoise.noise import inpainting, peaks
from denoise.noise.model import NoiseModel
from denoise.noise.ranks import excess, neighbours_set, off_median
from denoise.pyramid import Floats, Mask

HALO = 1 + inpainting.HALO
SAME = 1e-6  # brightnesses this close are one pixel value
_UNLIKELY = 5e-5  # a cluster that impulses form at fewer of the pixels than this is part of the picture


def remove(planes: Floats, noise: NoiseModel) -> Floats | None:
    """Fill in the impulses of (C, H, W) grey or RGB planes, in place.

    If they are dense, returns their marks: +1 at a bright impulse, -1 at a dark one, 0 elsewhere.
    """
    impulses = noise.impulses
    marks = np.zeros_like(planes) if impulses.dense else None
    for index, plane in enumerate(planes):
        if impulses.share:
            bright, dark = _locate(plane, noise)
            inpainting.inpaint(plane, bright | dark)
            if marks is not None:
                np.subtract(bright, dark, out=marks[index], dtype=np.float32)
        elif impulses.hot or impulses.lone:
            places = peaks.lone(plane, noise) if impulses.lone else peaks.hot(plane, noise)
            plane[places] -= off_median(plane, places)
    return marks


def _locate(plane: Floats, noise: NoiseModel) -> tuple[Mask, Mask]:
    impulses = noise.impulses
    if impulses.random:
        # Among dense impulses, two of a pixel's neighbours may be impulses too.
        trim, slack = (2, 0.3) if impulses.dense else (1, 1.0)
        outside, threshold = excess(plane, trim, slack), 2 * noise.typical_level
        return outside > threshold, outside < -threshold
    return _stray(plane, impulses.salt_value, impulses.salt), _stray(plane, impulses.pepper_value, impulses.pepper)


def _stray(plane: Floats, value: float, share: float) -> Mask:
    """Pixels at `value`, except in clusters that impulses would hardly ever form."""
    at_value: Mask = (plane > value - SAME) & (plane < value + SAME) & (share > 0)
    chance = [share * comb(8, k) * share**k * (1 - share) ** (8 - k) for k in range(9)]
    cluster = next(k for k in range(2, 10) if sum(chance[k:]) < _UNLIKELY)
    return at_value & (neighbours_set(at_value) < cluster)
