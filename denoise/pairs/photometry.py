"""Bring a reference with another exposure, black level or tone curve to the noisy image's values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.noise import impulses
from denoise.noise.profile import to_brightness, value_range
from denoise.pairs.filters import Mask, Plane, filtered

_FEWEST, _MOST = 1024, 100_000  # pixels to fit on; with the most, an offset is known to 0.3% of the noise
_BINS = 16  # of equal counts, for the line
_CURVE_POINTS = 32  # evenly spaced in tone, for the bend
_CURVE_PIXELS = 40  # at least, in each of them
_CLIPPED = 0.03  # a larger share at the limit of the range biases a mean
_CORRELATION = 2  # correlated noise makes a mean about this much less certain than its count suggests
_MEDIAN_ERROR = 1.5  # and a median is less certain again
_EXPLAINED = 1.5  # a mean chi-squared below this is noise
_STRAIGHT = 0.004  # of the range of tones: one step of an 8-bit image
_BLOWN = 0.001  # fewer pixels at the top of a reference are just its brightest
_THREE = np.ones(3)


@dataclass(frozen=True)
class ToneCurve:
    """noisy ≈ gain · reference + offset, plus a bend that is tabulated against the reference."""

    gain: float = 1.0
    offset: float = 0.0
    bend: tuple[Plane, Plane] | None = None

    def apply(self, reference: Plane) -> Plane:
        """One channel of a reference, in the values of its noisy image."""
        matched = self.gain * reference + self.offset
        if self.bend is not None:
            matched += np.interp(reference, *self.bend)
        return matched


def has_impulses(pixels: NDArray[Any]) -> bool:
    """Whether a plane has enough impulses to bias its means."""
    return impulses.survey(to_brightness(pixels, *value_range(pixels))[0]).share > 0


def fit_tones(
    references: Sequence[Plane], noisy: Sequence[Plane], trusted: Sequence[Mask], robust: bool, weight: float
) -> ToneCurve:
    """Fit one channel of a scene's cells. What the noise can explain is left alone.

    Clipping and impulses bias the mean of noisy pixels, and that is noise to be learned, not exposure. So
    clipped tones are left out, and if `robust` the median stands in for the mean. `weight` is the noisy image's
    share in the best estimate of the scene: 0 in a pair, and 1 / frames in a burst.
    """
    step = 1 + sum(mask.size for mask in trusted) // _MOST

    def chosen(planes: Sequence[Plane]) -> Plane:
        parts = [plane[::step][mask[::step]] for plane, mask in zip(planes, trusted, strict=True)]
        return np.concatenate(parts, dtype=np.float64)

    reference, observed = chosen(references), chosen(noisy)
    if len(reference) < _FEWEST or not np.ptp(observed):
        return ToneCurve()
    # Sorting by its own value would sort a noisy reference by its noise, and flatten the slope. The mean of a
    # burst's frames is independent of their differences, and a pixel's neighbours nearly are of its own noise.
    scene = [a + weight * (b - a) for a, b in zip(references, noisy, strict=True)] if weight else references
    order = _order(chosen([filtered(plane, _THREE) - plane for plane in scene]))
    bins = order[: len(order) // _BINS * _BINS].reshape(_BINS, -1)
    x, y = reference[bins], observed[bins]
    if not robust:
        unclipped = _clipped_share(y) + np.where(np.ptp(x, axis=1) > 0, _clipped_share(x), 0) < _CLIPPED
        if np.count_nonzero(unclipped) >= _BINS // 4:
            x, y = x[unclipped], y[unclipped]
        elif _agree(x, y, robust=True):
            return ToneCurve()
    if _agree(x, y, robust):
        return ToneCurve()
    gain, offset, bent = _line(x, y, robust)
    bend = _bend(chosen(scene), reference, observed, ToneCurve(gain, offset), robust) if bent else None
    return ToneCurve(gain, offset, bend)


def overexposed(references: Sequence[Plane], noisy: Sequence[Plane], trusted: Sequence[Mask]) -> list[Mask]:
    """Where one channel of a reference is clipped, although the noisy image still shows brighter tones."""
    top = max(plane.max() for plane in references)
    masks = [(plane == top) & mask for plane, mask in zip(references, trusted, strict=True)]
    nowhere = [np.zeros_like(mask) for mask in masks]
    if sum(np.count_nonzero(mask) for mask in masks) <= _BLOWN * sum(mask.size for mask in masks):
        return nowhere
    reference, observed = (
        np.concatenate([plane[mask] for plane, mask in zip(side, trusted, strict=True)]) for side in (references, noisy)
    )
    at_top = observed[reference == top]
    near = observed[(reference < top) & (reference >= top - np.ptp(reference) / _CURVE_POINTS)]
    # Sparse photons show their spread only in many pixels.
    if not len(near) or np.count_nonzero(near != np.median(near)) < _CURVE_PIXELS:
        return nowhere
    # A bright plateau of the scene has only noise on it, like the tones just below. These leave it twice the room.
    room = 2 * near.std() + (near.mean() - observed.min()) / _CURVE_POINTS
    excess = at_top - near.mean()
    return masks if excess.mean() > 0 and np.sqrt(np.mean(excess**2)) > room else nowhere


def _order(values: Plane) -> NDArray[np.intp]:
    """Sorted to 16 bits, which NumPy does by radix and ten times as fast."""
    steps = (values - values.min()) * (65535 / (np.ptp(values) or 1))
    return np.argsort(steps.astype(np.uint16), kind="stable")


def _clipped_share(bins: Plane) -> Plane:
    share: Plane = ((bins == bins.min()) | (bins == bins.max())).mean(axis=1)
    return share


def _agree(x: Plane, y: Plane, robust: bool) -> bool:
    """Whether the centres of (bins, pixels) differ no more than noise explains."""
    centre, doubt = (np.median, _CORRELATION * _MEDIAN_ERROR) if robust else (np.mean, _CORRELATION)
    difference = y - x
    errors = difference.std(axis=1) * doubt / np.sqrt(x.shape[1]) + 1e-9 * (np.ptp(y) or 1)
    return bool(np.mean(np.square(centre(difference, axis=1) / errors)) < _EXPLAINED)


def _line(x: Plane, y: Plane, robust: bool) -> tuple[float, float, bool]:
    """The gain and offset of a line through the centres of (bins, pixels), and whether they clearly lie off it."""
    centre, rounds = (np.median, 4) if robust else (np.mean, 2)  # a median is not linear, and converges slowly
    tones, gain, floor = centre(x, axis=1), 1.0, 1e-9 * (np.ptp(y) or 1)
    # One flat tone cannot tell a gain from an offset.
    sloped = np.ptp(tones) > 3 * np.median(x.std(axis=1)) + 1e-12 * np.abs(tones).max()
    for _ in range(rounds):
        residual = y - gain * x
        errors = _CORRELATION * residual.std(axis=1) / np.sqrt(x.shape[1])
        weights = (errors + errors.mean() + floor) ** -2
        if sloped:
            lever = tones - np.average(tones, weights=weights)
            gain += float(weights @ (lever * centre(residual, axis=1)) / (weights @ lever**2))
    left = centre(y - gain * x, axis=1)
    offset = float(np.average(left, weights=weights))
    misfit = np.sqrt(np.mean((left - offset) ** 2))
    return gain, offset, bool(misfit > max(2 * errors.mean(), _STRAIGHT * abs(gain) * np.ptp(tones)))


def _bend(scene: Plane, reference: Plane, noisy: Plane, line: ToneCurve, robust: bool) -> tuple[Plane, Plane]:
    """How far a rising curve lies from the line, over all tones. Clipping does not move a median."""
    bands = (scene - scene.min()) * (_CURVE_POINTS / (np.ptp(scene) or 1))
    bands = np.minimum(bands, _CURVE_POINTS - 1).astype(np.uint8)
    clipped, left = (noisy == noisy.min()) | (noisy == noisy.max()), noisy - line.gain * reference - line.offset
    counts, points = np.bincount(bands), []
    for member in np.split(np.argsort(bands, kind="stable"), np.cumsum(counts)[:-1]):
        if len(member) >= min(_CURVE_PIXELS, counts.max()):
            centre = np.median if robust or clipped[member].mean() > _CLIPPED else np.mean
            points.append((centre(reference[member]), centre(left[member])))
    tones, bend = np.transpose(sorted(points))
    return tones, np.maximum.accumulate(line.gain * tones + bend) - line.gain * tones
