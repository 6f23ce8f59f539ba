"""Beside a very bright object the pilot's bytes overflow, and it leaves the noise. This takes out the worst of it."""

import numpy as np

from denoise.noise.ranks import neighbours_set, reflected
from denoise.pilot import inputs
from denoise.pilot.inputs import Bytes
from denoise.pyramid import Floats

HALO = 1  # beyond the network's, which is far wider than the search for overflows
_VERY_BRIGHT = inputs.ZERO + 96  # 48 levels above the local mean; beside weaker edges this would only cost detail
_ALIKE, _FEWEST_ALIKE = 4, 3  # so many neighbours within so many levels of a pixel are its ground
_LEFT = 0.7  # levels from that ground
_AROUND = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]


def remove(estimate: Floats, given: Bytes, level: Floats) -> None:
    """In place, move the pixels there towards the mean of their like neighbours."""
    near = given[inputs.COARSE].max(axis=0) >= _VERY_BRIGHT
    if not near.any():
        return
    for _ in range(2):  # the object also raises the level of the blocks around it
        near |= neighbours_set(near) > 0
        padded = reflected(level)
        level = np.minimum(np.minimum(padded[:-2], padded[2:]), padded[1:-1])
        level = np.minimum(np.minimum(level[:, :-2], level[:, 2:]), level[:, 1:-1])
    rows, columns = np.nonzero(near)
    unit, width = np.tile(level[rows, columns], 4), estimate.shape[1] + 2
    y, x = (np.concatenate([2 * at + k for k in ks]) for at, ks in ((rows, (0, 0, 1, 1)), (columns, (0, 1, 0, 1))))
    pixels, places = reflected(estimate).ravel(), (y + 1) * width + x + 1
    steps = (np.array([pixels.take(places + dy * width + dx) for dy, dx in _AROUND]) - pixels[places]) / unit
    alike = np.abs(steps) < _ALIKE
    count = alike.sum(axis=0, dtype=np.float32)
    gap = np.where(count >= _FEWEST_ALIKE, (steps * alike).sum(axis=0) / np.maximum(count, 1), 0)
    gap[(gap < 0) & (steps.max(axis=0) >= _ALIKE)] = 0  # that is the object's own skirt; lowering it leaves a dark ring
    estimate[y, x] += unit * (gap - gap.clip(-_LEFT, _LEFT))
