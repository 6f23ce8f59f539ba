"""Take a sensor's fixed pattern out of a burst's references.

Every frame has the same hot pixels and stripes, so the mean of the other frames has them too, and a model would
learn to keep them.
"""

from collections.abc import Sequence
from dataclasses import replace

from denoise.noise import impulses, peaks, stripes
from denoise.noise.model import Impulses, NoiseModel
from denoise.pyramid import Floats


def remove(references: Sequence[Floats], noise: NoiseModel) -> bool:
    """Change (C, H, W) brightnesses in place, and say whether they had a pattern."""
    planes = [plane for each in references for plane in each if min(plane.shape) >= stripes.SMALLEST]
    if not planes:
        return False
    hot = peaks.least_fault([peaks.find(plane, noise) for plane in planes], sum(plane.size for plane in planes))
    for plane in planes if hot else ():
        impulses.remove(plane[None], replace(noise, impulses=Impulses(hot=hot)))
    striped = [_destripe(side, noise) for side in (planes, [plane.T for plane in planes])]
    return bool(hot) or any(striped)


def _destripe(planes: Sequence[Floats], noise: NoiseModel) -> bool:
    found = stripes.column_offsets(planes, noise.typical_level)
    for plane, offsets in zip(planes, found, strict=True) if found else ():
        plane -= offsets
    return found is not None
