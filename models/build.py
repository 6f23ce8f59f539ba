"""Rebuild the built-in model from free pictures and simulated noise: python models/build.py [PART...]"""

import sys
import warnings
from collections.abc import Iterator
from itertools import count, islice, product

import numpy as np
from devices import capture
from scenes import Picture

from denoise.calibration.cascades import Budget, Example, Trainer, coarse_steps, fine_steps
from denoise.compiled import Floats
from denoise.model import archive, builtin
from denoise.model.cascade import Cascade
from denoise.noise import blind, impulses, paired
from denoise.noise.profile import KNOTS, to_brightness
from denoise.parallel import single_threaded_blas, spread
from denoise.shipped import MODELS
from denoise.training import mlp
from denoise.training.samples import Setting

SEED = 0
METER_PICTURES = 11_000
FAMILY_PICTURES = 160
SETTING = Setting("svr", "gaussian", sigma=1.0, epsilon=0.1, c=0.004, centres=24)
BUDGET = Budget(samples=180_000)


def pair(number: int, colour: bool, dense: bool) -> tuple[Picture, Picture]:
    """A clean and a noisy picture, (H, W) or (H, W, 3)."""
    rng = np.random.default_rng([SEED, number, colour, dense])
    clean, noisy = capture(rng, colour, dense)
    return clean.squeeze(), noisy.squeeze()


def meter_rows(number: int) -> tuple[Floats, Floats, Floats]:
    """What the meter reads in one picture, the true log levels relative to the rough ones, and weights."""
    clean, noisy = pair(number, colour=number % 2 == 0, dense=number % 23 == 0)
    planes, noise = blind.prepare(noisy)
    reference = to_brightness(clean, noise.low, noise.high)
    if noise.impulses.share:
        noise = paired.measure_pairs([reference], [planes], noise.low, noise.high)
        impulses.remove(planes, noise)
    summary, levels = blind.summarise(planes), paired.levels([reference], [planes])
    truth = np.apply_along_axis(lambda curve: np.interp(summary.brightness, KNOTS, curve), 2, levels)
    targets = np.log(truth).transpose(1, 2, 0) - summary.rough[..., None]
    # Noise far below the picture's own detail is invisible; how far below does not matter.
    floor = -2.5 - np.log(2) * np.arange(len(levels))
    weights = np.broadcast_to(np.minimum(summary.blocks, 60) / 60, summary.rough.shape)
    rows = summary.features.reshape(weights.size, -1), np.maximum(targets, floor).reshape(weights.size, -1)
    return rows[0], rows[1].astype(np.float32), weights.ravel()


def build_meter() -> None:
    inputs, targets, weights = map(np.concatenate, zip(*spread(meter_rows, range(METER_PICTURES)), strict=True))
    mean, transform = mlp.whitening(inputs, inputs.shape[1])
    with single_threaded_blas():
        solver = mlp.solve((inputs - mean) @ transform, targets, weights, (128, 64), 0.03, 8_000_000, SEED)
    archive.write(MODELS / "meter.npz", mlp.export(solver, mean, transform, 1.0))


def examples(name: str) -> Iterator[Example]:
    """Pictures of one family, with the noise that the meter finds in them, mistakes and all."""
    for number in count(METER_PICTURES):
        clean, noisy = pair(number, name.startswith("colour"), name.endswith("impulses"))
        noise = builtin.measure(noisy)
        if builtin.family(noise) == name and np.median(noise.pixel_levels) > 0.003:
            yield Example(*(to_brightness(side, noise.low, noise.high) for side in (clean, noisy)), noise)


def build_family(name: str) -> None:
    with single_threaded_blas():
        chosen = list(islice(examples(name), FAMILY_PICTURES))
    colour, trainer = name.startswith("colour"), Trainer(chosen, SEED)
    for step in coarse_steps(colour) + fine_steps(colour):
        trainer.train(step, SETTING, BUDGET)
    archive.write(MODELS / f"{name}.npz", Cascade(chosen[0].noise, trainer.stages))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    families = map("-".join, product(("grey", "colour"), ("white", "grainy", "blotchy", "impulses")))
    for part in sys.argv[1:] or ["meter", *families]:
        print(part, flush=True)
        build_meter() if part == "meter" else build_family(part)
