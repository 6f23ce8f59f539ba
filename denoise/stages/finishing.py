"""From a filter's estimate to the change that is made to the noisy planes."""

import numpy as np

from denoise.noise import clipping
from denoise.noise.model import NoiseModel
from denoise.pyramid import Box, Floats, blur, enlarge, from_opponent, local_means, pyramid, to_opponent

_GLIMMER = np.float32(1e-9)  # in brightness; keeps a divisor above 0


def change(noisy: Floats, estimate: Floats, noise: NoiseModel, mean_reach: int, box: Box) -> Floats:
    """The change to a `box` of opponent planes, which go on for the filter's `mean_reach` beyond it."""
    difference = estimate - noisy
    # A filter that adapts to its input treats the two tails of skewed noise differently, which would
    # darken shot noise, so the noisy means are restored.
    made = difference[:, *box] - local_means(difference, mean_reach)[:, *box] if mean_reach else difference[:, *box]
    if noise.bias is not None:
        made -= to_opponent(clipping.undo(from_opponent(noisy[:, *box] + made), noise.bias))
    return made


def counted_change(noisy: Floats, estimate: Floats, box: Box) -> Floats:
    """Likewise where most pixels caught no photon, from planes that go on for twice `MEAN_HALO`.

    Excess light is taken by a factor, so that none falls below 0. That leaves some, so it is done twice.
    """
    light, caught = np.maximum(from_opponent(estimate), 0), local_means(np.maximum(from_opponent(noisy), 0))
    for _ in range(2):
        means = local_means(light) + _GLIMMER
        light = light * np.minimum(caught / means, 1) + np.maximum(caught - means, 0)
    made: Floats = (to_opponent(light) - noisy)[:, *box]
    return made


def faint_detail(estimate: Floats, noise: NoiseModel, shares: Floats) -> Floats:
    """The detail that is fainter than these shares of the level. A filter told of too much noise leaves such grain."""
    levels, faint = pyramid(estimate, 3), None
    threshold = shares * np.array([noise.level_at(levels[2][0], 0, c) for c in range(len(estimate))], np.float32)
    for planes in reversed(levels):
        detail = planes - blur(blur(planes))
        if faint is not None:
            threshold, faint = (enlarge(each, *planes.shape[1:]) for each in (threshold, faint))
            faint = blur(blur(faint))
        detail *= threshold**2 / (blur(detail * detail) + threshold**2 + 1e-30)
        faint = detail if faint is None else detail + faint
    assert faint is not None
    return faint
