"""The search over one method's settings. Every trial is scored on the same held-out pixels."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from denoise.calibration.options import Options
from denoise.parallel import thread_map
from denoise.training import basis, rbf
from denoise.training.samples import Samples, Setting

Axes = dict[str, Sequence[Any]]
Space = tuple[Setting, Axes]  # where a search starts, and the values that it tries unless the user gave others

_GIVEN = ("sigma", "epsilon", "c", "hidden", "centres")
# The pilot leaves less to learn than a blur does, so its SVR has fewer centres, which also makes it faster.
SVR = {
    False: Setting("svr", "gaussian", sigma=1.0, epsilon=0.1, c=0.003, centres=16),
    True: Setting("svr", "gaussian", sigma=1.0, epsilon=0.1, c=0.0006, centres=4),
}
_COSTS = {False: (0.0006, 0.003), True: (0.0001, 0.0006, 0.003)}


@dataclass(frozen=True)
class Trial:
    """One setting, fitted and scored."""

    setting: Setting
    squared_error: float  # in brightness
    seconds: float  # to fit
    size: int
    samples: int  # that a full-size stage was fitted to
    speed: float  # megapixels a second on one core
    complete: bool = False  # a whole model, rather than the one stage that the search fits
    fitted: Any = field(default=None, repr=False)

    def as_record(self, score: Callable[[float], dict[str, float]]) -> dict[str, Any]:
        """As it stands in the report."""
        setting = {**asdict(self.setting), "hidden": self.setting.hidden and list(self.setting.hidden)}
        measured = {name: getattr(self, name) for name in ("seconds", "size", "samples", "speed", "complete")}
        return {**setting, **score(self.squared_error), **measured}


@dataclass(frozen=True)
class Outcome:
    """What a comparison found."""

    trials: list[Trial]
    chosen: Trial
    whole: Trial  # the complete filter with the chosen setting
    base: Trial | None = None  # the normal filter under the guided stages


def best(trials: Sequence[Trial]) -> Trial:
    """The trial nearest to the clean pixels."""
    return min(trials, key=lambda trial: trial.squared_error)


def search(
    spaces: Sequence[Space], options: Options, attempt: Callable[[Setting], Trial], refine: bool = True
) -> list[Trial]:
    """Vary one hyperparameter at a time, keeping the best of each. A default grid of σ is then refined."""
    trials: list[Trial] = []
    for start, axes in spaces:
        given = {name: getattr(options, name) for name in _GIVEN if getattr(start, name) is not None}
        axes = axes | {name: values for name, values in given.items() if values}
        current = replace(start, **{n: v[0] for n, v in axes.items() if getattr(start, n) not in v})
        tried: dict[Setting, Trial] = {}
        for name, values in axes.items():
            current = _try([replace(current, **{name: value}) for value in values], tried, attempt)
            if name == "sigma" and refine and not options.sigma:
                assert current.sigma
                nearby = [replace(current, sigma=rounded(current.sigma * 2**step)) for step in (-0.5, 0.5)]
                current = _try(nearby, tried, attempt)
        _try([current], tried, attempt)
        trials += tried.values()
    return trials


def _try(settings: Sequence[Setting], tried: dict[Setting, Trial], attempt: Callable[[Setting], Trial]) -> Setting:
    new = [setting for setting in settings if setting not in tried]
    tried.update(zip(new, thread_map(attempt, new), strict=True))
    return best(list(tried.values())).setting


def rounded(value: float) -> float:
    """To three figures, as the report prints it."""
    return float(f"{value:.3g}")


def network_space(sizes: Sequence[tuple[int, ...]] = ((48, 24), (32, 16), (64, 32))) -> Space:
    """The search for an MLP."""
    return Setting("mlp", hidden=sizes[0], decay=0.01), {"hidden": sizes, "decay": (0.001, 0.01, 0.1)}


def spaces(method: str, options: Options, samples: Samples, guided: bool) -> list[Space]:
    """The searches for a stage of one method."""
    if method == "mlp":
        # A guided search is too short to show what a larger network gains, and one would be too slow anyway.
        return [network_space([(64, 32)]) if guided else network_space()]
    if method == "rbf":
        count, width = rbf.starting_point(samples, lambda count: basis.place_centres(samples, count, options.seed)[1])
        widths = [rounded(width * 2**step) for step in (-2, -1, 0, 1, 2)]
        counts = (max(1, count // 4), max(1, count // 2)) if options.pilot else (count // 2, count)
        return [(Setting("rbf", "gaussian", widths[2], centres=counts[0]), {"sigma": widths, "centres": counts})]
    gaussian: Space = SVR[options.pilot], {"c": _COSTS[options.pilot], "sigma": (0.25, 0.5, 1.0, 2.0, 4.0)}
    linear: Space = replace(SVR[options.pilot], kernel="linear", sigma=None, centres=None), {}
    return [gaussian if kernel == "gaussian" else linear for kernel in options.kernel or ("gaussian",)]
