"""The pilot's estimate of grey or colour planes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from denoise.noise.model import NoiseModel
from denoise.parallel import thread_map
from denoise.pilot import inputs, merging, specks
from denoise.pilot.inputs import Bytes, Told
from denoise.pilot.network import MULTIPLE, Network
from denoise.pyramid import Box, Floats, blur, enlarge, padded_to, repeated, shrink
from denoise.tiles import aligned, grown, halved, over_tiles, relative, tiles, whole

_TILE = (1640, 1640)  # large, since the halo is wide; the network's planes then take 100 MB
_FINE_TILE = (256, 1024)
_FINE_HALO = 12  # a multiple of 4, so that a tile starts on a block of the half-size estimate
# Further looks at a plane, the most useful first: an orientation, and a shift against the network's grids.
_LOOKS = ((3, (5, 3)), (5, (2, 5)), (6, (7, 6)), (1, (4, 4)), (2, (1, 7)), (4, (6, 1)), (7, (3, 2)))
_FAINTEST_EDGE = 0.3  # luma's energy, over that of chroma's noise, at which chroma follows it half as much
_FINE_MARGIN = 1.8  # chroma's finest detail is kept where its energy is more than this many times the noise's


@dataclass(frozen=True)
class Noisy:
    """(C, H, W) opponent brightnesses with their impulses filled in, and what else is known of them."""

    planes: Floats
    marks: Floats | None = None  # +1 and -1 where dense impulses were, in the grey or RGB channels
    gain: Floats | None = None  # multiplies the noise level of each 2×2 block
    neighbours: Floats | None = None  # (groups, C, H, W): the mean of each of `merging.GROUPS`, less these planes
    counts: tuple[int, ...] = ()  # of the planes in those groups

    def __getitem__(self, box: Box) -> Self:
        return self._each(lambda planes: planes[..., box[0], box[1]], lambda gain: gain[halved(box)])

    def channel(self, c: int) -> Self:
        """One channel. Only luma keeps the marks, as their mean."""
        marks = None if c or self.marks is None else self.marks.mean(axis=0, keepdims=True)
        neighbours = None if self.neighbours is None else self.neighbours[:, c, None]
        return replace(self, planes=self.planes[c, None], marks=marks, neighbours=neighbours)

    def mapped(self, change: Callable[[Floats], Floats]) -> Self:
        """With the same change to every plane, such as a flip."""
        return self._each(change, change)

    def padded(self) -> Self:
        """With sides that the network takes."""
        return self._each(partial(padded_to, multiple=MULTIPLE), partial(padded_to, multiple=MULTIPLE // 2))

    def shifted(self, shift: tuple[int, int]) -> Self:
        """Mirrored by `MULTIPLE` pixels along each axis, of which `shift` come before the planes."""

        def pad(planes: Floats, size: int) -> Floats:
            sides = [(by // size, MULTIPLE // size - by // size) for by in shift]
            return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + sides, "symmetric")

        return self._each(partial(pad, size=1), partial(pad, size=2))

    def reversed(self) -> Self:
        """With the neighbours before the plane and those after it exchanged."""
        order = np.arange(len(self.counts)) ^ 1
        neighbours = None if self.neighbours is None else self.neighbours[order]
        return replace(self, neighbours=neighbours, counts=tuple(self.counts[k] for k in order))

    def _each(self, full: Callable[[Floats], Floats], half: Callable[[Floats], Floats]) -> Self:
        marks, neighbours = (None if planes is None else full(planes) for planes in (self.marks, self.neighbours))
        return type(self)(
            full(self.planes), marks, None if self.gain is None else half(self.gain), neighbours, self.counts
        )


@dataclass(frozen=True)
class Estimate:
    """Denoised (C, H, W) opponent planes, and what the pilot knows of each 2×2 block of them."""

    planes: Floats
    levels: Floats  # of the noise
    doubts: Floats  # the log of the squared error that it expects, in levels

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        """Room for the estimate of planes of this shape."""
        blocks = shape[0], (shape[1] + 1) // 2, (shape[2] + 1) // 2
        return cls(*(np.empty(size, np.float32) for size in (shape, blocks, blocks)))

    def __getitem__(self, box: Box) -> Self:
        return type(self)(self.planes[:, *box], self.levels[:, *halved(box)], self.doubts[:, *halved(box)])

    def put(self, channel: int, box: Box, part: "Estimate") -> None:
        """Copy a single channel's estimate into a box."""
        target = self[box]
        target.planes[channel], target.levels[channel], target.doubts[channel] = (
            part.planes[0],
            part.levels[0],
            part.doubts[0],
        )


