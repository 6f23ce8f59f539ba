"""A region of an image on its way through the stages."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from denoise.noise.model import NoiseModel
from denoise.pilot.estimate import Estimate, Noisy
from denoise.pyramid import SCALES, Box, Floats, blur, enlarge, from_opponent, pyramid, to_opponent
from denoise.tiles import relative, whole


class Canvas:
    """The noisy pyramid, and the estimate of the clean picture at the current scale, in opponent channels.

    With the pilot's estimate it starts at full size, and otherwise from a blur at the coarsest scale. The estimate
    covers only `box`, which `move_to` narrows as less and less of the surroundings can affect the result.
    """

    def __init__(self, noisy: Noisy, noise: NoiseModel, piloted: Estimate | None = None) -> None:
        self.noise, self._neighbours = noise, noisy.neighbours
        self.scale = 0 if piloted else SCALES - 1
        self._noisy = pyramid(noisy.planes, self.scale + 1)
        self._marks = None if noisy.marks is None else pyramid(noisy.marks, self.scale + 1)
        self.estimate = piloted.planes.copy() if piloted else np.ascontiguousarray(blur(self._noisy[-1]))
        self._piloted = replace(piloted, planes=self.estimate) if piloted else None  # for its levels and doubts
        self.box = whole(self.estimate.shape[1:])

    @property
    def marks(self) -> Floats | None:
        """The marks under the estimate. At coarser scales they are means."""
        return None if self._marks is None else self._marks[self.scale][:, *self.box]

    @property
    def piloted(self) -> Estimate | None:
        """What the pilot knew of the pixels under the estimate."""
        return self._piloted[self.box] if self._piloted else None

    @property
    def neighbours(self) -> Floats | None:
        """How the neighbouring planes differ from the noisy pixels under the estimate."""
        return None if self._neighbours is None else self._neighbours[:, :, *self.box]

    def noisy(self) -> Floats:
        """The noisy planes under the estimate. At full size, dense impulses take the estimate's value."""
        noisy, marks = self._noisy[self.scale][:, *self.box], self.marks
        if self.scale or marks is None:
            return noisy
        return noisy + to_opponent(np.abs(marks) * from_opponent(self.estimate - noisy))

    def copy(self) -> Self:
        """A canvas that can go on by itself."""
        other = copy(self)
        other.estimate = self.estimate.copy()
        return other

    def move_to(self, scale: int, keep: Box | None = None, margin: int = 0) -> None:
        """Enlarge the estimate until it is at `scale`.

        Then drop what lies more than `margin` pixels of that scale from `keep`, a box at full size.
        """
        box, size = self.box, 1 << scale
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
        self.box = box
