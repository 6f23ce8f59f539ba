"""Which planes of a stack show the same thing, and how far each has drifted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import to_brightness
from denoise.model.sampling import channel_indices, parts
from denoise.noise.model import NoiseModel
from denoise.noise.sample import is_constant
from denoise.pilot import merging
from denoise.pyramid import Floats, blur, pyramid, shrink
from denoise.series import Index, Series

Shift = tuple[int, int]

FARTHEST = 32  # pixels between a plane and a neighbour that helps it
_SIDE = 256  # of the middle part that planes are compared on
_SMALLEST_TO_FOLLOW = 48
_HELD_BYTES = 400_000_000  # of planes at once; it shortens the reach in stacks of very large planes
_RELATED = {"T": 0.2, "Z": 0.2}  # the least correlation of neighbours' detail; other axes need `_CLEARLY`
_CLEARLY = 0.5
_STILL = 0.5  # of the frame
_DETAIL_SHARE = 0.8  # of the variance of noise that is left once a blur is taken off
_OUTVOTED = 0.25  # of the parts; where noise alone decides, half of them fit better for a step
_MEMORY = 0.7  # of the template that drift is measured against, from one plane to the next


@dataclass(frozen=True)
class Links:
    """For planes along one axis: the run of related ones that each is in, its place there, and its drift.

    A blank plane has no entry, and a duplicate has the place of its original.
    """

    axis: int
    reach: int
    places: dict[Index, tuple[int, int, Shift]]

    def groups(self, index: Index) -> list[list[tuple[Index, Shift]]]:
        """The neighbours in each of the pilot's groups, and where they show this plane's first pixel."""
        found: dict[int, tuple[Index, Shift]] = {}
        run, place, (top, left) = self.places.get(index, (-1, 0, (0, 0)))
        for step in range(-self.reach, self.reach + 1):
            other = _along(index, self.axis, index[self.axis] + step)
            own_run, own_place, (y, x) = self.places.get(other, (-2, 0, (0, 0)))
            if own_run == run and max(abs(y - top), abs(x - left)) <= FARTHEST:
                found.setdefault(own_place - place, (other, (y - top, x - left)))
        return [[found[k] for k in group if k in found] for group in merging.GROUPS]

    @property
    def linked(self) -> int:
        """How many planes have a neighbour."""
        longer = {run for run, place, _ in self.places.values() if place}
        return sum(run in longer for run, _, _ in self.places.values())


def stack_axes(series: Series) -> list[int]:
    """The axes along which planes might help each other."""
    return [k for k, axis in enumerate(series.axes) if axis != "C" and series.shape[k] > 1]


def find(series: Series, channel: int, component: int | None, noise: NoiseModel) -> Links | None:
    """The links along the axis on which neighbours are most alike, if any planes are related."""
    indices = channel_indices(series, channel)

    def middles(some: list[Index]) -> Iterator[Floats]:
        for part in parts(series, some, _middle):
            planes = to_brightness(part if component is None else part[..., component], noise.low, noise.high)
            yield np.nan_to_num(planes.mean(axis=0)).clip(-1, 4)

    axis, places = _likest_axis(series), dict[Index, tuple[int, int, Shift]]()
    least = _RELATED.get(series.axes[axis], _CLEARLY)
    for start in (index for index in indices if not index[axis]):
        line = [_along(start, axis, k) for k in range(series.shape[axis])]
        places |= {i: place for i, place in zip(line, _follow(middles(line), noise, least), strict=True) if place}
    plane_bytes = series.height * series.width * (3 if series.colour else 1) * series.dtype.itemsize
    links = Links(axis, int(np.clip(_HELD_BYTES // plane_bytes // 2, 1, merging.REACH)), places)
    return links if links.linked else None


def _likest_axis(series: Series) -> int:
    """It is the same for all channels, so that a lazy array's chunks need to overlap along one axis only."""

    def unlikeness(axis: int) -> float:
        later = [index for index in series.indices() if index[axis]]
        pairs = [each for i in later[:: 1 + len(later) // 11] for each in (i, _along(i, axis, i[axis] - 1))]
        planes = [np.nan_to_num(part).astype(float) for part in parts(series, pairs, _middle)]
        errors = [
            np.mean((a - b) ** 2) / (a.var() + b.var())
            for a, b in zip(planes[::2], planes[1::2], strict=True)
            if a.var() * b.var() and (a != b).any()
        ]
        # More planes along an axis average more noise away.
        return float(np.median(errors or [np.inf])) * (1 + 0.3 / min(series.shape[axis], merging.REACH))

    axes = stack_axes(series)
    return axes[0] if len(axes) == 1 else min(axes, key=unlikeness)


def _along(index: Index, axis: int, position: int) -> Index:
    return *index[:axis], position, *index[axis + 1 :]


def _middle(plane: Any) -> Any:
    top, left = (max(0, size - _SIDE) // 2 for size in plane.shape[:2])
    return plane[top : top + _SIDE, left : left + _SIDE]


def _follow(planes: Iterator[Floats], noise: NoiseModel, least: float) -> Iterator[tuple[int, int, Shift] | None]:
    """Each plane's run, place and drift."""
    run, place, drift, last, tracker = -1, 0, (0, 0), None, None
    for plane in planes:
        if is_constant(plane):
            yield None
            continue
        if last is None or not np.array_equal(plane, last):
            moved = tracker.locate(plane, drift) if tracker else drift
            step = moved[0] - drift[0], moved[1] - drift[1]
            if last is not None and _related(last, plane, step, noise, least):
                place, drift = place + 1, moved
            else:
                run, place, drift = run + 1, 0, (0, 0)
                tracker = _Tracker(plane) if min(plane.shape) >= _SMALLEST_TO_FOLLOW else None
        last = plane
        yield run, place, drift


def _related(last: Floats, plane: Floats, step: Shift, noise: NoiseModel, least: float) -> bool:
    """Whether two planes share their detail. On a named axis it is enough that they have hardly any, or that much of
    the frame stays as it was while something bright moves.
    """
    sizes = [size - abs(by) for size, by in zip(plane.shape, step, strict=True)]
    first, second = (
        shrink(shrink(each[max(0, sign * step[0]) :, max(0, sign * step[1]) :][: sizes[0], : sizes[1]]))
        for each, sign in ((last, -1), (plane, 1))
    )
    variance = float(np.mean(noise.level_at(first[::2, ::2], 2, 0) ** 2))
    if least != _CLEARLY and np.mean(blur((first - second) ** 2) < 4 * variance) > _STILL:
        return True
    by_noise = _DETAIL_SHARE * variance
    first, second = first - blur(blur(first)), second - blur(blur(second))
    shared, own = float(np.mean(first * second)), float(np.mean(first**2 + second**2)) / 2 - by_noise
    if least == _CLEARLY:
        return shared > max(least * own, 4 * by_noise / first.size**0.5)
    return own < by_noise or shared > least * own


class _Tracker:
    """Follows drift against a fading mean of the earlier planes, so that even slow drift adds up and is seen."""

    def __init__(self, plane: Floats) -> None:
        self._taper = np.sqrt(np.outer(*map(np.hanning, plane.shape))).astype(np.float32)
        self._frequencies = np.fft.fftfreq(len(plane))[:, None], np.fft.rfftfreq(plane.shape[1])
        squares = 2 * np.pi**2 * (self._frequencies[0] ** 2 + self._frequencies[1] ** 2)
        self._band = (np.exp(-squares) - np.exp(-36 * squares)).astype(np.float32)  # blurs of 1 and 6 pixels
        self._template = self._spectrum(plane)

    def _spectrum(self, plane: Floats) -> NDArray[np.complex64]:
        return np.fft.rfft2((plane - plane.mean()) * self._taper).astype(np.complex64, copy=False)

    def locate(self, plane: Floats, before: Shift) -> Shift:
        """The plane's drift: that of the one `before`, unless another fits clearly better."""
        spectrum = self._spectrum(plane)
        own, template = spectrum * self._band, self._template * self._band
        scale = plane.size / 2 / (np.sqrt(_energy(own) * _energy(template)) + 1e-30)
        fits = np.fft.irfft2(own * template.conj(), plane.shape) * scale
        peak = np.unravel_index(np.argmax(fits), fits.shape)
        step = [(int(at) + size // 2) % size - size // 2 for at, size in zip(peak, fits.shape, strict=True)]
        best, chance = float(fits[peak]), 4.5 / plane.size**0.5  # the spread of the fit of unrelated detail
        clear = best > 6 * chance and best - fits[0, 0] > 1.5 * chance * max(0.01, 1 - best**2) ** 0.5
        if not (
            clear
            and self._is_widespread(spectrum, step)
            and max(map(abs, step)) <= min(FARTHEST, min(plane.shape) // 4)
        ):
            step = [0, 0]
        if any(step):  # the template goes along, so that it still overlaps after a long pan
            self._template = self._moved(step)
        self._template += (1 - _MEMORY) * (spectrum - self._template)
        return before[0] + step[0], before[1] + step[1]

    def _moved(self, step: list[int]) -> NDArray[np.complex64]:
        down, across = (np.exp(-2j * np.pi * by * each) for by, each in zip(step, self._frequencies, strict=True))
        moved: NDArray[np.complex64] = self._template * (down * across).astype(np.complex64)
        return moved

    def _is_widespread(self, spectrum: NDArray[np.complex64], step: list[int]) -> bool:
        """Whether more parts fit better for the step than worse. One bright thing that moves is no drift."""
        if not any(step):
            return True
        differences = np.array([spectrum - self._template, spectrum - self._moved(step)])

        def better(band: Floats | int) -> float:
            still, moved = np.fft.irfft2(differences * band) ** 2
            return float(np.mean(pyramid((still - moved).astype(np.float32), 5)[-1] > 0))

        return better(self._band) > 0.5 and better(1) > _OUTVOTED  # fine texture shows only without the blur


def _energy(spectrum: NDArray[np.complex64]) -> float:
    return float(np.square(spectrum.view(np.float32)).sum(dtype=float))
