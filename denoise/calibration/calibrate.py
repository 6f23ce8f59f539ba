"""Calibration from start to end."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from denoise.calibration import record, safeguard
from denoise.calibration.channels import ChannelData, split_channels
from denoise.calibration.examples import denoised
from denoise.calibration.fitting import Fitter
from denoise.calibration.neighbours import with_neighbours
from denoise.calibration.options import Options
from denoise.calibration.safeguard import Guarded
from denoise.calibration.search import Outcome, Trial
from denoise.errors import UsageError
from denoise.intensity import full_scale
from denoise.model import builtin
from denoise.model.arrays import axes_of_images
from denoise.model.model import Model
from denoise.modelfile.contents import Calibration, ChannelModel
from denoise.noise.model import NoiseModel
from denoise.pairs import unpaired
from denoise.pairs.dataset import Dataset, gather
from denoise.pairs.sources import Source, burst_sources, noisy_sources, pair_sources
from denoise.pyramid import Floats
from denoise.stages import Cascade, Filter

Announce = Callable[[str], object]
Preview = tuple[Floats, ...]  # a held-out crop as (noisy, denoised, clean), in pixel values

_PREVIEWS = 2


def calibrate(
    clean: Any = None,
    noisy: Any = None,
    method: str = "svr",
    *,
    bursts: Any = None,
    axes: str | None = None,
    channel_axis: int | None = None,
    effort: str = "normal",
    book: bool = False,
    pilot: bool = True,
    kernel: str | Sequence[str] | None = None,
    sigma: float | Sequence[float] | None = None,
    epsilon: float | Sequence[float] | None = None,
    c: float | Sequence[float] | None = None,
    hidden: int | Sequence[int] | Sequence[Sequence[int]] | None = None,
    centres: int | Sequence[int] | None = None,
    samples: int | None = None,
    seed: int = 0,
) -> Model:
    """Learn a device's noise from clean and noisy images of the same scenes, from bursts, or from noisy images alone.

    Parameters
    ----------
    clean, noisy : path, array, or a sequence of those
        Two folders, two files, or two sequences of arrays or files. With no `clean`, `noisy` is learned from alone.
    method : {"svr", "mlp", "rbf", "auto"}
        The regressor. "auto" fits all three and keeps the best.
    bursts : sequence, optional
        In place of pairs: still scenes, each a folder, a stack's file, or a sequence of frames.
    axes : str, optional
        The images' axes, such as "TCYX", where they are not single grey or RGB pictures.
    channel_axis : int, optional
        In place of `axes`, for arrays: the axis of an image's channels. Three are RGB.
    effort : {"normal", "best"}
        "best" is cleaner and slower: it has the large pilot, and guided stages.
    book : bool, default False
        The textbook's experiment as printed, on raw 5×5 patches.
    pilot : bool, default True
        If false, the whole filter is learned from these images, and no part of it was trained beforehand.
    kernel : str or sequence of str, optional
        The SVR's: "gaussian" or "linear", and with `book` also "polynomial" or "sigmoid".
    sigma, epsilon, c, centres : number or sequence of numbers, optional
        Values to try in place of the search's own: the kernel's width, the half-width of the insensitive tube,
        the weight of the loss, and the number of centres.
    hidden : int, sequence of int, or a sequence of those, optional
        The units in each hidden layer of an MLP, or several such networks to compare.
    samples : int, optional
        Training pixels for each full-size stage. The report says how many there was room for.
    seed : int, default 0
        The same seed, images and machine give the same model.

    Returns
    -------
    Model
        Its `report` has every trial.

    References
    ----------
    I. Fazekas, *Neurális hálózatok*, Debrecen, 2013, section 5.4.

    Examples
    --------
    >>> import numpy as np, denoise
    >>> from skimage import data
    >>> clean = data.camera()[:256, :256].astype(float)
    >>> noisy = np.random.default_rng(0).normal(clean, 20)
    >>> model = denoise.calibrate(clean, noisy, sigma=[0.5, 1, 2])
    >>> bool(np.std(model.apply(noisy) - clean) < 10)
    True
    """
    searched = {"kernel": kernel, "sigma": sigma, "epsilon": epsilon, "c": c, "hidden": hidden, "centres": centres}
    options = Options.of(method=method, effort=effort, book=book, pilot=pilot, samples=samples, seed=seed, **searched)
    return run(find_sources(clean, noisy, bursts, axes_of_images(noisy, axes, channel_axis)), options)[0]


def find_sources(clean: Any, noisy: Any, bursts: Any, axes: str | None) -> list[Source]:
    """Pair the files up, or list the bursts' frames. No pixel is read yet."""
    if bursts is None and clean is not None and noisy is not None:
        return pair_sources(clean, noisy, axes)
    if clean is None and noisy is None and bursts is not None and (sources := burst_sources(bursts, axes)):
        return sources
    if clean is None and noisy is not None and bursts is None and (sources := noisy_sources(noisy, axes)):
        return sources
    raise UsageError("give both clean and noisy images, or only bursts, or only noisy images")


