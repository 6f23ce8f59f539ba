"""The record of a calibration: JSON values, with no pixels and no folder above the images' own."""

import platform
import shlex
from dataclasses import replace
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from denoise.calibration.baselines import tuned_errors
from denoise.calibration.channels import ChannelData
from denoise.calibration.options import Options
from denoise.calibration.safeguard import Guarded, error_of
from denoise.calibration.search import Outcome
from denoise.metrics import psnr, squared_error
from denoise.noise.curve import ROOT_KNOTS
from denoise.pairs.dataset import Dataset
from denoise.stages import Cascade

_LIBRARIES = ("denoise-svr", "scikit-learn", "scikit-image", "numpy", "scipy", "numba", "onnxruntime")


def scores(data: ChannelData, peak: float, outcome: Outcome, kept: Guarded) -> dict[str, Any]:
    """Everything that was scored on the held-out pixels. Distances are with the peak scaled to 1."""
    count, unit = sum(example.clean.size for example in data.held_out), (data.noise.span / peak) ** 2

    def score(squared: float) -> dict[str, float]:
        return {"distance": float(np.sqrt(squared * unit)), "psnr": psnr(squared * unit, count, 1)}

    fitted = kept.filter
    piloted = isinstance(fitted, Cascade) and fitted.pilot is not None and replace(fitted, stages=())
    return {
        "method": outcome.chosen.setting.method,
        "chosen": outcome.chosen.as_record(score),
        "trials": [trial.as_record(score) for trial in outcome.trials],
        "stages": kept.origin if not isinstance(fitted, Cascade) or fitted.stages else "none",
        "validation": {
            "values": count,
            "peak": peak,
            "noisy": score(sum(squared_error(example.clean, example.noisy) for example in data.held_out)),
            "pilot": score(error_of(piloted, data.held_out)) if piloted else None,
            "builtin": score(kept.builtin_error),
            "model": replace(outcome.whole, squared_error=kept.error).as_record(score),
        },
        "baselines": [{"name": name, **score(error)} for name, error in tuned_errors(data)],
    }


def noise_record(data: ChannelData) -> dict[str, Any]:
    """What was learned about one channel's noise, in pixel values."""
    noise = data.device_noise
    values = noise.low + noise.span * ROOT_KNOTS
    return {
        "values": values.tolist(),
        "levels": noise.levels_at(values)[0].tolist(),
        "correlation": data.correlation[:2].tolist(),
        "pepper": noise.impulses.pepper,
        "salt": noise.impulses.salt,
        "wild": noise.impulses.random,
        "hot": bool(noise.impulses.hot),
        "clipped": noise.bias is not None,
    }


def provenance(dataset: Dataset, options: Options, axes: str | None) -> dict[str, Any]:
    """What it was calibrated on, and how to do that again."""
    entries = dataset.entries
    if entries[0]["clean"] is None:
        tops = dict.fromkeys(_top(entry["noisy"][0]) for entry in entries)
        inputs = [word for top in tops for word in ("--burst" if dataset.burst else "--self", top)]
    else:
        inputs = [_top(entries[0]["clean"]), _top(entries[0]["noisy"][0])]
    command = ["denoise", "calibrate", *inputs, *options.arguments(), *(["--axes", axes] if axes else [])]
    return {
        "effort": options.effort,
        "book": options.book,
        "pilot": options.pilot and not options.book,
        "burst": dataset.burst,
        "score": dataset.score,
        "seed": options.seed,
        "samples": options.samples,
        "dtype": dataset.dtype.name,
        "pairs": entries,
        "command": shlex.join(command),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
    }


def _top(name: str) -> str:
    top = PurePosixPath(name).parts[0]
    return f"./{top}" if top.startswith("-") else top