@dataclass(frozen=True, eq=False)
class Pilot:
    """A network, and how many looks it takes at each plane, each turned another way.

    It is told levels that are `boost` times the noise's, in luma and in chroma.
    """

    network: Network
    turns: int = 1
    boost: tuple[float, float] = (1.0, 1.0)

    @cached_property
    def _halo(self) -> int:
        return aligned(self.network.halo + specks.HALO, MULTIPLE) + (MULTIPLE if self.turns > 1 else 0)

    def halo(self, colour: bool) -> int:
        """How many pixels away the input can affect the estimate."""
        return aligned(self._halo) + (self._chroma_halo if colour else 0)

    @property
    def _chroma_halo(self) -> int:
        return 2 * self._halo + aligned(_FINE_HALO)

    def estimate(self, noisy: Noisy, noise: NoiseModel, box: Box, jobs: int) -> Estimate:
        """The estimate of which only `box`, whose corner lies on a `BLOCK`, is filled in."""
        noise = noise.times(np.array(self.boost)[[0, 1, 1][: len(noisy.planes)], None])
        result, told, shape = Estimate.empty(noisy.planes.shape), Told.of(noise, 0), noisy.planes.shape[1:]

        needed = grown(box, self._chroma_halo, shape) if noise.colour else box
        # The network's own threads share a single tile, since cutting it up would add more halo than they lose.
        threads = jobs if len(tiles(needed, _TILE)) == 1 else 1

        def luma(tile: Box) -> None:
            around = grown(tile, self._halo, shape)
            result.put(0, tile, self._run(noisy[around].channel(0), told, None, threads)[relative(tile, around)])

        over_tiles(luma, needed, _TILE, jobs // threads)
        if noise.colour:
            coarse = self._coarse_chroma(
                noisy[needed], result[needed].planes[0], noise, relative(box, needed), jobs, threads
            )
            finish = partial(_add_fine_chroma, result[needed], noisy[needed].planes, coarse, noise)
            over_tiles(finish, relative(box, needed), _FINE_TILE, jobs)
        return result

    def _coarse_chroma(
        self, noisy: Noisy, luma: Floats, noise: NoiseModel, box: Box, jobs: int, threads: int
    ) -> Estimate:
        """Both chroma planes at half size, where nearly all their detail and most of a camera's noise lie."""
        small = (len(luma) + 1) // 2, (luma.shape[1] + 1) // 2
        result, told = Estimate.empty((2, *small)), [Told.of(noise, c) for c in (1, 2)]

        def work(task: tuple[int, Box]) -> None:
            c, tile = task
            around = grown(tile, self._halo, small)
            large = tuple(slice(2 * side.start, 2 * side.stop) for side in around)
            found = self._run(noisy[large].channel(1 + c).mapped(shrink), told[c], shrink(luma[large]), threads)
            result.put(c, tile, found[relative(tile, around)])

        wanted = grown(halved(box), MULTIPLE, small)
        parts = tiles(wanted, _TILE, (jobs // threads + 1) // 2)
        thread_map(work, [(c, tile) for tile in parts for c in (0, 1)], jobs // threads)
        return result

    def _run(self, noisy: Noisy, told: Told, luma: Floats | None, threads: int = 1) -> Estimate:
        """The estimate of one channel."""
        padded, luma = noisy.padded(), None if luma is None else padded_to(luma, MULTIPLE)
        noise, level, doubt, given = self._turned(padded, told, luma, 0, threads)
        for count, (way, shift) in enumerate(_LOOKS[: self.turns - 1]):
            seen = (padded if count % 2 else padded.reversed()).shifted(shift)
            guide = None if luma is None else Noisy(luma).shifted(shift).planes
            noise += self._turned(seen, told, guide, way, threads)[0][shift[0] :, shift[1] :][whole(noise.shape)]
        if self.turns > 1:
            noise /= self.turns
        estimate = Estimate(np.subtract(padded.planes[0], noise, out=noise)[None], level[None], doubt[None])
        specks.remove(estimate.planes[0], given, level)
        return estimate[whole(noisy.planes.shape[1:])]

    def _turned(
        self, noisy: Noisy, told: Told, luma: Floats | None, way: int, threads: int
    ) -> tuple[Floats, Floats, Floats, Bytes]:
        """The noise as the network sees it when flipped down, flipped across or transposed, by the bits of `way`."""
        flips = np.s_[..., :: -1 if way & 1 else 1, :: -1 if way & 2 else 1]

        def turn(planes: Floats) -> Floats:
            return planes[flips].swapaxes(-1, -2) if way & 4 else planes[flips]

        noisy, conditions = noisy.mapped(turn), told.conditions * (inputs.TRANSPOSED if way & 4 else 1)
        marks = None if noisy.marks is None else noisy.marks[0]
        given, level, fine = inputs.encode(
            noisy.planes[0], told, noisy.gain, marks, None if luma is None else turn(luma)
        )
        if noisy.neighbours is not None:
            given, conditions[-1] = merging.with_neighbours(given, level, noisy.neighbours[:, 0], noisy.counts), 0
        blocks, doubt = self.network.noise(given, fine, conditions, threads)
        blocks *= level * np.float32(1 / inputs.STEPS)
        noise = inputs.from_blocks(blocks)
        return (noise.T if way & 4 else noise)[flips], level, doubt, given


def _add_fine_chroma(result: Estimate, noisy: Floats, coarse: Estimate, noise: NoiseModel, tile: Box) -> None:
    """Enlarge chroma's estimate, and add its finest detail: what follows luma's, and what stands out from the noise."""
    around = grown(tile, _FINE_HALO, noisy.shape[1:])
    chroma, luma, small = noisy[1:, *around], result.planes[0][around], coarse[halved(around)]
    means, grain, size = shrink(chroma), noise.grain[0, 1:, None, None].clip(0.3, 0.98), luma.shape
    levels, doubts = (repeated(planes, *means.shape[1:]) for planes in (small.levels / grain, small.doubts))
    fine, edges = chroma - enlarge(means, *size), luma - enlarge(shrink(luma), *size)

    def local(products: Floats) -> Floats:
        return blur(blur(shrink(products)))

    by_noise, shared, strength = (1 - grain**2) * levels**2, local(fine * edges), local(edges * edges)
    slope = shared / (strength + _FAINTEST_EDGE * by_noise)
    rest = local(fine * fine) - slope * (2 * shared - slope * strength)
    by_noise *= _FINE_MARGIN
    fine -= repeated(slope, *size) * edges
    fine *= repeated(by_noise / np.maximum(rest, by_noise), *size)  # Wiener's rule
    # Enlarging the change, and not the estimate, leaves the detail of a picture without noise as it is.
    planes = enlarge(small.planes - means, *size)
    planes += chroma
    planes -= fine
    for c in (0, 1):
        result.put(1 + c, tile, Estimate(planes[c, None], levels[c, None], doubts[c, None])[relative(tile, around)])
