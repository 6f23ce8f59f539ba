"""The generalised RBF network: k-means centres, and weights by regularised least squares."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV

from denoise.pyramid import Floats
from denoise.regressors import GatedLinear
from denoise.training.basis import Basis, place_centres
from denoise.training.samples import Samples, Setting

_PENALTIES = np.logspace(0, 5, 6)
_LEAVE_ONE_OUT_SAMPLES = 6_000  # its cost grows with their number times the square of the features'
_MOST_CELLS = 80_000_000  # of the dense design matrix, 4 bytes each


def fit(samples: Samples, setting: Setting, seed: int) -> tuple[GatedLinear, int]:
    """Normalised units with linear outputs, as departures from one common linear filter."""
    assert setting.centres and setting.sigma
    linear = Basis.linear(samples)
    common = linear.regressor(solve(linear, samples, samples.targets).coef_)
    basis = Basis.build(samples, *place_centres(samples, setting.centres, seed), setting.sigma)
    rest = samples.targets - samples.patches @ common.weights[0]
    return basis.regressor(solve(basis, samples, rest).coef_, common), _rows(basis)


def _rows(basis: Basis) -> int:
    return int(min(basis.design.shape[0], _MOST_CELLS // basis.design.shape[1]))


def solve(basis: Basis, samples: Samples, targets: Floats) -> Ridge:
    """Choose λ by leave-one-out on some of the samples, and fit them all with it."""
    design = basis.design[: _rows(basis)].astype(np.float32).toarray()
    root = np.sqrt(samples.weights[: len(design)])
    design *= root[:, None]
    weighted = targets[: len(design)] * root
    few = slice(_LEAVE_ONE_OUT_SAMPLES)
    penalty = RidgeCV(_PENALTIES, fit_intercept=False).fit(design[few], weighted[few]).alpha_
    return Ridge(penalty, fit_intercept=False, copy_X=False).fit(design, weighted)


def starting_point(samples: Samples, place: Callable[[int], Floats]) -> tuple[int, float]:
    """The rules of thumb: M = N^(1/3) centres, and a width of their greatest distance over √(2M)."""
    count = max(2, round(len(samples) ** (1 / 3)))
    centres = place(count)
    greatest = float(np.linalg.norm(centres[:, None] - centres, axis=2).max())
    return count, greatest / (2 * len(centres)) ** 0.5 or 1.0
