"""`--book`: the textbook's experiment as printed. One regressor maps raw 5×5 patches to clean pixels."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV
from sklearn.svm import SVR

from denoise.calibration.channels import ChannelData
from denoise.calibration.examples import denoised
from denoise.calibration.options import Options
from denoise.calibration.search import Outcome, Space, Trial, best, network_space, rounded, search
from denoise.metrics import squared_error
from denoise.noise.model import Impulses
from denoise.pyramid import Floats
from denoise.regressors import KernelExpansion, Regressor
from denoise.regressors.loops import gaussian
from denoise.stages import BookFilter
from denoise.stages.book import FEATURES, raw_patches
from denoise.training import mlp, rbf
from denoise.training.basis import cluster
from denoise.training.samples import Samples, Setting

_SAMPLES = {"svr": 8_000, "rbf": 30_000, "mlp": 100_000}  # libsvm's time grows with their square
_PRESENTATIONS = 2_000_000
_PENALTIES = np.logspace(-6, 2, 9)


def compare(data: ChannelData, options: Options, announce: Callable[[str], object]) -> Outcome:
    """Search each method's settings. Every trial is a whole filter."""
    trials = []
    for method in options.methods:
        announce(f"{method}: searching")
        samples = _samples(data, options, method)
        attempt = partial(_attempt, data, samples, options.seed)
        trials += search(_spaces(method, options, samples), options, attempt, refine=method != "svr")
    return Outcome(trials, best(trials), best(trials))


def refit(data: ChannelData, options: Options, outcome: Outcome) -> Trial:
    """The filter with the setting that won on another channel."""
    setting = outcome.whole.setting
    return _attempt(data, _samples(data, options, setting.method), options.seed, setting)


def _samples(data: ChannelData, options: Options, method: str) -> Samples:
    rng, parts = np.random.default_rng(options.seed), []
    share = min(1, (options.samples or _SAMPLES[method]) / sum(example.clean.size for example in data.training))
    for example in data.training:
        plane = example.clean[0]
        y, x = np.unravel_index(rng.choice(plane.size, round(share * plane.size), replace=False), plane.shape)
        patches = raw_patches(example.noisy[0])[y, x].reshape(len(y), FEATURES)
        parts.append(Samples(patches, patches[:, :0], plane[y, x], np.ones(len(y), np.float32)))
    return replace(Samples.join(parts, rng), presentations=_PRESENTATIONS)


def _spaces(method: str, options: Options, samples: Samples) -> list[Space]:
    if method == "mlp":
        return [network_space()]
    if method == "rbf":
        count, width = rbf.starting_point(samples, lambda count: cluster(samples.patches, count, options.seed))
        # The rule's width suits a plane of inputs. In more dimensions centres lie further apart.
        widths, counts = [rounded(width * 2**step) for step in range(5)], (count, 4 * count, 16 * count)
        return [(Setting("rbf", "gaussian", widths[2], centres=counts[1]), {"sigma": widths, "centres": counts})]
    # C is the range of the targets, and ε a quarter of the noise.
    noise = float((samples.patches[:, FEATURES // 2] - samples.targets).std())
    start = partial(Setting, "svr", epsilon=rounded(noise / 4), c=1.0)
    kernels: dict[str, Space] = {
        "gaussian": (start("gaussian", sigma=1.0), {"sigma": [float(f"1e{k}") for k in range(-5, 6)]}),
        "polynomial": (start("polynomial", degree=2, c=0.01), {"degree": (2, 3)}),
        "sigmoid": (start("sigmoid", slope=0.01), {"slope": (0.003, 0.01, 0.03)}),
        "linear": (start("linear"), {}),
    }
    return [kernels[kernel] for kernel in options.kernel or ("gaussian",)]


def _attempt(data: ChannelData, samples: Samples, seed: int, setting: Setting) -> Trial:
    start = time.perf_counter()
    fits: dict[str, Callable[[Samples, Setting, int], Regressor]] = {"svr": fit_svr, "rbf": fit_rbf, "mlp": mlp.fit}
    fitted = BookFilter(
        replace(data.noise, impulses=Impulses(), bias=None), fits[setting.method](samples, setting, seed)
    )
    seconds, start = time.perf_counter() - start, time.thread_time()
    error = sum(squared_error(e.clean, denoised(fitted, replace(e, noise=fitted.noise))) for e in data.held_out)
    speed = data.held_out_pixels / 1e6 / max(time.thread_time() - start, 1e-6)
    return Trial(setting, error, seconds, fitted.regressor.size, len(samples), speed, True, fitted)


def fit_svr(samples: Samples, setting: Setting, seed: int) -> KernelExpansion:
    """libsvm on the raw patches."""
    solver = solve_svr(samples, setting)
    assert setting.kernel
    return KernelExpansion(
        kernel=setting.kernel,
        shape=setting.sigma or setting.degree or setting.slope or 1.0,
        centres=np.ascontiguousarray(solver.support_vectors_, np.float32),
        coefficients=solver.dual_coef_[0].astype(np.float32),
        intercept=float(solver.intercept_[0]),
    )


def solve_svr(samples: Samples, setting: Setting) -> SVR:
    """The fitted scikit-learn model behind `fit_svr`."""
    kernels: dict[str, dict[str, object]] = {
        "gaussian": {"kernel": "rbf", "gamma": 0.5 / (setting.sigma or 1) ** 2},
        "polynomial": {"kernel": "poly", "gamma": 1.0, "coef0": 1.0, "degree": setting.degree},
        "sigmoid": {"kernel": "sigmoid", "gamma": setting.slope, "coef0": -1.0},
        "linear": {"kernel": "linear"},
    }
    # A polynomial kernel can take libsvm hours to converge on; its trial is scored on where it got to.
    solver = SVR(C=setting.c, epsilon=setting.epsilon, max_iter=20 * len(samples), **kernels[str(setting.kernel)])
    return solver.fit(samples.patches, samples.targets)


def fit_rbf(samples: Samples, setting: Setting, seed: int) -> KernelExpansion:
    """Plain Gaussian units on the raw patches."""
    assert setting.centres and setting.sigma
    centres = cluster(samples.patches, setting.centres, seed)
    solver = RidgeCV(_PENALTIES).fit(_units(samples, centres, setting.sigma), samples.targets)
    coefficients = solver.coef_.astype(np.float32)
    return KernelExpansion("gaussian", setting.sigma, centres, coefficients, float(solver.intercept_))


def _units(samples: Samples, centres: Floats, sigma: float) -> NDArray[np.float64]:
    """Each sample's value of each unit."""
    units = np.empty((len(centres), len(samples)), np.float32)
    gaussian(centres, np.ascontiguousarray(samples.patches.T), float(sigma), False, units)
    return units.T.astype(np.float64)