def run(
    sources: Sequence[Source], options: Options, announce: Announce = lambda doing: None
) -> tuple[Model, list[list[Preview]]]:
    """Calibrate. The search is made on the first channel, and the others are fitted with its winner.

    Each channel has a list of previews.
    """
    start = time.perf_counter()
    # Our own threads share out the work. Solvers get a budget, and what they reach is judged on held-out pixels.
    with threadpool_limits(1, "blas"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        dataset = _gather(sources, options, announce)
        white = max((full_scale(sample) for samples in dataset.samples for sample in samples), default=1.0)
        channels = split_channels(dataset, options, white)
        first = next(data for data in channels if data)
        outcome = _compare(first, options, announce)

        models: list[ChannelModel | None] = []
        previews: list[list[Preview]] = [[] for _ in channels]
        for data, shown in zip(channels, previews, strict=True):
            if data is None:
                models.append(None)
                continue
            whole = outcome.whole if data is first else _refit(data, options, announce, outcome)
            kept = safeguard.guarded(data, whole.fitted, whole.squared_error, options.effort)
            models.append(_channel_model(kept, data.device_noise, _for_stacks(data, sources, options, outcome)))
            shown += _previews(data, kept.filter, _PREVIEWS if len(channels) == 1 else 1)
            if data is first:
                announce("comparing with other filters")
                report = record.scores(data, white, outcome, kept)
    report |= record.provenance(dataset, options, sources[0].axes)
    report |= {
        "noise": [data and record.noise_record(data) for data in channels],
        "seconds": time.perf_counter() - start,
    }
    # Among that many impulses, some strike the same pixel in every frame by chance.
    defects = None if first.noise.impulses.dense else dataset.defects
    return Model(Calibration(dataset.dtype.name, white, tuple(models), defects, report)), previews


def _gather(sources: Sequence[Source], options: Options, announce: Announce) -> Dataset:
    if sources[0].burst or len(sources[0].images) == 2:
        return gather(sources, lambda: announce("reading"))
    if options.book or not options.pilot:
        raise UsageError(
            "with noisy images alone there is too little to learn a whole filter from, so the pilot is needed"
        )
    return unpaired.gather(sources, lambda: announce("reading"), options.seed)


def _compare(data: ChannelData, options: Options, announce: Announce) -> Outcome:
    if not options.book:
        return Fitter(data, options, announce).compare()
    from denoise.calibration import book

    return book.compare(data, options, announce)


def _refit(data: ChannelData, options: Options, announce: Announce, outcome: Outcome) -> Trial:
    if not options.book:
        return Fitter(data, options, announce).refit(outcome)
    from denoise.calibration import book

    return book.refit(data, options, outcome)


def _for_stacks(data: ChannelData, sources: Sequence[Source], options: Options, outcome: Outcome) -> Cascade | None:
    """The filter for planes that have neighbours. Only pairs of stacks can teach it a stage."""
    if options.book or not options.pilot:
        return None
    if data.self_supervised or (stacked := with_neighbours(data, sources)) is None:
        return builtin.cascade(data.noise, options.effort, for_stacks=True)
    fitted: Cascade = (
        Fitter(stacked, options, lambda doing: None).fit((outcome.base or outcome.whole).setting, None).fitted
    )
    return fitted


def _channel_model(kept: Guarded, noise: NoiseModel, for_stacks: Cascade | None) -> ChannelModel:
    fitted = replace(kept.filter, noise=noise) if isinstance(kept.filter, Cascade) else kept.filter
    for_stacks = replace(for_stacks, noise=noise) if for_stacks else None
    return ChannelModel(fitted, kept.readings, for_stacks)


def _previews(data: ChannelData, fitted: Filter, count: int) -> list[Preview]:
    """The held-out crops with the most to see. A burst has each place once for every frame, and shows it once."""
    crops = data.crops[len(data.training) :]
    places = {(crop.scene, crop.origin): example for crop, example in zip(crops, data.held_out, strict=True)}
    by_detail = sorted(places.values(), key=lambda example: -float(np.abs(np.diff(example.clean[:, ::4, ::4])).sum()))
    examples = [e if isinstance(fitted, Cascade) else replace(e, noise=fitted.noise) for e in by_detail[:count]]
    return [
        tuple(data.noise.low + data.noise.span * p for p in (e.noisy, denoised(fitted, e), e.clean)) for e in examples
    ]
