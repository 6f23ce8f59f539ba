"""Beside a very bright object the pilot's bytes overflow, and it leaves the noise. This takes out the worst of it."""

import numpy as np

from denoise.noise.ranks import neighbours_set
from denoise.pilot import inputs
from denoise.pilot.inputs import Bytes
from denoise.pyramid import Floats

HALO = 1  # beyond the network's, which is far wider than the search for overflows
_AGREE = 3  # neighbours that lie within `_FLAT` levels of each other show a flat ground
_FLAT, _LARGEST = 1.5, 5  # levels; a pixel further from that ground is no noise
_SHARE = np.float32(0.8)
_AROUND = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]


def remove(estimate: Floats, given: Bytes, level: Floats) -> None:
    """In place, move a pixel there that lies a little below or above all its neighbours towards their flat ground."""
    overflowed = (given[inputs.FINE].min(axis=0) == 1) | (given[inputs.FINE].max(axis=0) == 255)
    if not overflowed.any():
        return
    rows, columns = np.divmod(np.flatnonzero(overflowed | (neighbours_set(overflowed) > 0)), level.shape[1])
    unit, width = np.tile(level[rows, columns], 4), estimate.shape[1] + 2
    y, x = (np.concatenate([2 * at + k for k in ks]) for at, ks in ((rows, (0, 0, 1, 1)), (columns, (0, 1, 0, 1))))
    padded, places = np.pad(estimate, 1, "reflect").ravel(), (y + 1) * width + x + 1
    own, around = padded[places], np.array([padded.take(places + dy * width + dx) for dy, dx in _AROUND])
    for sign, outside in ((1, own < around.min(axis=0)), (-1, own > around.max(axis=0))):
        nearest = np.sort(sign * around[:, outside], axis=0)[:_AGREE]
        gap = nearest.mean(axis=0) - sign * own[outside]
        speck = (nearest[-1] - nearest[0] < _FLAT * unit[outside]) & (gap < _LARGEST * unit[outside])
        estimate[y[outside], x[outside]] += sign * _SHARE * gap * speck
