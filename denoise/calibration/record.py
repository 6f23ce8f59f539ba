"""The record of a calibration: JSON values, with no pixels and no folder above the images' own."""

import platform
import shlex
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from denoise.calibration.baselines import tuned_errors
from denoise.calibration.channels import ChannelData
from denoise.calibration.fitting import Outcome
from denoise.calibration.options import Options
from denoise.metrics import psnr, squared_error
from denoise.noise.profile import KNOTS
from denoise.pairs.dataset import Dataset

_LIBRARIES = ("denoise-svr", "scikit-learn", "scikit-image", "numpy", "scipy", "numba")


def scores(data: ChannelData, peak: float, outcome: Outcome) -> dict[str, Any]:
    """Everything that was scored on the held-out pixels. Distances are with the peak scaled to 1."""
    count, unit = sum(example.clean.size for example in data.held_out), (data.noise.span / peak) ** 2

    def score(squared: float) -> dict[str, float]:
        return {"distance": float(np.sqrt(squared * unit)), "psnr": psnr(squared * unit, count, 1)}

    before = sum(squared_error(example.clean, example.noisy) for example in data.held_out)
    return {
        "method": outcome.chosen.setting.method,
        "chosen": outcome.chosen.as_record(score),
        "trials": [trial.as_record(score) for trial in outcome.trials],
        "validation": {
            "values": count,
            "peak": peak,
            "noisy": score(before),
            "model": outcome.whole.as_record(score),
        },
        "baselines": [{"name": name, **score(error)} for name, error in tuned_errors(data)],
    }


def noise_record(data: ChannelData) -> dict[str, Any]:
    """What was learned about one channel's noise, in pixel values."""
    noise = data.noise
    return {
        "values": (noise.low + noise.span * KNOTS).tolist(),
        "levels": (noise.span * noise.levels[0].astype(float)).tolist(),
        "correlation": data.correlation[:2].tolist(),
        "pepper": noise.impulses.pepper,
        "salt": noise.impulses.salt,
        "wild": noise.impulses.wild,
        "hot": noise.impulses.hot,
        "clipped": bool(noise.bias.any()),
    }


def provenance(gathered: Dataset, options: Options, axes: str | None) -> dict[str, Any]:
    """What it was calibrated on, and how to do that again."""
    entries, burst = gathered.entries, gathered.entries[0]["clean"] is None
    if burst:
        inputs = [word for entry in entries for word in ("--burst", _top(entry["noisy"][0]))]
    else:
        inputs = [_top(entries[0]["clean"]), _top(entries[0]["noisy"][0])]
    command = ["denoise", "calibrate", *inputs, *options.arguments(), *(["--axes", axes] if axes else [])]
    return {
        "effort": options.effort,
        "book": options.book,
        "burst": burst,
        "seed": options.seed,
        "dtype": gathered.dtype.name,
        "pairs": entries,
        "command": shlex.join(command),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
    }


def _top(name: str) -> str:
    top = PurePosixPath(name).parts[0]
    return f"./{top}" if top.startswith("-") else top
