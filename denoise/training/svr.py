"""ε-insensitive support vector regression."""

from contextlib import nullcontext
from threading import Lock

import numpy as np
from sklearn.svm import SVR, LinearSVR

from denoise.compiled import Floats
from denoise.regressors import GatedLinear, KernelExpansion
from denoise.training.basis import Basis, place_centres
from denoise.training.samples import Samples, Setting

_COMMON_SAMPLES = 40_000
_LARGE = 14_000_000  # entries; liblinear copies them all, and two such copies would take calibration past 2 GB
_ONE_LARGE_FIT = Lock()


def fit(samples: Samples, setting: Setting, seed: int) -> GatedLinear:
    """Fit a linear filter, and then each centre's departure from it, so that rare centres stay near it."""
    few = samples if setting.kernel == "linear" else samples[:_COMMON_SAMPLES]
    linear = Basis.linear(few)
    common = linear.regressor(solve(linear, few, few.targets, setting).coef_ * few.spread)
    if setting.kernel == "linear":
        return common
    assert setting.centres and setting.sigma
    basis = Basis.build(samples, *place_centres(samples, setting.centres, seed), setting.sigma)
    rest = samples.targets - samples.patches @ common.weights[0]
    return basis.regressor(solve(basis, samples, rest, setting).coef_ * samples.spread, common)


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


def fit_book(samples: Samples, setting: Setting, seed: int) -> KernelExpansion:
    """libsvm on the raw patches."""
    solver = solve_book(samples, setting)
    assert setting.kernel
    return KernelExpansion(
        kernel=setting.kernel,
        shape=setting.sigma or setting.degree or setting.slope or 1.0,
        centres=np.ascontiguousarray(solver.support_vectors_, np.float32),
        coefficients=solver.dual_coef_[0].astype(np.float32),
        intercept=float(solver.intercept_[0]),
    )


def solve_book(samples: Samples, setting: Setting) -> SVR:
    """The fitted scikit-learn model behind `fit_book`."""
    kernels: dict[str, dict[str, object]] = {
        "gaussian": {"kernel": "rbf", "gamma": 0.5 / (setting.sigma or 1) ** 2},
        "polynomial": {"kernel": "poly", "gamma": 1.0, "coef0": 1.0, "degree": setting.degree},
        "sigmoid": {"kernel": "sigmoid", "gamma": setting.slope, "coef0": -1.0},
        "linear": {"kernel": "linear"},
    }
    # A polynomial kernel can take libsvm hours to converge on; its trial is scored on where it got to.
    solver = SVR(C=setting.c, epsilon=setting.epsilon, max_iter=20 * len(samples), **kernels[str(setting.kernel)])
    return solver.fit(samples.patches, samples.targets)
