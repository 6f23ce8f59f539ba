"""Train a cascade, one stage after another."""

import time
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from denoise import training
from denoise.calibration.examples import Example, finished
from denoise.metrics import squared_error
from denoise.noise import clipping
from denoise.parallel import thread_map
from denoise.pilot.estimate import Pilot
from denoise.pyramid import Floats, local_means, pyramid, to_opponent
from denoise.regressors import Regressor
from denoise.stages import Cascade
from denoise.stages.blocks import View, block
from denoise.stages.canvas import Canvas
from denoise.stages.stage import LUMA, Stage, Step
from denoise.tiles import whole
from denoise.training.samples import Samples, Setting

_CHANCE_DRIFT = 0.06  # twice the share of the coarsest scale's variance that local means keep of white noise
_LIMIT = 0.9995  # the quantile of the gates that counts as the largest seen


@dataclass(frozen=True)
class Budget:
    """What a full-size luma stage may use. The others matter less, and get half."""

    samples: int
    presentations: int = 0  # of samples to an MLP
    pixels: int = 0  # that the examples are multiplied to, by turning them

    def at(self, step: Step) -> Self:
        """The budget of one step."""
        divisor = 2 if step.scale or step.channels != LUMA else 1
        return replace(self, samples=self.samples // divisor, presentations=self.presentations // divisor)


def stage_of(step: Step, regressors: Sequence[Regressor], samples: Samples) -> Stage:
    """A stage that knows the limits of what its regressors were fitted to, unless its features are bounded."""
    return Stage(
        step, tuple(regressors), None if step.traced else np.quantile(samples.gates, _LIMIT, axis=0).astype(np.float32)
    )


class Trainer:
    """The canvases of the training and the held-out examples, as the stages so far have left them."""

    def __init__(
        self, examples: Sequence[Example], held_out: Sequence[Example], pilot: Pilot | None, seed: int
    ) -> None:
        self.stages: tuple[Stage, ...] = ()
        self.used = 0  # samples of the last stage for luma
        self._pilot, self._seed, self._held_out = pilot, seed, held_out
        self._canvases = [canvas for _, canvas, _ in thread_map(self._start, examples)]
        started = thread_map(self._start, held_out)
        self._noisy, self._judged = [each[0] for each in started], [each[1] for each in started]
        self._busy = sum(each[2] for each in started)
        self._targets = [
            pyramid(to_opponent(_expected(e)), c.scale + 1) for e, c in zip(examples, self._canvases, strict=True)
        ]

    def _start(self, example: Example) -> tuple[Floats, Canvas, float]:
        start, noisy = time.thread_time(), example.prepared()
        piloted = self._pilot.estimate(noisy, example.noise, whole(noisy.planes.shape[1:]), 1) if self._pilot else None
        return noisy.planes, Canvas(noisy, example.noise, piloted), time.thread_time() - start

    def branch(self) -> Self:
        """A trainer that can go on by itself. Canvases are shared, so `add` replaces them and does not change them."""
        return copy(self)

    def fit(self, step: Step, setting: Setting, budget: Budget) -> Stage:
        """Fit a stage to the estimate as it is."""
        channels = self.sample(step, budget.at(step))
        if step.traced and step.channels != LUMA and setting.centres:  # the pilot leaves less to learn in chroma
            setting = replace(setting, centres=(setting.centres + 1) // 2)
        fitted = thread_map(lambda samples: training.fit(samples, setting, self._seed), channels)
        self.used = fitted[0][1] if step.channels == LUMA else self.used
        return stage_of(step, [regressor for regressor, _ in fitted], channels[0])

    def add(self, stage: Stage, last: bool = False) -> None:
        """Apply a stage. After the `last` one, nothing more is sampled."""

        def apply(canvas: Canvas) -> tuple[Canvas, float]:
            canvas, start = canvas.copy(), time.thread_time()
            canvas.move_to(stage.step.scale)
            stage.correct(canvas)
            return canvas, time.thread_time() - start

        self._canvases = [canvas for canvas, _ in thread_map(apply, [] if last else self._canvases)]
        judged = thread_map(apply, self._judged)
        self._judged, self._busy = [canvas for canvas, _ in judged], self._busy + sum(taken for _, taken in judged)
        self.stages += (stage,)

    def judge(self, *stages: Stage) -> tuple[list[float], float]:
        """Each held-out example's squared error after these further stages, and the seconds that filtering takes."""
        errors, start = [], time.thread_time()
        for example, noisy, canvas in zip(self._held_out, self._noisy, map(Canvas.copy, self._judged), strict=True):
            canvas.move_to(0)
            for stage in stages:
                stage.correct(canvas)
            result = finished(noisy, canvas.estimate, example.noise, Cascade(example.noise, self._pilot, ()).mean_reach)
            errors.append(squared_error(example.clean, result))
        return errors, self._busy + time.thread_time() - start

    def sample(self, step: Step, budget: Budget) -> list[Samples]:
        """Random pixels of all the examples, for each of the step's channels."""
        for canvas in self._canvases:
            canvas.move_to(step.scale)
        share = budget.samples / sum(canvas.estimate[0].size for canvas in self._canvases)
        parts = thread_map(lambda index: self._sample_one(index, step, share), range(len(self._canvases)))
        rng = np.random.default_rng([self._seed, len(self.stages)])
        joined = (Samples.join([part[c] for part in parts], rng) for c in step.channels)
        return [
            replace(each, importance=block(step.gates).importance, presentations=budget.presentations)
            for each in joined
        ]

    def _sample_one(self, index: int, step: Step, share: float) -> dict[int, Samples]:
        canvas, rng = self._canvases[index], np.random.default_rng([self._seed, len(self.stages), index])
        view, error = View(canvas, step.channels), self._targets[index][step.scale] - canvas.estimate
        chosen = rng.random(error.shape[1:], np.float32) < share
        # Examples count alike, however strong their noise, as they do in a mean PSNR.
        typical = np.float32(canvas.noise.typical_level)
        levels = {c: view.level(c)[chosen] for c in step.channels}
        return {
            c: Samples(*matrices, error[c][chosen] / levels[c], levels[c] / typical)
            for c, matrices in step.sample(view, chosen).items()
        }


def _expected(example: Example) -> Floats:
    """What stages aim at: the mean that noisy pixels have. The clipping's bias comes off only at the end."""
    noise = example.noise
    expected = example.clean if noise.bias is None else clipping.expected(example.clean, noise.bias)
    if noise.impulses.share:
        return expected
    # The result gets the noisy picture's local means, so light that differs between a pair is nothing to learn.
    drift = local_means(example.noisy - expected)
    by_chance = _CHANCE_DRIFT * np.mean(noise.level_at(expected[0, ::8, ::8], -1) ** 2)
    return expected + drift * np.float32(max(0, 1 - by_chance / (np.mean(drift * drift) + 1e-20)))
