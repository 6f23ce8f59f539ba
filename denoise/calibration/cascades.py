"""Train a cascade, one stage after another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from denoise import training
from denoise.compiled import Floats
from denoise.model.cascade import Stage
from denoise.noise.profile import KNOTS, Noise, along
from denoise.parallel import spread
from denoise.planes import SCALES, pyramid, to_opponent
from denoise.regressors import Regressor
from denoise.stages.canvas import Canvas, local_means
from denoise.stages.inputs import Inputs, Step
from denoise.training.samples import Samples, Setting

_LUMA_PASSES = 3  # at full size
_GUIDED_PASSES = {False: 4, True: 2}  # of luma, for grey and for colour
_CHANCE_DRIFT = 0.06  # twice the share of the coarsest scale's variance that local means keep of white noise


@dataclass(frozen=True)
class Example:
    """Clean and noisy (C, H, W) brightnesses, with the noise that the cascade is told they have."""

    clean: Floats
    noisy: Floats
    noise: Noise


@dataclass(frozen=True)
class Budget:
    """What a full-size luma stage may use. The others matter less, and get half."""

    samples: int
    presentations: int = 0  # of samples to an MLP
    pixels: int = 0  # that the examples are multiplied to, by turning them

    def at(self, step: Step) -> Self:
        """The budget of one step."""
        divisor = 2 if step.scale or step.chroma else 1
        return replace(self, samples=self.samples // divisor, presentations=self.presentations // divisor)


def coarse_steps(colour: bool) -> list[Step]:
    """The steps before the picture reaches full size. Luma leads, since it shows chroma the edges."""
    return [Step(scale, chroma) for scale in range(SCALES - 1, 0, -1) for chroma in (False, True)[: 1 + colour]]


def fine_steps(colour: bool) -> list[Step]:
    """The steps at full size."""
    again = [Step(0, False, first=False)] * (_LUMA_PASSES - 1)
    return [Step(0, False), *[Step(0, True)] * colour, *again]


def guided_steps(colour: bool, sided: bool) -> list[Step]:
    """The further steps of `--effort best`."""
    luma = Step(0, False, first=False, guided=True, sided=sided)
    return [luma, *[replace(luma, chroma=True)] * colour, *[luma] * (_GUIDED_PASSES[colour] - 1)]


def stage_of(step: Step, regressors: Sequence[Regressor], samples: Samples) -> Stage:
    """A stage that knows the limits of what its regressors were fitted to."""
    return Stage(step, tuple(regressors), np.quantile(samples.gates, 0.9995, axis=0).astype(np.float32))


class Trainer:
    """The examples' canvases, as the stages so far have left them."""

    def __init__(self, examples: Sequence[Example], seed: int) -> None:
        self.stages: tuple[Stage, ...] = ()
        self._seed = seed
        self._canvases = [Canvas(example.noisy.copy(), example.noise) for example in examples]
        self._targets = [pyramid(to_opponent(_expected(example))) for example in examples]

    def train(self, step: Step, setting: Setting, budget: Budget) -> None:
        """Fit one more stage, and apply it."""
        channels = self.sample(step, budget.at(step))
        regressors = spread(lambda samples: training.fit(samples, setting, self._seed), channels)
        self.add(stage_of(step, regressors, channels[0]))

    def add(self, stage: Stage) -> None:
        """Apply a stage that is already fitted."""
        for canvas in self._canvases:
            canvas.move_to(stage.step.scale)
        spread(stage.correct, self._canvases)
        self.stages += (stage,)

    def sample(self, step: Step, budget: Budget) -> list[Samples]:
        """Random pixels of all the examples, for each of the step's channels."""
        for canvas in self._canvases:
            canvas.move_to(step.scale)
        share = budget.samples / sum(canvas.estimate[0].size for canvas in self._canvases)
        parts = spread(lambda index: self._sample_one(index, step, share), range(len(self._canvases)))
        rng = np.random.default_rng([self._seed, len(self.stages)])
        joined = (Samples.join([p for part in parts for p in part[c]], rng) for c in step.channels)
        return [replace(samples, presentations=budget.presentations) for samples in joined]

    def _sample_one(self, index: int, step: Step, share: float) -> dict[int, list[Samples]]:
        canvas, rng = self._canvases[index], np.random.default_rng([self._seed, len(self.stages), index])
        inputs, error = Inputs(canvas, step), self._targets[index][step.scale] - canvas.estimate
        chosen = rng.random(error.shape[1:], np.float32) < share
        # Examples count alike, however strong their noise, as they do in a mean PSNR.
        typical = np.median(canvas.noise.levels[0, 0])
        parts: dict[int, list[Samples]] = {c: [] for c in step.channels}
        for rows, c, patches, gates in inputs.strips():
            y, x = np.nonzero(chosen[rows])
            level = inputs.levels[c][rows][y, x]
            targets = error[c, rows][y, x] / level
            parts[c].append(Samples(patches[y, :, x], gates[y, :, x], targets, level / typical))
        return parts


def _expected(example: Example) -> Floats:
    """What stages aim at: the mean that noisy pixels have. The clipping's bias comes off only at the end."""
    bias, expected = example.noise.bias, example.clean
    if bias.any():
        by_clean = np.interp(KNOTS, np.maximum.accumulate(KNOTS - bias), bias).astype(np.float32)
        expected = np.stack([plane + along(by_clean, plane) for plane in expected])
    if example.noise.impulses.share:
        return expected
    # The result gets the noisy picture's local means, so light that differs between a pair is nothing to learn.
    drift = local_means(example.noisy - expected)
    by_chance = np.square(example.noise.levels[-1]).mean(axis=1).sum() * _CHANCE_DRIFT
    return expected + drift * np.float32(max(0, 1 - by_chance / (np.mean(drift * drift) + 1e-20)))
