"""The units of a reference, for calibration and evaluation alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.intensity import full_scales
from denoise.noise.sample import sample_windows
from denoise.pyramid import blocks

_SAME_UNITS = 2.5  # a ratio within this factor is exposure; the usual full scales lie 4 apart
_TIE = 1.05  # factors this close, such as 255 and 257, cannot be told apart by the data
_TONE_BLOCK = 32  # pixels a side: ten photons at 0.01 a pixel


def reference_unit(noisy: NDArray[Any], reference: NDArray[Any]) -> float:
    """What a reference's values are multiplied by to be in the units of its noisy image.

    It is 1 or the ratio of two usual full scales, whichever the two images' tones bear out. A file's type
    and its largest value do not tell: a float may run to 1, or keep the units of the integers it came from.
    """
    if noisy.dtype == reference.dtype and noisy.dtype.kind != "f":
        return 1.0
    samples = [np.atleast_3d(sample_windows(plane)).astype(np.float64) for plane in (noisy, reference)]
    known = np.asarray(np.isfinite(np.dstack(samples)).all(axis=2))
    samples = [np.where(known[..., None], sample, 0) for sample in samples]
    tiles = [blocks(sample.mean(axis=2), min(_TONE_BLOCK, *known.shape)) for sample in samples]
    # Impulses bias the mean and sparse photons the median, so either may speak for equal units.
    tones = np.array([[np.abs(centre(each, axis=2)).mean() for each in tiles] for centre in (np.mean, np.median)])
    ratios = [float(own / other) for own, other in tones if own and other]
    if not ratios or any(1 / _SAME_UNITS < ratio < _SAME_UNITS for ratio in ratios):
        return 1.0
    own_scales, other_scales = (
        full_scales(plane.dtype, float(np.quantile(sample, 0.99)))
        for plane, sample in zip((noisy, reference), samples, strict=True)
    )
    factors = [1.0, *(own / other for other in other_scales for own in own_scales)]
    misfits = np.abs(np.log(np.divide.outer(factors, ratios))).min(axis=1)
    return factors[int(np.argmax(misfits <= misfits.min() + np.log(_TIE)))]
