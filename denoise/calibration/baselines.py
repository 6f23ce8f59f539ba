"""Classical filters on the held-out pixels, so that the report can say whether calibration paid off."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from skimage import restoration

from denoise.calibration.channels import ChannelData
from denoise.metrics import squared_error
from denoise.parallel import thread_map
from denoise.pyramid import Floats


@dataclass(frozen=True)
class Baseline:
    """A filter of (C, H, W) planes, with a strength that is `start` times a power of `ratio`."""

    name: str
    run: Callable[[Floats, float], Floats]
    start: float
    ratio: float = 1.5
    in_levels: bool = True  # whether `start` is a multiple of the noise level


def _median(planes: Floats, size: float) -> Floats:
    side = 2 * round(size / 2 - 0.5) + 1
    filtered: Floats = ndimage.median_filter(planes, (1, side, side))
    return filtered


def _non_local(planes: Floats, h: float) -> Floats:
    filtered: Floats = restoration.denoise_nl_means(planes.transpose(1, 2, 0), 5, 6, h, channel_axis=-1)
    return np.atleast_3d(filtered).transpose(2, 0, 1)


def _wavelet(planes: Floats, sigma: float) -> Floats:
    return np.stack([restoration.denoise_wavelet(plane + 1, sigma, "db2") - 1 for plane in planes])


BASELINES = (
    Baseline("Non-local means", _non_local, 0.9, 1.3),
    Baseline("Median filter", _median, 3, 1.5, in_levels=False),
    Baseline("Total variation", lambda p, w: restoration.denoise_tv_chambolle(p, w, channel_axis=0), 0.9),
    Baseline("Wavelet shrinkage", _wavelet, 1.2, 1.3),
    Baseline("Gaussian blur", lambda p, s: ndimage.gaussian_filter(p, (0, s, s)), 1, 1.3, in_levels=False),
)
_MOST_STEPS = 4


def tuned_errors(data: ChannelData) -> list[tuple[str, float]]:
    """Each baseline's name and least squared error. Tuning on the very pixels that score it flatters it."""
    level = float(np.sqrt(np.mean([np.mean((e.noisy - e.clean) ** 2) for e in data.held_out]))) or 1e-6

    def tune(baseline: Baseline) -> tuple[str, float]:
        @cache
        def error(step: int) -> float:
            strength = baseline.start * baseline.ratio**step * (level if baseline.in_levels else 1)
            total = sum(squared_error(e.clean, baseline.run(e.noisy, strength)) for e in data.held_out)
            return total if np.isfinite(total) else np.inf

        step, direction = 0, 1 if error(1) < error(0) else -1
        while abs(step) < _MOST_STEPS and error(step + direction) < error(step):
            step += direction
        return baseline.name, error(step)

    return [(name, error) for name, error in thread_map(tune, BASELINES) if np.isfinite(error)]
