"""The calls that take an array and need nothing to be set up."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from denoise.model import arrays, estimates
from denoise.model.estimates import NoiseEstimate
from denoise.model.model import BUILTIN, Model, load
from denoise.model.options import Options
from denoise.model.progress import Progress, reporting
from denoise.series import array_series, to_array

Named = Model | str | PathLike[str]


def apply(array: Any, model: Named = BUILTIN, **options: Any) -> Any:
    """Denoise an image. By default its noise is measured, and no calibration is needed.

    Parameters
    ----------
    array : array_like, Dask array or xarray.DataArray
        (H, W) is grey, (H, W, 3) is RGB and (H, W, 4) is RGBA. It is not changed.
    model : Model, str or path, default "builtin"
        A model, or its file.
    **options
        Those of `Model.apply`: `axes`, `channel_axis`, `strength`, `luma`, `chroma`, `level`, `adapt`,
        `neighbours`, `effort`, `dtype`, `full_scale`, `jobs` and `progress`.

    Returns
    -------
    ndarray, Dask array or xarray.DataArray
        Of the input's kind, shape, type and units.

    Examples
    --------
    >>> import numpy as np, denoise
    >>> noisy = np.random.default_rng(0).normal(100, 10, (128, 128))
    >>> bool(denoise.apply(noisy).std() < 2)
    True
    """
    return _loaded(model).apply(array, **options)


def estimate_noise(array: Any, *, axes: str | None = None, channel_axis: int | None = None) -> NoiseEstimate:
    """Measure an image's noise, with no reference.

    Parameters
    ----------
    array : array_like, Dask array or xarray.DataArray
        At least 16 pixels a side. Only a sample of it is read.
    axes : str, optional
        Names the axes, such as "TCYX", where it is not one grey or RGB picture.
    channel_axis : int, optional
        In place of `axes`: the axis of the channels. Three are RGB.

    Returns
    -------
    NoiseEstimate
        Its `level` is the likeliest standard deviation in the array's units, and `channels` has each channel's.

    Examples
    --------
    >>> import numpy as np, denoise
    >>> noise = denoise.estimate_noise(np.random.default_rng(0).normal(100, 10, (128, 128)))
    >>> round(noise.level), noise.correlated
    (10, False)
    """
    series = arrays.series_of(arrays.pixels_of(array), arrays.axes_of(array, axes, channel_axis))
    return estimates.combined(estimates.estimate(series))


def evaluate(
    clean: Any,
    noisy: Any,
    model: Named | Sequence[Named] = BUILTIN,
    *,
    axes: str | None = None,
    channel_axis: int | None = None,
    full_scale: float | None = None,
    adapt: bool = True,
    progress: Progress = False,
) -> Any:
    """Score a model, or compare several, on pairs that they were not calibrated on.

    Parameters
    ----------
    clean, noisy : path, array, or a sequence of those
        Two folders, two files, two arrays, or two sequences of arrays or files. They are compared as they are.
    model : Model, str or path, or a list of those, default "builtin"
    axes : str, optional
        The images' axes, such as "TCYX", where they are not single grey or RGB pictures.
    channel_axis : int, optional
        In place of `axes`, for arrays: the axis of an image's channels. Three are RGB.
    full_scale : float, optional
        The value of white, which is PSNR's peak. By default it is inferred.
    adapt : bool, default True
        If false, a calibrated model is used as it is even on other noise.
    progress : bool or callable, default False
        True shows a bar. A function is called with the share of the pairs that is done.

    Returns
    -------
    dict, or for a list of models a list of them
        `mean` and each of `images` have `before` and `after`, which hold `psnr`, `ssim` and `distance`.
        An image also has its `name` and `peak`, whether the model `adapted` or `fell_back` to the built-in one,
        and `notes` that say why. `peak` is the images' common one, or None.

    Examples
    --------
    >>> import denoise
    >>> from skimage import data
    >>> clean = data.camera()[:128, :128]
    >>> mean = denoise.evaluate(clean, denoise.simulate(clean, "gaussian"))["mean"]
    >>> mean["after"]["psnr"] > mean["before"]["psnr"] + 5
    True
    """
    from denoise.evaluation import compare
    from denoise.pairs.sources import pair_sources

    options = Options(adapt=adapt, full_scale=full_scale)
    sources = pair_sources(clean, noisy, arrays.axes_of_images(noisy, axes, channel_axis))
    models = [model] if isinstance(model, Model | str | PathLike) else model
    with reporting(progress, len(sources)) as advance:
        scores = compare(sources, [_loaded(each) for each in models], options, advance)
    return scores if models is model else scores[0]


def simulate(
    clean: Any,
    noise: str,
    *,
    level: float | None = None,
    photons: float | None = None,
    pepper: float | None = None,
    salt: float | None = None,
    full_scale: float | None = None,
    seed: int = 0,
    axes: str | None = None,
    channel_axis: int | None = None,
) -> Any:
    """Add seeded noise to a clean image.

    Parameters
    ----------
    clean : array_like or xarray.DataArray
        An image or a stack. It is not changed, and alpha gets no noise.
    noise : {"gaussian", "poisson", "book"}
        With white as 1: x + N(0, level²); Poisson(photons · x) / photons + N(0, level²); or Gaussian noise and
        then pepper and salt.
    level : float, optional
        The Gaussian standard deviation, with white as 1. By default 25/255, 0 and 0.15 for the three kinds.
    photons : float, default 30
        The mean count at white, for "poisson".
    pepper, salt : float, default 0.15
        The shares of pixels that are set to black and to white, for "book".
    full_scale : float, optional
        The value of white. By default it is inferred.
    seed : int, default 0
        The same seed gives the same noise, so give each image its own.
    axes : str, optional
        Names the axes, such as "CYX".
    channel_axis : int, optional
        In place of `axes`: the axis of the channels.

    Returns
    -------
    ndarray or xarray.DataArray
        Of the input's shape, type and units. Integers are rounded and clipped to their type.

    Examples
    --------
    >>> import numpy as np, denoise
    >>> noisy = denoise.simulate(np.full((256, 256), 0.5), "gaussian", level=0.1)
    >>> round(float(noisy.std()), 2)
    0.1
    """
    from denoise.batch.simulation import Simulation
    from denoise.intensity import series_white

    simulation = Simulation.of(noise, full_scale, seed, level=level, photons=photons, pepper=pepper, salt=salt)
    pixels, axes = np.asarray(clean), arrays.axes_of(clean, axes, channel_axis)
    if axes is None and pixels.ndim > 2 and pixels.shape[2:] not in ((1,), (3,), (4,)):
        axes = "YX".rjust(pixels.ndim, arrays.UNNAMED)  # every pixel's noise is its own, so any names will do
    series = array_series(pixels, axes)
    noisy = simulation.added(series, full_scale or series_white(series), np.random.SeedSequence(seed))
    return arrays.labelled_like(clean, to_array(noisy, pixels, axes))


def _loaded(model: Named) -> Model:
    return model if isinstance(model, Model) else load(model)
