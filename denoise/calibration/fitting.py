"""Search for each method's setting, and fit whole filters with the winners."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from denoise import training
from denoise.calibration.augmenting import augmented
from denoise.calibration.cascades import (
    Budget,
    Example,
    Trainer,
    coarse_steps,
    fine_steps,
    guided_steps,
    stage_of,
)
from denoise.calibration.channels import ChannelData
from denoise.calibration.options import Options
from denoise.calibration.search import SVR, Trial, best, search
from denoise.compiled import Floats
from denoise.metrics import squared_error
from denoise.model.cascade import BookFilter, Cascade, Filter
from denoise.parallel import spread
from denoise.stages.inputs import Step
from denoise.stages.patches import RAW_FEATURES, raw_patches
from denoise.training.samples import Samples, Setting

_SEARCH = Budget(40_000, 700_000)
_GUIDED_SEARCH = Budget(80_000, 1_000_000)
_FINAL = {
    "svr": Budget(130_000, pixels=3_000_000),
    "rbf": Budget(80_000, pixels=3_000_000),
    "mlp": Budget(500_000, 3_600_000, pixels=3_000_000),
}
_GUIDED = {
    "svr": Budget(150_000, pixels=1_500_000),
    "rbf": Budget(80_000),
    "mlp": Budget(1_800_000, 34_000_000, pixels=5_000_000),
}
_BOOK = {"svr": Budget(8_000), "rbf": Budget(30_000), "mlp": Budget(100_000, 2_000_000)}


@dataclass(frozen=True)
class Outcome:
    """What a comparison found."""

    trials: list[Trial]
    chosen: Trial
    whole: Trial  # the complete filter with the chosen setting
    base: Trial | None  # the normal filter under the guided stages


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
            winner = best([trial for trial in trials if trial.setting.method == method])
            finalists.append(winner if winner.complete else self.fit(winner.setting, base))
        whole = best(finalists)
        if len(finalists) > 1 and not self.options.book:
            return Outcome(trials + finalists, whole, whole, base)
        return Outcome(trials, next(trial for trial in trials if trial.setting == whole.setting), whole, base)

    def refit(self, outcome: Outcome) -> Trial:
        """The whole filter, with the settings that won on another channel."""
        setting = outcome.whole.setting
        if self.options.book:
            return self._book_attempt(self._book_samples(setting.method))(setting)
        return self.fit(setting, outcome.base and self.fit(outcome.base.setting, None))

    def fit(self, setting: Setting, base: Trial | None) -> Trial:
        """A normal cascade, or the guided stages on top of `base`."""
        start, colour = time.perf_counter(), self._colour
        if base is None:
            steps, budget = coarse_steps(colour) + fine_steps(colour), _FINAL[setting.method]
        else:
            steps, budget = guided_steps(colour, setting.method == "mlp"), _GUIDED[setting.method]
        trainer = self._trainer(budget, base)
        for number, step in enumerate(steps, 1):
            self.announce(f"{setting.method}: stage {number} of {len(steps)}")
            trainer.train(step, setting, self._budget(budget))
        size = max(r.size for stage in trainer.stages[-len(steps) :] for r in stage.regressors)
        cascade = Cascade(self.data.noise, trainer.stages)
        return self._judge(setting, cascade, time.perf_counter() - start, size, True)

    @property
    def _colour(self) -> bool:
        return self.data.noise.colour

    def _budget(self, default: Budget, searching: bool = False) -> Budget:
        wanted = self.options.samples or default.samples
        return replace(default, samples=min(wanted, default.samples) if searching else wanted)

    def _trainer(self, budget: Budget, base: Trial | None) -> Trainer:
        """A trainer that has been through the base's stages, if there is one."""
        examples = augmented(
            self.data, budget.pixels * (2 if self._colour and base is None else 1), guided=base is not None
        )
        trainer = Trainer(examples, self.options.seed)
        for stage in base.fitted.stages if base else ():
            trainer.add(stage)
        return trainer

    def _search(self, method: str, base: Trial | None) -> list[Trial]:
        """Trials differ in one stage: the first at full size, or the first guided one."""
        self.announce(f"{method}: searching")
        if self.options.book:
            samples = self._book_samples(method)
            return search(method, self.options, samples, self._book_attempt(samples))
        budget = self._budget(_SEARCH if base is None else _GUIDED_SEARCH, searching=True)
        trainer = self._trainer(budget, base)
        for coarse in coarse_steps(self._colour) if base is None else ():
            trainer.train(coarse, SVR, budget)
        step = Step(0, False) if base is None else guided_steps(self._colour, method == "mlp")[0]
        samples = trainer.sample(step, budget)[0]

        def attempt(setting: Setting) -> Trial:
            start = time.perf_counter()
            regressor = training.fit(samples, setting, self.options.seed)
            seconds = time.perf_counter() - start
            cascade = Cascade(self.data.noise, (*trainer.stages, stage_of(step, [regressor], samples)))
            return self._judge(setting, cascade, seconds, regressor.size, False)

        return search(method, self.options, samples, attempt, guided=base is not None)

    def _book_samples(self, method: str) -> Samples:
        budget, rng = self._budget(_BOOK[method]), np.random.default_rng(self.options.seed)
        share = min(1, budget.samples / sum(example.clean.size for example in self.data.training))
        parts = []
        for example in self.data.training:
            plane = example.clean[0]
            y, x = np.unravel_index(rng.choice(plane.size, round(share * plane.size), replace=False), plane.shape)
            patches = raw_patches(example.noisy[0])[y, x].reshape(len(y), RAW_FEATURES)
            parts.append(Samples(patches, patches[:, :0], plane[y, x], np.ones(len(y), np.float32)))
        return replace(Samples.join(parts, rng), presentations=budget.presentations)

    def _book_attempt(self, samples: Samples) -> Callable[[Setting], Trial]:
        def attempt(setting: Setting) -> Trial:
            start = time.perf_counter()
            regressor = training.fit(samples, setting, self.options.seed)
            seconds = time.perf_counter() - start
            return self._judge(setting, BookFilter(self.data.noise, regressor), seconds, regressor.size, True)

        return attempt

    def _judge(self, setting: Setting, fitted: Filter, seconds: float, size: int, complete: bool) -> Trial:
        def score(example: Example) -> tuple[float, float]:
            start = time.thread_time()
            result = denoised(fitted, example)
            return time.thread_time() - start, squared_error(example.clean, result)

        held_out: Sequence[Example] = self.data.held_out
        busy, error = np.sum(spread(score, held_out, 1), axis=0).tolist()
        speed = sum(example.clean[0].size for example in held_out) / 1e6 / max(busy, 1e-6)
        return Trial(setting, error, seconds, size, speed, complete, fitted)


def denoised(fitted: Filter, example: Example) -> Floats:
    """An example's noisy planes through a filter."""
    return fitted.denoise(example.noisy.copy(), tuple(slice(0, size) for size in example.noisy.shape[1:]))
