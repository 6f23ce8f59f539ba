"""Choose how strong a noise to tell the pilot of.

A level and a grain do not say all about a spectrum, and the pilot keeps what it does not expect. On some devices
it does 0.4 dB better for being told a fifth more.
"""

from dataclasses import replace

import numpy as np

from denoise.calibration.channels import ChannelData
from denoise.calibration.examples import Example, denoised
from denoise.parallel import thread_map
from denoise.pilot.estimate import Pilot
from denoise.pyramid import to_opponent
from denoise.stages import Cascade

_LOGS = np.array([-0.12, 0, 0.12, 0.24, 0.4])  # of the boosts that are tried
_PIXELS = 400_000
_SHARE = 0.5  # of the best boost's logarithm: a stage can smooth further, but cannot bring back lost detail


def best_boost(data: ChannelData, pilot: Pilot) -> tuple[float, float]:
    """For luma and for chroma, by the training examples' mean PSNR."""
    examples = data.training[:: 1 + sum(example.clean[0].size for example in data.training) // _PIXELS]

    def errors(example: Example) -> np.ndarray:
        cascades = (Cascade(data.noise, replace(pilot, turns=1, boost=(boost, boost)), ()) for boost in np.exp(_LOGS))
        return np.array(
            [np.square(to_opponent(denoised(each, example) - example.clean)).mean(axis=(1, 2)) for each in cascades]
        )

    squared = np.array(thread_map(errors, examples)) + 1e-20
    scores = (squared / squared.sum(axis=2).min(axis=1)[:, None, None]).mean(axis=0)
    return _least(scores[:, 0]), _least(scores[:, 1:].sum(axis=1)) if data.noise.colour else 1.0


def _least(scores: np.ndarray) -> float:
    """A boost towards the bottom of a parabola through the best score and its neighbours."""
    middle = int(np.clip(np.argmin(scores), 1, len(scores) - 2))
    curve = np.polyfit(_LOGS[middle - 1 : middle + 2], scores[middle - 1 : middle + 2], 2)
    between = np.linspace(_LOGS[middle - 1], _LOGS[middle + 1], 25)
    return round(float(np.exp(_SHARE * between[np.argmin(np.polyval(curve, between))])), 3)
