"""Search for each method's setting, and fit whole cascades with the winners."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from denoise import training
from denoise.calibration import steps
from denoise.calibration.augmenting import augmented
from denoise.calibration.boost import best_boost
from denoise.calibration.channels import ChannelData
from denoise.calibration.options import Options
from denoise.calibration.search import SVR, Outcome, Trial, best, search, spaces
from denoise.calibration.trainer import Budget, Trainer, stage_of
from denoise.model import builtin
from denoise.pilot.estimate import Pilot
from denoise.stages import Cascade
from denoise.stages.stage import Stage, Step
from denoise.training.samples import Setting

# Each is about where more samples stopped gaining 0.01 dB, or where the solver's memory ran out.
_SEARCH = Budget(30_000, 700_000)
_GUIDED_SEARCH = Budget(80_000, 1_000_000)
_COLOUR_SVR = Budget(64_000)  # it has more features, and three times the pixels to hold
_PILOTED = {"svr": Budget(100_000), "rbf": Budget(100_000), "mlp": Budget(600_000, 3_000_000)}
_CASCADED = {
    "svr": Budget(130_000, pixels=3_000_000),
    "rbf": Budget(80_000, pixels=3_000_000),
    "mlp": Budget(500_000, 3_600_000, pixels=3_000_000),
}
_GUIDED = {
    "svr": Budget(150_000, pixels=1_500_000),
    "rbf": Budget(80_000),
    "mlp": Budget(1_800_000, 34_000_000, pixels=5_000_000),
}
# Of the squared error: about what a stage gains on Gaussian noise by suiting the calibration's own scenes.
_BY_SCENE = 0.01


@dataclass(frozen=True)
class Fitter:
    """Fits the filter of one channel. `announce` hears what is being done."""

    data: ChannelData
    options: Options
    announce: Callable[[str], object]

    def compare(self) -> Outcome:
        """Search each method's settings, fit its whole filter with the winner, and keep the best of those."""
        trials: list[Trial] = []
        finalists, base = [], None
        if self.options.effort == "best":
            # The guided stages build on a normal model, which is an SVR unless RBF was asked for.
            trials += self._search("rbf" if self.options.method == "rbf" else "svr", None)
            base = self.fit(best(trials).setting, None)
        for method in self.options.methods:
            if base is None or method != base.setting.method:
                trials += self._search(method, base)
            finalists.append(
                self.fit(best([trial for trial in trials if trial.setting.method == method]).setting, base)
            )
        whole = best(finalists)
        if len(finalists) > 1:
            return Outcome(trials + finalists, whole, whole, base)
        return Outcome(trials, next(trial for trial in trials if trial.setting == whole.setting), whole, base)

    def refit(self, outcome: Outcome) -> Trial:
        """The whole filter, with the settings that won on another channel."""
        return self.fit(outcome.whole.setting, outcome.base and self.fit(outcome.base.setting, None))

    def fit(self, setting: Setting, base: Trial | None) -> Trial:
        """A normal cascade, or the guided stages on top of `base`."""
        start, noise, method = time.perf_counter(), self.data.noise, setting.method
        if base:
            planned, budget = self._guided_steps(method), _GUIDED[method]
        elif self.pilot:
            planned, budget = steps.piloted(noise, self.data.has_neighbours), _PILOTED[method]
            budget = _COLOUR_SVR if noise.colour and method == "svr" else budget
        else:
            planned, budget = steps.coarse(noise) + steps.fine(noise), _CASCADED[method]
        trainer, size = self._trainer(budget, base), 0
        for number, step in enumerate(planned, 1):
            self.announce(f"{method}: stage {number} of {len(planned)}")
            stage = trainer.fit(step, setting, replace(budget, samples=self.options.samples or budget.samples))
            size = max(size, *(regressor.size for regressor in stage.regressors))
            if kept := self._believed(trainer, stage) if self.pilot else stage:
                trainer.add(kept, last=number == len(planned))
        return self._trial(setting, trainer, (), time.perf_counter() - start, size, trainer.used)

    @cached_property
    def pilot(self) -> Pilot | None:
        if not self.options.pilot:
            return None
        shipped = builtin.pilot(self.options.effort, self.data.has_neighbours)
        if self.data.self_supervised:  # such references are too noisy to choose by
            return shipped
        return replace(shipped, boost=best_boost(self.data, builtin.pilot("normal", self.data.has_neighbours)))

    @cached_property
    def piloted(self) -> Trainer:
        """The pilot's estimates of all the examples, which every method starts from."""
        return Trainer(self.data.training, self.data.held_out, self.pilot, self.options.seed)

    def _believed(self, trainer: Trainer, stage: Stage) -> Stage | None:
        """As much of a correction to the pilot as is likely to hold on other scenes.

        Half of it keeps three quarters of its gain, and costs at most half as much on a scene that it does not suit.
        """
        before = np.array(trainer.judge()[0])
        if self.data.self_supervised:  # often one scene, and so noisy that a gain must be beyond chance
            gains = before - trainer.judge(half := stage.times(0.5))[0]
            return half if gains.sum() > 2 * gains.std() * len(gains) ** 0.5 else None
        if (gain := float(before.sum() - sum(trainer.judge(stage)[0]))) <= 0:
            return None
        # The pilot knows white noise well, so there a small gain is the scenes' and not the device's.
        share = gain / (gain + _BY_SCENE * float(before.sum())) if self.data.noise.white else 1
        # The errors of filling in dense impulses depend much on the scene.
        return stage.times(min(share, 0.5) if self.data.noise.impulses.dense else share)

    def _guided_steps(self, method: str) -> list[Step]:
        return steps.guided(self.data.noise, method == "mlp", self.options.pilot)

    def _trainer(self, budget: Budget, base: Trial | None) -> Trainer:
        """A trainer that has been through the base's stages, if there is one."""
        if self.pilot:
            trainer = self.piloted.branch()
        else:
            pixels = budget.pixels * (2 if self.data.noise.colour and base is None else 1)
            trainer = Trainer(
                augmented(self.data, pixels, guided=base is not None), self.data.held_out, None, self.options.seed
            )
        for stage in base.fitted.stages if base else ():
            trainer.add(stage)
        return trainer

    def _search(self, method: str, base: Trial | None) -> list[Trial]:
        """Trials differ in one stage: the first at full size, or the first guided one."""
        self.announce(f"{method}: searching")
        budget, noise = _SEARCH if base is None else _GUIDED_SEARCH, self.data.noise
        budget = replace(budget, samples=min(self.options.samples or budget.samples, budget.samples))
        trainer = self._trainer(budget, base)
        for coarse in () if base or self.pilot else steps.coarse(noise):
            trainer.add(trainer.fit(coarse, SVR[False], budget))
        step = (self._guided_steps(method) if base else steps.piloted(noise) if self.pilot else steps.fine(noise))[0]
        samples = trainer.sample(step, budget)[0]

        def attempt(setting: Setting) -> Trial:
            start = time.perf_counter()
            regressor, used = training.fit(samples, setting, self.options.seed)
            stage = stage_of(step, [regressor], samples)
            return self._trial(setting, trainer, (stage,), time.perf_counter() - start, regressor.size, used)

        return search(spaces(method, self.options, samples, guided=base is not None), self.options, attempt)

    def _trial(
        self, setting: Setting, trainer: Trainer, tried: tuple[Stage, ...], seconds: float, size: int, used: int
    ) -> Trial:
        errors, busy = trainer.judge(*tried)
        cascade = Cascade(self.data.noise, self.pilot, trainer.stages + tried)
        return Trial(
            setting,
            sum(errors),
            seconds,
            size,
            used,
            self.data.held_out_pixels / 1e6 / max(busy, 1e-6),
            not tried,
            cascade,
        )
