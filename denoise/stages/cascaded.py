"""The blocks of stages that work with no pilot, and of the guided stages. Their loops are compiled."""

from collections.abc import Callable
from functools import partial

import numpy as np

from denoise.pyramid import Floats, to_opponent
from denoise.stages import gates, guides, patches
from denoise.stages.blocks import Block, Fill, View, copying
from denoise.stages.smoothing import BINOMIAL_3, BINOMIAL_5, pad, smooth, window

_LUMA_DISCOUNT = np.float32(1.8)  # how much less a luma edge counts than a chroma edge, in chroma's gates
_BLUR_SHARE = np.float32(0.7)  # of the smoothed residual, which shows the edges that a blurred estimate lacks
_UNTRUSTED = 0.05  # the weight of an impulse in a mean, so that a cluster of them still has one
_BOX_7 = window(*[1] * 7)
_IMPORTANCE = (1, 1, 1, 0.7, 0.6)


def _padded(view: View, c: int) -> tuple[Floats, Floats, Floats]:
    noisy = np.ascontiguousarray(view.noisy[c])
    return pad(noisy, patches.MARGIN), pad(view.estimate[c], patches.MARGIN), view.level(c)


def _smoothed(view: View, c: int) -> Floats:
    return smooth(view.residual[c], BINOMIAL_3)


def _in_levels(planes: list[Floats], view: View, c: int) -> Fill:
    return copying([plane / view.level(c) for plane in planes])


def _around(rows: Callable[..., None], view: View, c: int) -> Fill:
    return partial(rows, *view.shared(_padded, c))


def other_channels(view: View, c: int) -> Fill:
    """A camera's noise is correlated across channels, so the others' residuals tell of this one's."""
    others = [other for other in range(3) if other != c]
    return _in_levels([p for other in others for p in (view.residual[other], view.shared(_smoothed, other))], view, c)


def trusted_means(view: View, c: int) -> Fill:
    """Two local means of the residual, which is zero at the impulses, over the other pixels."""
    assert view.canvas.marks is not None
    trust = np.float32(1 + _UNTRUSTED) - np.abs(view.canvas.marks).mean(axis=0)
    return _in_levels(
        [smooth(view.residual[c], taps) / smooth(trust, taps) for taps in (BINOMIAL_3, BINOMIAL_5)], view, c
    )


def leanings(view: View, c: int) -> Fill:
    """Which way the impulses around a pixel lean. That betrays clipping."""
    assert view.canvas.marks is not None
    lean = np.ascontiguousarray(to_opponent(view.canvas.marks)[c])
    return copying([lean, smooth(lean, BINOMIAL_3), smooth(lean, _BOX_7)])


def second_opinions(view: View, c: int) -> Fill:
    """What non-local means and block transforms make of the pixel."""
    return _in_levels(guides.guides(np.ascontiguousarray(view.noisy[c]), view.estimate[c], view.level(c)), view, c)


def structure(view: View, c: int, blurred: bool) -> Fill:
    """The gates. The first estimate at a scale is `blurred`, so the noisy picture has to show where the edges are."""
    edges = [
        (
            view.estimate[own] + _BLUR_SHARE * view.shared(_smoothed, own) if blurred else view.estimate[own],
            view.level(own),
        )
        for own in view.channels
    ]
    if c:
        edges.append((view.estimate[0], view.level(0) * _LUMA_DISCOUNT))
    sums = gates.structure(edges, [(view.residual[own], view.level(own)) for own in view.channels])
    luma = view.estimate[0].copy()
    return lambda top, stack, first: gates.gate_rows(sums, luma, top, stack)


BLOCKS = {
    "patch": Block(patches.PATCH_FEATURES, patches.MARGIN, partial(_around, patches.patch_rows)),
    "sides": Block(patches.SIDE_FEATURES, patches.MARGIN, partial(_around, patches.side_rows)),
    "other channels": Block(4, 1, other_channels, ("colour",)),
    "trusted means": Block(2, 2, trusted_means, ("marks",)),
    "leanings": Block(3, 3, leanings, ("marks",)),
    "guides": Block(guides.GUIDES, guides.HALO, second_opinions),
    "first gates": Block(gates.GATES, gates.HALO, partial(structure, blurred=True), importance=_IMPORTANCE),
    "later gates": Block(gates.GATES, gates.HALO, partial(structure, blurred=False), importance=_IMPORTANCE),
}
