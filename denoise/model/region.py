"""Denoise a region of a plane by its plan: prepare it, estimate it, and work out the change to its pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import FARTHEST, to_brightness, working_type
from denoise.model.plan import Plan
from denoise.noise import impulses, inpainting, padding
from denoise.noise.padding import union
from denoise.pilot.estimate import Noisy
from denoise.pyramid import MEAN_HALO, Box, Floats, Mask, from_opponent, to_opponent
from denoise.stages import Filter, finishing
from denoise.tiles import aligned, grown, light_jobs, over_tiles, relative

TILE = (320, 1024)  # for the steps around the filter, whose halos are cheap
_REPAIR_HALO = impulses.HALO + inpainting.HALO + 1  # impulses, holes and defects
_PREPARE_HALO = aligned(_REPAIR_HALO + padding.HALO)
HALO = 2 * MEAN_HALO + _PREPARE_HALO  # beyond the filter's own
# A difference that is large in luma and both chromas. With none, the pilot would take the noise for still texture.
_ABSENT = np.array([1, 3, 9], np.float32)[:, None, None]
_POLISH = 0.2  # of the level, for each unit of strength above 1: detail this faint is smoothed away


@dataclass
class Region:
    """Grey or RGB `pixels`, whose first lies at `origin` in their plane, on their way through a filter."""

    plan: Plan
    filter: Filter
    pixels: NDArray[Any]
    origin: tuple[int, int]
    excluded: Mask | None = None
    neighbours: Sequence[Sequence[NDArray[Any]]] = ()  # the same pixels of other planes, in the pilot's groups
    stripes: Floats | None = None  # (C, H, W) brightnesses to subtract

    def estimate(self, keep: Box, jobs: int) -> None:
        """Work out all that `change` needs for the tiles of `keep`."""
        shape, noise = self.pixels.shape[:2], self.filter.noise
        planes = np.empty((3 if noise.colour else 1, *shape), np.float32)
        self._noisy = Noisy(
            planes,
            np.empty_like(planes) if noise.impulses.dense else None,
            self.plan.gains.of_blocks(*self.origin, shape),
            np.empty((len(self.neighbours), *planes.shape), np.float32) if self.neighbours else None,
            tuple(map(len, self.neighbours)),
        )
        self._unchanged = np.zeros(shape, bool)
        repairs = self.plan.defects or noise.impulses.share or noise.impulses.hot or noise.impulses.lone
        self._repaired = np.zeros_like(planes) if repairs else None
        self._mean_halo = 2 * MEAN_HALO if self.plan.counted else max(MEAN_HALO, self.filter.mean_reach)
        estimated = grown(keep, self._mean_halo, shape)
        over_tiles(
            self._prepare,
            grown(estimated, self.filter.halo, shape),
            TILE,
            jobs if repairs else light_jobs(keep, jobs, passes=6),
        )
        stronger = np.maximum(self._strengths[:, 0], 1)
        chosen = self.filter if stronger.max() == 1 else self.filter.strengthened(stronger)
        self._estimate = chosen.estimate(self._noisy, estimated, jobs)

    @property
    def _strengths(self) -> Floats:
        luma, chroma = self.plan.strengths
        return np.array([luma, chroma, chroma][: len(self._noisy.planes)], np.float32)[:, None, None]

    def _prepare(self, tile: Box) -> None:
        """Fill in what is not picture, and the impulses."""
        shape, noise = self.pixels.shape[:2], self.filter.noise
        seen = grown(tile, _PREPARE_HALO, shape)
        missing, unchanged = self.plan.padding.find(self.pixels[seen])
        excluded = None if self.excluded is None else self.excluded[seen]
        missing, unchanged = union(missing, excluded), union(unchanged, excluded)
        if unchanged is not None:
            self._unchanged[tile] = unchanged[relative(tile, seen)]

        floats = self.pixels.dtype.kind == "f"
        holes = missing is not None or (floats and not np.isfinite(self.pixels[seen]).all())
        around = grown(tile, _REPAIR_HALO if holes or self._repaired is not None else 0, shape)
        inner, planes = relative(tile, around), to_brightness(self.pixels[around], noise.low, noise.high)
        if missing is not None:
            planes[:, missing[relative(around, seen)]] = np.nan
        lost = np.isnan(planes) if holes else None
        for plane, own in zip(planes, lost, strict=True) if lost is not None else ():
            inpainting.inpaint(plane, own)
        if self._repaired is not None:
            self._repair(planes, around, tile, self._repaired)
        planes = planes[:, *inner]
        self._noisy.planes[:, *tile] = to_opponent(planes if self.stripes is None else planes - self.stripes[:, *tile])
        if self._noisy.neighbours is not None:
            repaired = None if self._repaired is None else self._repaired[:, *tile] != 0
            untrue = union(None if lost is None else lost[:, *inner], repaired)
            groups = [[other[tile] for other in group] for group in self.neighbours]
            compare(self.pixels[tile], groups, noise.span, untrue, self._noisy.neighbours[:, :, *tile])

    def _repair(self, planes: Floats, around: Box, tile: Box, repaired: Floats) -> None:
        inner, noise = relative(tile, around), self.filter.noise
        before = planes[:, *inner].copy()
        if self.plan.defects:
            self.plan.defects.repair(
                planes, (self.origin[0] + around[0].start, self.origin[1] + around[1].start), noise
            )
        marks = impulses.remove(planes, noise)
        if marks is not None and self._noisy.marks is not None:
            self._noisy.marks[:, *tile] = marks[:, *inner]
        repaired[:, *tile] = planes[:, *inner] - before

    def change(self, tile: Box) -> tuple[Floats, int]:
        """What to add to the brightnesses of a tile, (C, H, W), and how many of its pixels were replaced."""
        around, noise = grown(tile, self._mean_halo, self.pixels.shape[:2]), self.filter.noise
        inner, strengths = relative(tile, around), self._strengths
        noisy, estimate = self._noisy.planes[:, *around], self._estimate[:, *around]
        if self.plan.counted:
            change = finishing.counted_change(noisy, estimate, inner)
        else:
            change = finishing.change(noisy, estimate, noise, self.filter.mean_reach, inner)
        if strengths.max() > 1 and not self.plan.counted:
            change -= finishing.faint_detail(estimate, noise, _POLISH * (strengths - 1).clip(0))[:, *inner]
        if self.stripes is not None:
            change -= to_opponent(self.stripes[:, *tile])
        replaced, unchanged = 0, self._unchanged[tile]
        if self._repaired is not None:
            change += to_opponent(self._repaired[:, *tile])
            replaced = int(np.count_nonzero(self._repaired[:, *tile].any(axis=0) & ~unchanged))
        if strengths.min() < 1:
            change *= np.minimum(strengths, 1)
        if unchanged.any():
            change[:, unchanged] = 0
        return from_opponent(change), replaced


def compare(
    pixels: NDArray[Any],
    groups: Sequence[Sequence[NDArray[Any]]],
    span: float,
    untrue: Mask | None,
    differences: Floats,
) -> None:
    """Fill `differences` with `Noisy.neighbours`. Where the plane itself has no true value, they do not differ."""
    own = pixels.astype(working_type(pixels.dtype))
    for group, target in zip(groups, differences, strict=True):
        with np.errstate(invalid="ignore", over="ignore"):
            total = own * -len(group)
            for other in group:
                total += other
            total *= 1 / (max(1, len(group)) * span)
        planes = np.atleast_3d(total).transpose(2, 0, 1)
        if pixels.dtype.kind == "f":
            planes = np.where(np.abs(planes) < FARTHEST, planes, _ABSENT[: len(planes)])
        target[...] = to_opponent(
            (planes if untrue is None else np.where(untrue, 0, planes)).astype(np.float32, copy=False)
        )
