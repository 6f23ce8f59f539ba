"""Calibration from start to end."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from denoise.calibration import record
from denoise.calibration.channels import ChannelData, split_channels
from denoise.calibration.fitting import Fitter, denoised
from denoise.calibration.options import Options
from denoise.calibration.search import Trial
from denoise.compiled import Floats
from denoise.errors import UsageError
from denoise.intensity import full_scale
from denoise.model.device import Channel, Device
from denoise.model.model import Model
from denoise.pairs.dataset import gather
from denoise.pairs.sources import Source, burst_sources, pair_sources
from denoise.parallel import single_threaded_blas

_PREVIEWS = 2


@dataclass(frozen=True)
class Calibration:
    """The model, and held-out crops to show, as (noisy, denoised, clean) in pixel values."""

    model: Model
    previews: list[tuple[Floats, ...]]


def calibrate(
    clean: Any = None,
    noisy: Any = None,
    method: str = "svr",
    *,
    bursts: Any = None,
    axes: str | None = None,
    effort: str = "normal",
    book: bool = False,
    kernel: str | Sequence[str] | None = None,
    sigma: float | Sequence[float] | None = None,
    epsilon: float | Sequence[float] | None = None,
    c: float | Sequence[float] | None = None,
    hidden: int | Sequence[int] | Sequence[Sequence[int]] | None = None,
    centres: int | Sequence[int] | None = None,
    samples: int | None = None,
    seed: int = 0,
) -> Model:
    """Learn a device's noise from clean and noisy images of the same scenes, or from `bursts`.

    `clean` and `noisy` are two folders, two files, or two sequences of arrays or files. `bursts` is a
    list of still scenes, each a folder, a stack's file, or a sequence of frames. The other arguments
    are the options of `denoise calibrate`.
    """
    searched = {
        "kernel": kernel,
        "sigma": sigma,
        "epsilon": epsilon,
        "c": c,
        "hidden": hidden,
        "centres": centres,
    }
    options = Options.of(method=method, effort=effort, book=book, samples=samples, seed=seed, **searched)
    return run(find_sources(clean, noisy, bursts, axes), options).model


def find_sources(clean: Any, noisy: Any, bursts: Any, axes: str | None) -> list[Source]:
    """Pair the files up, or list the bursts' frames. No pixel is read yet."""
    if bursts is None and clean is not None and noisy is not None:
        return pair_sources(clean, noisy, axes)
    if clean is None and noisy is None and bursts is not None and (sources := burst_sources(bursts, axes)):
        return sources
    raise UsageError("give both clean and noisy images, or else only bursts")


def run(
    sources: Sequence[Source], options: Options, announce: Callable[[str], object] = lambda doing: None
) -> Calibration:
    """Calibrate. The search is made on the first channel, and the others are fitted with its winner."""
    start = time.perf_counter()
    with single_threaded_blas(), warnings.catch_warnings():
        # Solvers are given a budget, and what they reach within it is judged on held-out pixels.
        warnings.simplefilter("ignore", ConvergenceWarning)
        gathered = gather(sources, lambda: announce("reading"))
        white = max((full_scale(sample) for samples in gathered.samples for sample in samples), default=1.0)
        channels = split_channels(gathered, white if options.book else None)
        first = next(data for data in channels if data)
        outcome = Fitter(first, options, announce).compare()

        def fitted(data: ChannelData) -> Channel:
            whole = outcome.whole if data is first else Fitter(data, options, announce).refit(outcome)
            return Channel(whole.fitted, data.familiar())

        filters = tuple(fitted(data) if data else None for data in channels)
        announce("comparing with other filters")
        report = record.scores(first, white, outcome)
        previews = _previews(first, outcome.whole)
    # Among that many impulses, some strike the same pixel in every frame by chance.
    defects = None if first.noise.impulses.dense else gathered.defects
    report |= record.provenance(gathered, options, sources[0].axes)
    report |= {"noise": [data and record.noise_record(data) for data in channels]}
    report |= {"seconds": time.perf_counter() - start}
    return Calibration(Model(Device(gathered.dtype.name, white, filters, defects, report)), previews)


def _previews(data: ChannelData, whole: Trial) -> list[tuple[Floats, ...]]:
    by_contrast = sorted(data.held_out, key=lambda example: -float(np.abs(np.diff(example.clean[:, ::4, ::4])).mean()))
    return [
        tuple(data.noise.low + data.noise.span * planes for planes in (e.noisy, denoised(whole.fitted, e), e.clean))
        for e in by_contrast[:_PREVIEWS]
    ]
