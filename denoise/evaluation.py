"""Score a model on pairs that the user has."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.metrics import structural_similarity

from denoise.errors import DenoiseError
from denoise.intensity import full_scale
from denoise.metrics import psnr, squared_error
from denoise.noise.sample import is_grey
from denoise.pairs.sources import Scene, Source
from denoise.parallel import spread
from denoise.series import Series

MEASURES = ("psnr", "ssim", "distance")
_WINDOW = 7
_STRIP = 256


def evaluate(source: Source, denoised: Callable[[Series], Series], peak: float | None) -> dict[str, Any]:
    """PSNR, SSIM and distance before and after, over all of a pair's planes, in the noisy image's units."""
    with source.scenes() as scenes:
        first_noisy, first_clean = (read() for read in scenes[0].frames)
        peak = peak or max(full_scale(scene.frames[0]()) for scene in scenes[:: 1 + len(scenes) // 8])
        unit = 1.0 if first_clean.dtype == first_noisy.dtype else peak / full_scale(first_clean)
        results: dict[Series, Series] = {}
        sums = np.zeros((2, 4))
        for scene in scenes:
            if scene.series not in results:
                results[scene.series] = denoised(scene.series)
            sums += _compare(scene, results[scene.series], unit, peak, source.title)
    before, after = (
        {
            "psnr": psnr(squared, int(count), peak),
            "ssim": similarity / windows if windows else None,
            "distance": squared**0.5 / peak,
        }
        for squared, count, similarity, windows in sums.tolist()
    )
    return {"name": source.names[0], "peak": peak, "before": before, "after": after}


def _compare(scene: Scene, result: Series, unit: float, peak: float, title: str) -> list[Any]:
    noisy, clean = (read() for read in scene.frames)
    if noisy.ndim != clean.ndim and not is_grey(noisy if noisy.ndim == 3 else clean):
        raise DenoiseError(f"{title}: one is grey and the other is in colour")
    tops = range(0, len(noisy), _STRIP)
    return [
        np.sum(spread(lambda top, side=side: _strip(clean, side, top, unit, peak), tops), axis=0)  # type: ignore[misc]
        for side in (noisy, result.read(scene.index))
    ]


def _strip(clean: NDArray[Any], other: NDArray[Any], top: int, unit: float, peak: float) -> list[float]:
    """Squared error and its count, and summed SSIM and its count, for the windows that start in a strip."""
    rows = slice(top, top + _STRIP + _WINDOW - 1)
    a, b = np.broadcast_arrays(unit * np.atleast_3d(clean[rows]).astype(float), np.atleast_3d(other[rows]))
    known = np.isfinite(a) & np.isfinite(b)
    a, b = np.where(known, a, 0), np.where(known, b, 0).astype(float)
    windows = max(0, a.shape[0] - _WINDOW + 1) * max(0, a.shape[1] - _WINDOW + 1)
    similarity = structural_similarity(a, b, data_range=peak, channel_axis=2) if windows else 0
    return [squared_error(a[:_STRIP], b[:_STRIP]), int(known[:_STRIP].sum()), similarity * windows, windows]


def mean_scores(images: list[dict[str, Any]]) -> dict[str, Any]:
    """The mean of each measure over the images."""

    def mean(side: str, measure: str) -> float | None:
        values = [image[side][measure] for image in images if image[side][measure] is not None]
        return float(np.mean(values)) if values else None

    return {side: {measure: mean(side, measure) for measure in MEASURES} for side in ("before", "after")}
