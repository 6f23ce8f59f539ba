"""The generalised RBF network: k-means centres, and weights by regularised least squares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge, RidgeCV

from denoise.compiled import Floats
from denoise.regressors import GatedLinear, KernelExpansion
from denoise.regressors.gaussian import gaussian
from denoise.training.basis import Basis, cluster, place_centres
from denoise.training.samples import Samples, Setting

_PENALTIES = np.logspace(0, 3, 4)
_BOOK_PENALTIES = np.logspace(-6, 2, 9)
_LEAVE_ONE_OUT_SAMPLES = 6_000
_MOST_CELLS = 80_000_000


def fit(samples: Samples, setting: Setting, seed: int) -> GatedLinear:
    """Normalised units with linear outputs, as departures from one common linear filter."""
    assert setting.centres and setting.sigma
    linear = Basis.linear(samples)
    common = linear.regressor(solve(linear, samples, samples.targets).coef_)
    basis = Basis.build(samples, *place_centres(samples, setting.centres, seed), setting.sigma)
    rest = samples.targets - samples.patches @ common.weights[0]
    return basis.regressor(solve(basis, samples, rest).coef_, common)


def solve(basis: Basis, samples: Samples, targets: Floats) -> Ridge:
    """Choose λ by leave-one-out on some of the samples, and fit them all with it."""
    design = basis.design[: _MOST_CELLS // basis.design.shape[1]].astype(np.float32).toarray()
    root = np.sqrt(samples.weights[: len(design)])
    design *= root[:, None]
    weighted = targets[: len(design)] * root
    few = slice(_LEAVE_ONE_OUT_SAMPLES)
    penalty = RidgeCV(_PENALTIES, fit_intercept=False).fit(design[few], weighted[few]).alpha_
    return Ridge(penalty, fit_intercept=False, copy_X=False).fit(design, weighted)


def fit_book(samples: Samples, setting: Setting, seed: int) -> KernelExpansion:
    """Plain Gaussian units on the raw patches."""
    assert setting.centres and setting.sigma
    centres = cluster(samples.patches, setting.centres, seed)
    solver = RidgeCV(_BOOK_PENALTIES).fit(book_design(samples, centres, setting.sigma), samples.targets)
    coefficients = solver.coef_.astype(np.float32)
    return KernelExpansion("gaussian", setting.sigma, centres, coefficients, float(solver.intercept_))


def book_design(samples: Samples, centres: Floats, sigma: float) -> NDArray[Any]:
    """Each sample's value of each unit."""
    units = np.empty((len(centres), len(samples)), np.float32)
    gaussian(centres, np.ascontiguousarray(samples.patches.T), float(sigma), False, units)
    return units.T.astype(np.float64)


def starting_point(samples: Samples, seed: int) -> tuple[int, float]:
    """The rules of thumb: M = N^(1/3) centres, and a width of their greatest distance over √(2M)."""
    count = max(2, round(len(samples) ** (1 / 3)))
    gated = samples.gates.shape[1]
    centres = place_centres(samples, count, seed)[1] if gated else cluster(samples.patches, count, seed)
    greatest = float(np.linalg.norm(centres[:, None] - centres, axis=2).max())
    return count, greatest / (2 * len(centres)) ** 0.5 or 1.0
