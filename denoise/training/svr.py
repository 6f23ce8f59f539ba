"""ε-insensitive support vector regression."""

from contextlib import nullcontext
from threading import Lock

from sklearn.svm import LinearSVR

from denoise.pyramid import Floats
from denoise.regressors import GatedLinear
from denoise.training.basis import Basis, place_centres
from denoise.training.samples import Samples, Setting

_COMMON_SAMPLES = 40_000  # plenty for one filter
_LARGE = 4_300_000  # entries; liblinear copies them all, and two such copies would take calibration past 1 GB
_ONE_LARGE_FIT = Lock()


def fit(samples: Samples, setting: Setting, seed: int) -> tuple[GatedLinear, int]:
    """Fit a linear filter, and then each centre's departure from it, so that rare centres stay near it."""
    few = samples if setting.kernel == "linear" else samples[:_COMMON_SAMPLES]
    linear = Basis.linear(few)
    common = linear.regressor(solve(linear, few, few.targets, setting).coef_ * few.spread)
    if setting.kernel == "linear":
        return common, linear.design.shape[0]
    assert setting.centres and setting.sigma
    basis = Basis.build(samples, *place_centres(samples, setting.centres, seed), setting.sigma)
    rest = samples.targets - samples.patches @ common.weights[0]
    return basis.regressor(solve(basis, samples, rest, setting).coef_ * samples.spread, common), basis.design.shape[0]


def solve(basis: Basis, samples: Samples, targets: Floats, setting: Setting) -> LinearSVR:
    """Fit `targets / samples.spread`. The loss is squared, since the plain one would darken shot noise."""
    solver = LinearSVR(
        epsilon=setting.epsilon,
        C=setting.c,
        loss="squared_epsilon_insensitive",
        dual=False,
        fit_intercept=False,
        tol=0.01,
        random_state=0,
    )
    rows = slice(basis.design.shape[0])
    with _ONE_LARGE_FIT if basis.design.nnz > _LARGE else nullcontext():
        return solver.fit(basis.design, targets[rows] / samples.spread, samples.weights[rows])
