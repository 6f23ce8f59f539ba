"""What the pilot for stacks is told of the neighbouring planes, and how it mixes them in.

A small network cannot carry fine texture from many planes through its layers. So it also gives a weight to each
group of planes, and to a first merge of them all, and the weighted differences go round it.
"""

import numpy as np

from denoise.pilot.inputs import CHANNELS, MARKS, STEPS, ZERO, Bytes, to_blocks, to_bytes
from denoise.pyramid import Floats, blur

GROUPS = tuple(tuple(side * k for k in ks) for ks in ((1,), (2,), range(3, 7), range(7, 16)) for side in (-1, 1))
REACH = 15
# Its further inputs: how each group's mean and the merge differ from the plane itself, in blocks; how many planes
# each group really has; and how far each departs from the plane by more than noise.
DIFFERENCES = slice(CHANNELS, CHANNELS + 4 * (len(GROUPS) + 1))
PRESENT = slice(DIFFERENCES.stop, DIFFERENCES.stop + len(GROUPS))
DEPARTURES = slice(PRESENT.stop, PRESENT.stop + len(GROUPS))
WEIGHTS = slice(6, 7 + len(GROUPS))  # of its outputs
WEIGHT_STEP = 1 / 128
HALO = 2  # pixels, beyond that of the other inputs

_MOST_OWN = 1.2  # in squared levels; what all groups' differences share, up to this, is the plane's own noise
# A departure counts this many times, since unlike noise it is alike in all groups and does not average out.
_WARINESS = 4


def with_neighbours(given: Bytes, level: Floats, differences: Floats, counts: tuple[int, ...]) -> Bytes:
    """What `inputs.encode` gave, for the pilot for stacks. `differences` are (groups, H, W)."""
    blocks = np.stack([to_blocks(each) for each in differences])
    blocks *= STEPS / level
    blocks.clip(-127, 127, out=blocks)
    inputs = np.empty((DEPARTURES.stop - CHANNELS + MARKS.start, *blocks.shape[2:]), np.uint8)
    inputs[: MARKS.start] = given[: MARKS.start]
    compared, present, departures = np.split(inputs[MARKS.start :], [-2 * len(GROUPS), -len(GROUPS)])

    planes = np.array(counts, np.float32)[:, None, None]
    variances = 1 / np.maximum(planes, 1e-6)  # of each group's mean
    energies = blur(blur(np.einsum("gphw,gphw->ghw", blocks, blocks))) / (4 * STEPS**2)
    excess = np.where(planes > 0, energies - variances, np.float32(_MOST_OWN))
    excess -= np.minimum(excess.min(axis=0), _MOST_OWN)
    weights = 1 / (variances + _WARINESS * excess)
    weights /= 1 + weights.sum(axis=0)

    to_bytes(np.einsum("gphw,ghw->phw", blocks, weights), compared[-4:])
    to_bytes(blocks.reshape(-1, *blocks.shape[2:]), compared[:-4])
    present[...] = ZERO + np.rint(2 * STEPS * np.sqrt(planes / [[[len(group)]] for group in GROUPS]))
    to_bytes(4 * STEPS * excess / (excess + 0.5) * (planes > 0), departures)
    return inputs


def mixed_in(given: Bytes, outputs: Floats) -> Floats:
    """The weighted differences, (4, h, w) in the bytes' steps. `outputs` are the network's, less `ZERO`."""
    differences = np.subtract(given[MARKS.start : -2 * len(GROUPS)], ZERO, dtype=np.float32)
    blocks = differences.reshape(-1, 4, *given.shape[1:])
    mixed: Floats = np.einsum("gphw,ghw->phw", blocks, outputs[WEIGHTS] * np.float32(WEIGHT_STEP))
    return mixed
