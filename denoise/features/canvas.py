"""A region of an image on its way from the coarsest scale to the finest."""

import numpy as np

from denoise.compiled import ZERO, Floats, compiled
from denoise.noise import impulses
from denoise.noise.profile import Noise
from denoise.planes import BINOMIAL_3, SCALES, enlarge, from_opponent, pyramid, smooth, to_opponent

Box = tuple[slice, ...]  # rows and columns

# Means are restored over blocks of this many pixels, so regions must start at its multiples.
BLOCK = 16
MEAN_REACH = 2 * BLOCK


class Canvas:
    """The noisy pyramid, and the estimate of the clean picture at the current scale.

    Both hold opponent channels of brightness. The estimate covers only `box`, which `trim` narrows
    as less and less of the surroundings can affect the result.
    """

    def __init__(self, planes: Floats, noise: Noise) -> None:
        """Start from (C, H, W) grey or RGB brightnesses. Their impulses are filled in, in place."""
        marks = impulses.remove(planes, noise)
        self.noise = noise
        self._noisy = pyramid(to_opponent(planes))
        self._marks = None if marks is None else pyramid(marks)
        self.scale = SCALES - 1
        self.estimate = np.stack([smooth(plane, BINOMIAL_3) for plane in self._noisy[-1]])
        self.box: Box = (slice(0, self.estimate.shape[1]), slice(0, self.estimate.shape[2]))

    def marks(self) -> Floats | None:
        """Where dense impulses were, in the grey or RGB channels; see `impulses.remove`."""
        return None if self._marks is None else self._within(self._marks)

    def noisy(self) -> Floats:
        """The noisy planes under the estimate. At full size, dense impulses take the estimate's value."""
        noisy = self._within(self._noisy)
        if self.scale or (marks := self.marks()) is None:
            return noisy
        residual = from_opponent(noisy - self.estimate)
        _clear_marked(residual.ravel(), marks.ravel())
        return self.estimate + to_opponent(residual)

    def _within(self, levels: list[Floats]) -> Floats:
        return np.ascontiguousarray(levels[self.scale][:, *self.box])

    def descend(self, scale: int) -> None:
        """Enlarge the estimate until it is at `scale`."""
        while self.scale > scale:
            self.scale -= 1
            rows, columns = (
                slice(2 * side.start, min(2 * side.stop, size))
                for side, size in zip(self.box, self._noisy[self.scale].shape[1:], strict=True)
            )
            self.box = (rows, columns)
            self.estimate = enlarge(self.estimate, rows.stop - rows.start, columns.stop - columns.start)

    def trim(self, keep: Box, margin: int) -> None:
        """Drop what lies more than `margin` pixels of this scale from `keep`, a box at full size."""
        size = 1 << self.scale
        rows, columns = (
            slice(max(now.start, kept.start // size - margin), min(now.stop, -(-kept.stop // size) + margin))
            for now, kept in zip(self.box, keep, strict=True)
        )
        self.estimate = np.ascontiguousarray(self.estimate[:, *relative((rows, columns), self.box)])
        self.box = (rows, columns)

    def restore_means(self) -> None:
        """Give the full-size estimate the local means of the noisy picture.

        A filter that adapts to its input treats the two tails of skewed noise differently, which
        would darken shot noise. The correction is too smooth to bring noise back.
        """
        if self._marks is not None:
            return  # filling in so many pixels has biased the noisy means, and the regressors undid that
        lost = pyramid(self._noisy[0][:, *self.box] - self.estimate, BLOCK.bit_length())
        correction = np.stack([smooth(plane, BINOMIAL_3) for plane in lost.pop()])
        for finer in reversed(lost):
            correction = enlarge(correction, finer.shape[1], finer.shape[2])
        self.estimate += correction


def relative(inner: Box, outer: Box) -> Box:
    """`inner` as an index into an array that covers `outer`."""
    rows, columns = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
    return rows, columns


@compiled
def _clear_marked(values: Floats, marks: Floats) -> None:
    for x in range(len(values)):
        values[x] = values[x] if marks[x] == ZERO else ZERO
