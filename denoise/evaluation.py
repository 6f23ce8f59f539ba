"""Score denoisers on pairs that the user has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import full_scale
from denoise.metrics import SSIM_WINDOW, psnr, squared_error, summed_ssim
from denoise.model.model import Model
from denoise.model.options import Options
from denoise.noise.sample import sample_windows
from denoise.pairs.sources import Scene, Source
from denoise.pairs.units import reference_unit
from denoise.parallel import cores, thread_map
from denoise.series import Series

Doubles = NDArray[np.float64]

MEASURES = ("psnr", "ssim", "distance")
_STRIP_VALUES = 50_000  # a strip's copies stay in the processor's cache
_SURVEYED = 8  # planes of a stack that its peak and units are taken from


def compare(
    sources: Sequence[Source],
    models: Sequence[Model],
    options: Options,
    advance: Callable[[int], object] = lambda pairs: None,
) -> list[dict[str, Any]]:
    """For each model, its scores as `denoise.evaluate` describes them. Each pair is read once for them all."""
    scored, outcomes = [], []
    for source in sources:
        own = [{"adapted": False, "fell_back": False, "notes": []} for _ in models]
        denoisers = [partial(_denoised, model, options, outcome) for model, outcome in zip(models, own, strict=True)]
        scored.append(score_pair(source, denoisers, options.full_scale))
        outcomes.append(own)
        advance(1)
    mean, peaks = mean_scores(scored), {image["peak"] for image in scored}
    return [
        {
            "peak": min(peaks) if len(peaks) == 1 else None,
            "images": [s | {"after": s["after"][k]} | own[k] for s, own in zip(scored, outcomes, strict=True)],
            "mean": mean | {"after": mean["after"][k]},
        }
        for k in range(len(models))
    ]


def _denoised(model: Model, options: Options, outcome: dict[str, Any], series: Series) -> Series:
    """Also notes in `outcome` where the model was not used as it was calibrated."""
    result, plans = model.denoise_series(series, options, cores())
    for plan in (plan for plan in plans if plan.adapted):
        outcome["adapted"] = True
        outcome["fell_back"] |= plan.model == "builtin"
        outcome["notes"].append(plan.label(series.channels) + plan.note)
    return result


def score_pair(source: Source, denoisers: Sequence[Callable[[Series], Series]], peak: float | None) -> dict[str, Any]:
    """PSNR, SSIM and distance over all of a pair's planes, in the noisy image's units.

    Parameters
    ----------
    source : Source
        A pair. It is compared as it is, apart from its units: nothing is registered or matched.
    denoisers : sequence of callable
        Each takes a noisy series, and returns a series whose `read` computes the denoised plane.
    peak : float or None
        The value of white. By default it is what the file states, or else the likeliest full scale.

    Returns
    -------
    dict
        `name`, `peak`, `before`, and a list `after` with one entry for each denoiser. `before` and each entry
        hold the `MEASURES`; `ssim` is None for an image smaller than its window.
    """
    with source.scenes() as opened:
        scenes, results = _shared_reads(opened), {}
        peak, unit = _units(scenes, peak)
        sums = np.zeros((1 + len(denoisers), 4))
        for scene in scenes:
            if scene.series not in results:
                results = {scene.series: [denoiser(scene.series) for denoiser in denoisers]}
            scene.read()  # refuses grey beside colour
            noisy, clean = (np.atleast_3d(read()) for read in scene.frames)
            sums[0] += _compare(clean, noisy, unit, peak)
            for k, result in enumerate(results[scene.series], start=1):
                sums[k] += _compare(clean, np.atleast_3d(result.read(scene.index)), unit, peak)
    before, *after = (
        {
            "psnr": psnr(squared, int(count), peak),
            "ssim": similarity / windows if windows else None,
            "distance": squared**0.5 / peak,
        }
        for squared, count, similarity, windows in sums.tolist()
    )
    return {"name": source.names[0], "peak": peak, "before": before, "after": after}


def mean_scores(images: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The mean of each measure over results of `score_pair`, as `before` and a list `after`."""

    def means(scores: Sequence[dict[str, Any]]) -> dict[str, float | None]:
        values = {measure: [each[measure] for each in scores if each[measure] is not None] for measure in MEASURES}
        return {measure: float(np.mean(known)) if known else None for measure, known in values.items()}

    by_denoiser = zip(*(image["after"] for image in images), strict=True)
    return {"before": means([image["before"] for image in images]), "after": [means(each) for each in by_denoiser]}


def _shared_reads(scenes: Sequence[Scene]) -> list[Scene]:
    """The same scenes, but a plane is decoded once for the scores and all the denoisers."""
    # One plane of each side is kept, however many series there are.
    noisy, clean = lru_cache(1)(lambda series, index: series.read(index)), lru_cache(1)(lambda read: read())
    shared = {scene.series: replace(scene.series, read=partial(noisy, scene.series)) for scene in scenes}
    return [
        replace(
            scene,
            series=shared[scene.series],
            frames=(partial(noisy, scene.series, scene.index), partial(clean, scene.frames[1])),
        )
        for scene in scenes
    ]


def _units(scenes: Sequence[Scene], peak: float | None) -> tuple[float, float]:
    """The peak, and what the reference is multiplied by. Both must be known before a plane is scored."""
    whites, noisy, clean = [], [], []
    for scene in scenes[:: 1 + (len(scenes) - 1) // _SURVEYED]:
        frames = scene.read()
        whites.append(peak or scene.series.white or full_scale(frames[0]))
        noisy.append(sample_windows(frames[0][..., frames[0].shape[2] // 2]))
        clean.append(sample_windows(frames[1][..., frames[1].shape[2] // 2]))
        if frames[0].dtype == frames[1].dtype == np.uint8:  # nothing more to learn
            break
    alike = [k for k, sample in enumerate(noisy) if (sample.shape, sample.dtype) == (noisy[0].shape, noisy[0].dtype)]
    return max(whites), reference_unit(*(np.concatenate([side[k] for k in alike]) for side in (noisy, clean)))


def _compare(clean: NDArray[Any], other: NDArray[Any], unit: float, peak: float) -> Doubles:
    """Squared error and its count, and summed SSIM and its count, of two (H, W, C) planes."""
    clean, other = np.broadcast_arrays(clean, other)
    rows = max(4 * SSIM_WINDOW, _STRIP_VALUES // other.shape[1])

    def strip(place: tuple[int, int]) -> tuple[float, int, float, int]:
        top, channel = place
        overlapping = slice(top, top + rows + SSIM_WINDOW - 1)
        a = np.multiply(clean[overlapping, :, channel], unit, dtype=np.float64, order="C")
        b = other[overlapping, :, channel].astype(np.float64, order="C")
        count = a[:rows].size
        known = np.isfinite(a) & np.isfinite(b)
        if not known.all():
            a, b, count = np.where(known, a, 0), np.where(known, b, 0), int(np.count_nonzero(known[:rows]))
        windows = max(0, a.shape[0] - SSIM_WINDOW + 1) * max(0, a.shape[1] - SSIM_WINDOW + 1)
        return squared_error(a[:rows], b[:rows]), count, summed_ssim(a, b, peak) if windows else 0, windows

    sums: Doubles = np.sum(thread_map(strip, product(range(0, len(other), rows), range(other.shape[2]))), axis=0)
    return sums
