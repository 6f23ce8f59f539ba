"""Find out which impulses a picture has, except for hot pixels, which need the noise's level.

True black, clipped highlights and text take extreme values too, but they come in clusters. Shot noise and clipped
noise reach the extremes, but pass through the values on the way.
"""

from dataclasses import replace

import numpy as np

from denoise.noise.impulses import SAME
from denoise.noise.model import Impulses
from denoise.noise.ranks import neighbours_set, off_median
from denoise.pyramid import Floats, Mask

_LEAST_SHARE = 1e-3  # fewer impulses than this are hot pixels, or nothing
_TAIL_BANDS = np.array([0.35, 0.42, 0.5, 0.6, 0.7, 0.8], np.float32)  # of the residual, in brightness
_FEWEST_HITS, _FEWEST_IN_TAIL = 8, 40
_CLIPPED_PAPER = 0.2  # of the pixels; noise takes up to half of a background to the limit that it lies at
_ALONG_STROKES = 0.15  # drawn pages have 0.25 or more, and impulses on photographs 0.05 at most
_STRIDED_FROM = 40_000  # pixels; in a larger plane, every third row is enough to count on


def survey(plane: Floats, clean: Floats | None = None) -> Impulses:
    """The impulses of a noisy plane of brightnesses. With no `clean` one, each pixel's neighbours stand in."""
    rows = np.s_[:: 3 if clean is None and plane.size > _STRIDED_FROM else 1, :]
    values = plane[rows]
    residual = off_median(plane, rows) if clean is None else values - clean
    pepper_value, salt_value = _repeated_values(plane)
    found = []
    for value in (pepper_value, salt_value):
        hits, share, sure = _spike(values, residual, value)
        if sure and clean is None:
            sure = _scattered(hits, neighbours_set(np.abs(plane - np.float32(value)) < SAME)[rows], share)
        found.append((share, sure))
    (pepper, pepper_sure), (salt, salt_sure) = found
    if not (pepper_sure or salt_sure):
        share = _random_share(values, residual)
        return Impulses(random=0 if share and clean is None and _has_strokes(off_median(plane)) else share)
    # In a dark picture pepper hides among the noise, and in a bright one salt does; each betrays the other.
    if not pepper_sure:
        pepper = min(pepper, salt) if pepper > salt / 2 else 0
    if not salt_sure:
        salt = min(pepper, salt) if salt > pepper / 2 else 0
    return Impulses(pepper, salt, pepper_value, salt_value)


def confirmed(plane: Floats, expected: Impulses) -> bool:
    """Whether about as many pixels have the values of a calibration's salt and pepper as it expects."""
    pairs = (expected.pepper, expected.pepper_value), (expected.salt, expected.salt_value)
    shares = [(share, np.mean(np.abs(plane - np.float32(value)) < SAME)) for share, value in pairs if share]
    return bool(shares) and all(0.6 * share < seen < 3 * share for share, seen in shares)


def with_values_of(expected: Impulses, found: Impulses) -> Impulses:
    """Take the values of salt and pepper from the image: 8 bits become 16 by 256 as often as by 257."""
    if not found.salt + found.pepper:
        return expected
    return replace(expected, pepper_value=found.pepper_value, salt_value=found.salt_value)


def _repeated_values(plane: Floats) -> tuple[float, float]:
    """Where pepper and salt would be: the extremes, unless unclipped float noise runs past them."""
    values = np.sort(plane[:: 1 + plane.size // 8000], axis=None)
    run = max(3, int(_LEAST_SHARE * values.size))
    repeated = values[run:][values[run:] == values[:-run]]
    if len(repeated) and np.count_nonzero(np.diff(repeated)) == 1:
        return float(repeated[0]), float(repeated[-1])
    return 0.0, 1.0


def _spike(values: Floats, residual: Floats, value: float) -> tuple[Mask, float, bool]:
    """The pixels at `value` where the scene is far from it, their share there, and whether noise cannot explain it."""
    distance = np.abs(values - np.float32(value))
    at_value = distance < SAME
    if np.count_nonzero(at_value) < _LEAST_SHARE * values.size:
        return at_value, 0.0, False
    gap = np.abs(values - residual - np.float32(value))
    far = gap >= max(_quantile(gap, 2 / 3), 0.1)
    hits, others = at_value & far, far & ~at_value
    count, total = int(np.count_nonzero(hits)), int(np.count_nonzero(far))
    if count < max(_FEWEST_HITS, _LEAST_SHARE * total) or count == total:
        return hits, 0.0, False
    near_misses = np.count_nonzero(others & (distance <= gap / 3))
    distinct = count > 2 * near_misses and gap[far].mean() > 3.2 * _quantile(np.abs(residual[others]), 1 / 2)
    if at_value.mean() > _CLIPPED_PAPER and near_misses > count / 10:
        # From the scene towards impulses, values get rarer. Towards clipped paper they get more common.
        distinct &= near_misses < 0.6 * (np.count_nonzero(others & (distance <= gap / 1.5)) - near_misses)
    # Where the value is the background, as paper is, the few pixels far from it all lie at edges.
    return hits, count / total, bool(distinct and total > 0.15 * values.size)


def _quantile(values: Floats, share: float) -> float:
    some = np.sort(values.ravel()[:: 1 + 2 * (values.size // 4000)])
    return float(some[int(share * len(some))])


def _random_share(values: Floats, residual: Floats) -> float:
    """Impulses of any value leave a flat tail of residuals, where every other tail falls away."""
    far_out = np.abs(residual) > _TAIL_BANDS[0]
    if np.count_nonzero(far_out) < _FEWEST_IN_TAIL:
        return 0.0
    scene = (values - residual)[::4, ::4].clip(0, 1).reshape(-1, 1)
    reachable = np.minimum(scene, _TAIL_BANDS) + np.minimum(1 - scene, _TAIL_BANDS)
    room = np.diff(reachable.mean(axis=0)) * values.size
    counts = np.histogram(np.abs(residual[far_out]), _TAIL_BANDS)[0]
    shares = (counts / np.maximum(room, 1))[room > 0.1 * room[0]]
    if len(shares) < 3 or shares.min() < _LEAST_SHARE or shares.max() > 1.7 * shares.min():
        return 0.0
    return float(shares.mean()) if _scattered(far_out, neighbours_set(far_out), float(far_out.mean())) else 0.0


def _has_strokes(residual: Floats) -> bool:
    """Whether large residuals repeat in one direction more than in another, as in small print."""
    signs = np.sign(residual) * (np.abs(residual) > _TAIL_BANDS[0])
    inner = signs[:-1, 1:-1]
    repeats = [np.vdot(inner, other) for other in (signs[:-1, 2:], signs[1:, 2:], signs[1:, 1:-1], signs[1:, :-2])]
    return bool(np.ptp(repeats) > _ALONG_STROKES * np.count_nonzero(inner))


def _scattered(hits: Mask, alike: np.ndarray, share: float) -> bool:
    """Whether `hits` have no more neighbours that are `alike` than chance has it."""
    return bool(alike[hits].mean() / 8 < 1.4 * share + 0.02)
