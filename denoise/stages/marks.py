"""What the places of dense impulses tell a regressor."""

from functools import cached_property

import numpy as np

from denoise.compiled import Floats
from denoise.planes import BINOMIAL_3, BINOMIAL_5, smooth, to_opponent, window

_BOX_7 = window(*[1] * 7)


class Marks:
    """+1 at a bright impulse and -1 at a dark one, in the grey or RGB channels; their means at coarser scales."""

    def __init__(self, planes: Floats) -> None:
        self.planes = np.ascontiguousarray(planes)

    @cached_property
    def leanings(self) -> list[list[Floats]]:
        """For each opponent channel, which way the impulses around a pixel lean. That betrays clipping."""
        return [[lean, smooth(lean, BINOMIAL_3), smooth(lean, _BOX_7)] for lean in to_opponent(self.planes)]

    @cached_property
    def _trust(self) -> list[Floats]:
        marked = np.abs(self.planes)
        trusted = np.subtract(1.05, marked[0] if len(marked) == 1 else marked.mean(axis=0))
        return [smooth(trusted, taps) for taps in (BINOMIAL_3, BINOMIAL_5)]

    def trusted_means(self, residual: Floats) -> list[Floats]:
        """Two local means of a residual that is zero at the impulses, over the other pixels."""
        means = [smooth(residual, taps) for taps in (BINOMIAL_3, BINOMIAL_5)]
        return [np.divide(mean, trust, out=mean) for mean, trust in zip(means, self._trust, strict=True)]
