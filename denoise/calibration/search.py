"""The search over one method's settings. Every trial is scored on the same held-out pixels."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from denoise.calibration.options import Options
from denoise.parallel import spread
from denoise.training import rbf
from denoise.training.samples import Samples, Setting

Axes = dict[str, Sequence[Any]]

_GIVEN = ("sigma", "epsilon", "c", "hidden", "centres")
SVR = Setting("svr", "gaussian", sigma=1.0, epsilon=0.1, c=0.003, centres=16)


@dataclass(frozen=True)
class Trial:
    """One setting, fitted and scored."""

    setting: Setting
    squared_error: float  # in brightness
    seconds: float  # to fit
    size: int
    speed: float  # megapixels a second on one core
    complete: bool = False  # a whole model, rather than the one stage that the search fits
    fitted: Any = field(default=None, repr=False)

    def as_record(self, score: Callable[[float], dict[str, float]]) -> dict[str, Any]:
        """As it stands in the report."""
        setting = {**asdict(self.setting), "hidden": self.setting.hidden and list(self.setting.hidden)}
        measured = {
            "seconds": self.seconds,
            "size": self.size,
            "speed": self.speed,
            "complete": self.complete,
        }
        return {**setting, **score(self.squared_error), **measured}


def best(trials: Sequence[Trial]) -> Trial:
    """The trial nearest to the clean pixels."""
    return min(trials, key=lambda trial: trial.squared_error)


def search(
    method: str, options: Options, samples: Samples, attempt: Callable[[Setting], Trial], guided: bool = False
) -> list[Trial]:
    """Vary one hyperparameter at a time, keeping the best of each. A default grid of σ is then refined."""
    trials: list[Trial] = []
    for start, axes in _spaces(method, options, samples, guided):
        given = {name: getattr(options, name) for name in _GIVEN if getattr(start, name) is not None}
        axes = axes | {name: values for name, values in given.items() if values}
        current = replace(start, **{n: v[0] for n, v in axes.items() if getattr(start, n) not in v})
        tried: dict[Setting, Trial] = {}
        for name, values in axes.items():
            current = _try([replace(current, **{name: value}) for value in values], tried, attempt)
            if name == "sigma" and not options.sigma and not (options.book and method == "svr"):
                assert current.sigma
                nearby = [replace(current, sigma=_rounded(current.sigma * 2**step)) for step in (-0.5, 0.5)]
                current = _try(nearby, tried, attempt)
        _try([current], tried, attempt)
        trials += tried.values()
    return trials


def _try(settings: Sequence[Setting], tried: dict[Setting, Trial], attempt: Callable[[Setting], Trial]) -> Setting:
    new = [setting for setting in settings if setting not in tried]
    tried.update(zip(new, spread(attempt, new), strict=True))
    return best(list(tried.values())).setting


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _spaces(method: str, options: Options, samples: Samples, guided: bool) -> list[tuple[Setting, Axes]]:
    """Where each search starts, and the values that it tries unless the user gave others."""
    if method == "mlp":
        # A guided search is too short to show what a larger network gains, and one would be too slow anyway.
        sizes = [(64, 32)] if guided else [(48, 24), (32, 16), (64, 32)]
        return [(Setting("mlp", hidden=sizes[0], decay=0.01), {"hidden": sizes, "decay": (0.001, 0.01, 0.1)})]
    if method == "rbf":
        count, width = rbf.starting_point(samples, options.seed)
        # The rule's width suits a plane of inputs. In more dimensions centres lie further apart.
        widths = [_rounded(width * 2**step) for step in ((0, 1, 2, 3, 4) if options.book else (-2, -1, 0, 1, 2))]
        counts = (count, 4 * count, 16 * count) if options.book else (count // 2, count)
        start = Setting("rbf", "gaussian", widths[2], centres=counts[len(counts) // 2 - (not options.book)])
        return [(start, {"sigma": widths, "centres": counts})]
    kernels = options.kernel or ("gaussian",)
    if options.book:
        return [_book_space(kernel, samples) for kernel in kernels]
    axes: Axes = {"c": (0.0006, 0.003), "sigma": (0.25, 0.5, 1.0, 2.0, 4.0)}
    linear = replace(SVR, kernel="linear", sigma=None, centres=None)
    return [(SVR, axes) if k == "gaussian" else (linear, {}) for k in kernels]


def _book_space(kernel: str, samples: Samples) -> tuple[Setting, Axes]:
    """C is the range of the targets, and ε a quarter of the noise."""
    noise = float((samples.patches[:, samples.patches.shape[1] // 2] - samples.targets).std())
    start = Setting("svr", kernel, epsilon=_rounded(noise / 4), c=1.0)
    if kernel == "gaussian":
        return replace(start, sigma=1.0), {"sigma": [float(f"1e{k}") for k in range(-5, 6)]}
    if kernel == "polynomial":
        return replace(start, degree=2, c=0.01), {"degree": (2, 3)}
    if kernel == "sigmoid":
        return replace(start, slope=0.01), {"slope": (0.003, 0.01, 0.03)}
    return start, {}
