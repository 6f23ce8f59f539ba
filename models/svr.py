"""Fit the built-in model's ε-SVR to the shipped small pilot's errors: python models/svr.py FOLDER --pictures FOLDER"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pictures
import surveys
from fields import Random
from sklearn.exceptions import ConvergenceWarning

from denoise.calibration import steps
from denoise.calibration.examples import Example
from denoise.calibration.readings import measure_crops
from denoise.calibration.trainer import Budget, Trainer
from denoise.model import builtin
from denoise.modelfile import VERSION, container, format2
from denoise.noise.model import Impulses
from denoise.pyramid import local_means
from denoise.training.samples import Setting

SETTINGS = {
    "grey": Setting("svr", "gaussian", sigma=1.0, epsilon=0.1, c=0.0001, centres=4),
    "colour": Setting("svr", "gaussian", sigma=0.7, epsilon=0.1, c=0.0003, centres=4),
}
KINDS = {
    "grey": ("white", "shot", "correlated", "camera"),
    "colour": ("white", "white", "shot", "correlated", *["camera"] * 4),
}
BUDGET = Budget(samples=220_000)
SHARE = 0.5  # of the fitted correction; the whole gains no more on a typical picture, and costs plain ones several dB
FAINTEST = 0.7 / 255


def example(rng: Random, sources: pictures.Pictures, name: str) -> Example:
    """A picture with the noise that is measured in it, mistakes and all."""
    while True:
        clean, noisy, _ = surveys.capture(rng, sources, rng.choice(KINDS[name]), name == "colour")
        measured = measure_crops([noisy.transpose(1, 2, 0)], None)
        # Pictures count alike, so one whose level was misread by far would drown the others.
        if measured and (true := float(np.std(noisy - clean))) > FAINTEST and not measured.noise.impulses.share:
            noise = replace(measured.noise.with_range(0, 1, measured.noise.knots), impulses=Impulses(), bias=None)
            if 0.6 < np.sqrt(np.mean(noise.level_at(clean.mean(axis=0)[::8, ::8]) ** 2)) / true < 1.6:
                return Example(clean + local_means(noisy - clean), noisy, noise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--pictures", type=Path, help="the folder that README.md describes")
    parser.add_argument("--count", type=int, default=400, help="pictures for each of grey and colour")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    sources, rng = (
        [pictures.load(arguments.pictures, validation) for validation in (False, True)],
        np.random.default_rng(4),
    )
    for name, setting in SETTINGS.items():
        counts = arguments.count, 1 + arguments.count // 5
        examples, held_out = (
            [example(rng, own, name) for _ in range(n)] for own, n in zip(sources, counts, strict=True)
        )
        trainer = Trainer(examples, held_out, builtin.pilot("normal"), seed=0)
        before = trainer.judge()[0]
        for step in steps.piloted(examples[0].noise):
            stage = trainer.fit(step, setting, replace(BUDGET, samples=min(BUDGET.samples, 1000 * arguments.count)))
            trainer.add(stage.times(SHARE))
            gain = 10 * np.log10(np.divide(before, trainer.judge()[0]))
            print(
                f"{name}, channels {step.channels}: {np.median(gain):+.3f} dB (mean {gain.mean():+.3f}) over the pilot"
            )
        container.write(
            arguments.output / f"svr-{name}.npz", VERSION, {"stages": list(map(format2.stage_tree, trainer.stages))}
        )


if __name__ == "__main__":
    main()
