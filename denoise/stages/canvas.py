"""A region of an image on its way from the coarsest scale to the finest."""

import numpy as np

from denoise.compiled import Floats, compiled
from denoise.noise import impulses
from denoise.noise.profile import Noise, along
from denoise.planes import BINOMIAL_3, SCALES, enlarge, from_opponent, pyramid, smooth, to_opponent
from denoise.stages.marks import Marks

Box = tuple[slice, ...]  # rows and columns

# Means are restored over blocks of this many pixels, so regions must start at its multiples.
BLOCK = 16
MEAN_REACH = 2 * BLOCK


class Canvas:
    """The noisy pyramid, and the estimate of the clean picture at the current scale.

    Both hold opponent channels of brightness. The estimate covers only `box`, which `move_to` narrows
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
        self._set_box((slice(0, self.estimate.shape[1]), slice(0, self.estimate.shape[2])))

    def _set_box(self, box: Box) -> None:
        self.box = box
        self._noisy_here = np.ascontiguousarray(self._noisy[self.scale][:, *box])
        self.marks = None if self._marks is None else Marks(self._marks[self.scale][:, *box])

    def noisy(self) -> Floats:
        """The noisy planes under the estimate. At full size, dense impulses take the estimate's value."""
        if self.scale or self.marks is None:
            return self._noisy_here
        noisy, estimate = from_opponent(self._noisy_here), from_opponent(self.estimate)
        return to_opponent(_refilled(noisy, estimate, self.marks.planes))

    def move_to(self, scale: int, keep: Box | None = None, margin: int = 0) -> None:
        """Enlarge the estimate until it is at `scale`.

        Then drop what lies more than `margin` pixels of that scale from `keep`, a box at full size.
        """
        box, size, before = self.box, 1 << scale, self.scale
        while self.scale > scale:
            self.scale -= 1
            sizes = self._noisy[self.scale].shape[1:]
            box = tuple(slice(2 * side.start, min(2 * side.stop, n)) for side, n in zip(box, sizes, strict=True))
            self.estimate = enlarge(self.estimate, box[0].stop - box[0].start, box[1].stop - box[1].start)
        if keep is not None:
            inner = tuple(
                slice(max(now.start, kept.start // size - margin), min(now.stop, -(-kept.stop // size) + margin))
                for now, kept in zip(box, keep, strict=True)
            )
            self.estimate, box = np.ascontiguousarray(self.estimate[:, *relative(inner, box)]), inner
        if (scale, box) != (before, self.box):
            self._set_box(box)

    def result(self, keep: Box) -> Floats:
        """The grey or RGB brightnesses of `keep`, from a full-size estimate. This uses the canvas up."""
        # A filter that adapts to its input treats the two tails of skewed noise differently, which would
        # darken shot noise, so the noisy means are restored. Under dense impulses those are biased instead.
        if self.marks is None:
            self.move_to(0, keep, MEAN_REACH)
            self.estimate += local_means(self._noisy_here - self.estimate)
        planes = from_opponent(np.ascontiguousarray(self.estimate[:, *relative(keep, self.box)]))
        if self.noise.bias.any():
            for plane in planes:
                plane -= along(self.noise.bias, plane)
        return planes


def local_means(planes: Floats) -> Floats:
    """Smooth means of (C, H, W) planes, reaching `MEAN_REACH` pixels: too smooth to hold any grain."""
    levels = pyramid(planes, BLOCK.bit_length())
    means = np.stack([smooth(plane, BINOMIAL_3) for plane in levels.pop()])
    for finer in reversed(levels):
        means = enlarge(means, finer.shape[1], finer.shape[2])
    return means


def relative(inner: Box, outer: Box) -> Box:
    """`inner` as an index into an array that covers `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


@compiled
def _refilled(noisy: Floats, estimate: Floats, marks: Floats) -> Floats:
    refilled = np.empty_like(noisy)
    target, observed, estimated, mark = refilled.ravel(), noisy.ravel(), estimate.ravel(), marks.ravel()
    for x in range(len(target)):
        target[x] = observed[x] + abs(mark[x]) * (estimated[x] - observed[x])
    return refilled
