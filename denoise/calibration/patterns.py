"""Take a sensor's fixed pattern out of a burst's references.

Every frame has the same hot pixels and stripes, so the mean of the other frames has them too, and a model would
learn to keep them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from denoise.noise import impulses, peaks
from denoise.noise.model import Impulses, NoiseModel
from denoise.pyramid import Floats

_SMALLEST = 32  # pixels a side
_WIDEST = 0.01  # the penalty on a stripe's offset, which leaves patterns more than 20 pixels wide to the scene
_STRONGEST = 2  # noise levels; stronger lines are the scene's
_WHITE = (-0.8, -0.5)  # the second differences of independent offsets have a correlation of -2/3


def remove(references: Sequence[Floats], noise: NoiseModel) -> bool:
    """Change (C, H, W) brightnesses in place, and say whether they had a pattern."""
    planes = [plane for each in references for plane in each if min(plane.shape) >= _SMALLEST]
    if not planes:
        return False
    found = [peaks.find(plane, noise) for plane in planes]
    heights, bare = (np.concatenate([getattr(each, name) for each in found]) for name in ("heights", "bare"))
    hot = peaks.least_fault(heights, bare, sum(plane.size for plane in planes))
    for plane in planes if hot else ():
        impulses.remove(plane[None], replace(noise, impulses=Impulses(hot=hot)))
    striped = [_destripe(side, noise) for side in (planes, [plane.T for plane in planes])]
    return bool(hot) or any(striped)


def _destripe(planes: Sequence[Floats], noise: NoiseModel) -> bool:
    """Remove the columns' offsets, if the planes' upper and lower halves agree on some that look like a sensor's."""
    halves = [[np.median(np.diff(half, 2, axis=1), axis=0) for half in np.array_split(plane, 2)] for plane in planes]
    upper, lower = np.concatenate(halves, axis=1)
    limit = 4.5 * float(np.median(np.abs(upper + lower))) / 2  # three deviations; a line beyond that is the scene's
    upper, lower = upper.clip(-limit, limit), lower.clip(-limit, limit)
    shared, both = float(upper @ lower), (upper + lower) / 2
    if (
        shared <= 0.4 * np.sqrt((upper @ upper) * (lower @ lower))
        or not _WHITE[0] < upper[1:] @ lower[:-1] / shared < _WHITE[1]
    ):
        return False
    if shared / len(both) / 6 > (_STRONGEST * noise.typical_level) ** 2:
        return False
    for plane, (top, bottom) in zip(planes, halves, strict=True):
        second = np.diff(np.eye(plane.shape[1]), 2, axis=0)
        seen = ((top + bottom) / 2).clip(-limit, limit) * shared / (both @ both)
        plane -= np.linalg.solve(second.T @ second + _WIDEST * np.eye(plane.shape[1]), second.T @ seen).astype(
            np.float32
        )
    return True
