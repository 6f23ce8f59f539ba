"""Exported arrays predict what scikit-learn's own models do."""

import numpy as np
import pytest
from scenery import noisy, pairs, peppered, picture
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

from denoise import training
from denoise.calibration import book
from denoise.calibration.channels import split_channels
from denoise.calibration.examples import Example
from denoise.calibration.fitting import Fitter
from denoise.calibration.options import Options
from denoise.intensity import to_brightness
from denoise.pairs.dataset import gather
from denoise.pairs.sources import pair_sources
from denoise.regressors.gated import units
from denoise.stages.blocks import View
from denoise.stages.canvas import Canvas
from denoise.tiles import whole
from denoise.training import basis, mlp, rbf, svr
from denoise.training.samples import Samples, Setting

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SETTINGS = [
    Setting("svr", "gaussian", 0.7, epsilon=0.05, c=0.1, centres=8),
    Setting("rbf", "gaussian", 0.7, centres=8),
    Setting("mlp", hidden=(32, 16), decay=0.001),
]


def predictions(samples, regressor):
    return regressor.predict(samples.patches.T[None].copy(), samples.gates.T[None].copy())[0]


def gated(count=6000, seed=0):
    """The first gate decides which of two features is the answer, which no linear filter can follow."""
    rng = np.random.default_rng(seed)
    patches, gates = (rng.standard_normal((count, n), np.float32) for n in (6, 5))
    gates[:, 1:] = 0
    share = 1 / (1 + np.exp(-3 * gates[:, 0]))
    targets = share * patches[:, 0] - (1 - share) * patches[:, 1]
    return Samples(patches, gates, targets, rng.uniform(0.5, 2, count).astype(np.float32), (1,) * 5, 300_000)


def raw(count=600):
    patches = np.random.default_rng(0).random((count, 25), np.float32)
    return Samples(patches, patches[:, :0], np.median(patches, axis=1), np.ones(count, np.float32))


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: setting.method)
def test_every_method_learns_what_a_linear_filter_cannot(setting):
    fresh = gated(seed=1)
    regressor, _ = training.fit(gated(), setting, 0)
    linear, _ = training.fit(gated(), Setting("svr", "linear", epsilon=0.05, c=0.1), 0)
    error, linear_error = (np.mean((predictions(fresh, r) - fresh.targets) ** 2) for r in (regressor, linear))
    assert error < linear_error / 10
    assert regressor.accepts(6, 5)
    assert not regressor.accepts(7, 5)


@pytest.mark.parametrize("method", ["svr", "rbf"])
def test_gated_regressor_equals_the_linear_solver(method):
    samples = gated()
    features = basis.Basis.build(samples, *basis.place_centres(samples, 8, 0), 0.7)
    arguments = (features, samples, samples.targets)
    solver = svr.solve(*arguments, SETTINGS[0]) if method == "svr" else rbf.solve(*arguments)
    exported = predictions(samples, features.regressor(solver.coef_))
    np.testing.assert_allclose(exported, solver.predict(features.design), atol=2e-4)


def test_epsilon_makes_a_tube():
    samples = gated()
    wide, _ = training.fit(samples, Setting("svr", "gaussian", 0.7, epsilon=50, c=0.1, centres=8), 0)
    assert not predictions(samples, wide).any()


def test_network_equals_mlp_regressor():
    samples = gated(2000)
    inputs = np.hstack([samples.patches, samples.gates])
    mean, transform = mlp.whitening(inputs, 6)
    solver = mlp.solve((inputs - mean) @ transform, samples.targets, samples.weights, (16, 8), 0.01, 10_000, 0)
    exported = predictions(samples, mlp.export(solver, mean, transform, 3.0))
    np.testing.assert_allclose(exported, 3 * solver.predict((inputs - mean) @ transform), atol=1e-4)


@pytest.mark.parametrize(
    "kernel",
    [
        {"kernel": "gaussian", "sigma": 0.3},
        {"kernel": "gaussian", "sigma": 1.0},
        {"kernel": "gaussian", "sigma": 100.0},
        {"kernel": "polynomial", "degree": 3},
        {"kernel": "sigmoid", "slope": 0.02},
        {"kernel": "linear"},
    ],
    ids=str,
)
def test_blocked_kernels_equal_libsvm(kernel):
    samples, setting = raw(), Setting("svr", epsilon=0.005, c=1.0, **kernel)
    exported = book.fit_svr(samples, setting, 0)
    assert exported.size > 256  # more than one block
    expected = book.solve_svr(samples, setting).predict(samples.patches)
    np.testing.assert_allclose(predictions(samples, exported), expected, atol=5e-4)


def test_book_rbf_equals_ridge_on_gaussian_units():
    samples = raw()
    exported = book.fit_rbf(samples, Setting("rbf", "gaussian", 1.5, centres=20), 0)
    units = rbf_kernel(samples.patches.astype(float), exported.centres.astype(float), gamma=0.5 / 1.5**2)
    expected = RidgeCV(np.logspace(-6, 2, 9)).fit(units, samples.targets).predict(units)
    np.testing.assert_allclose(predictions(samples, exported), expected, atol=1e-4)


def test_the_network_goes_back_to_its_best_epoch():
    rng = np.random.default_rng(0)
    inputs, targets = rng.standard_normal((400, 30), np.float32), rng.standard_normal(400, np.float32)
    solver = mlp.solve(inputs, targets, np.ones(400, np.float32), (200,), 0, 10**6, 0)
    # Its last epochs had learned this noise by heart, and its first had not.
    assert np.mean((solver.predict(inputs[40:]) - targets[40:]) ** 2) > 3 * min(solver.loss_curve_)  # a loss is half


def test_units_are_normalised_truncated_gaussians():
    samples = gated(500)
    metric, centres = np.linspace(0.5, 1, 5, dtype=np.float32), samples.gates[:8] * 2
    expected = rbf_kernel(samples.gates * metric, centres, gamma=0.5 / 0.7**2)
    expected = np.maximum(expected - 0.02 * expected.max(axis=1, keepdims=True), 0)
    found = units(samples.gates, metric, centres, 0.7)
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("method", ["svr", "mlp"])
@pytest.mark.parametrize("noise", [noisy, peppered])
def test_a_stage_computes_what_its_regressors_were_fitted_to(monkeypatch, method, noise):
    """It is applied as convolutions, and trained on listed patches."""
    monkeypatch.setattr(Fitter, "_believed", lambda self, trainer, stage: stage)
    options = Options.of(method=method, samples=3000, **{"hidden": 8} if method == "mlp" else {"sigma": 1, "c": 0.001})
    data = split_channels(gather(pair_sources(*pairs(noise, colour=True), None), lambda: None), options, 255)[0]
    cascade = Fitter(data, options, print).compare().whole.fitted
    planes = to_brightness(noise(picture(colour=True))[:37, :51], cascade.noise.low, cascade.noise.high)
    given = Example(planes, planes, cascade.noise).prepared()
    canvas = Canvas(given, cascade.noise, cascade.pilot.estimate(given, cascade.noise, whole((37, 51)), 1))
    assert len(cascade.stages) == 2
    for stage in cascade.stages:
        view, before = View(canvas, stage.step.channels), canvas.estimate.copy()
        listed = stage.step.sample(view, np.ones((37, 51), bool))
        stage.correct(canvas)
        for (c, matrices), regressor in zip(listed.items(), stage.regressors, strict=True):
            expected = regressor.predict(*(matrix.T[None].copy() for matrix in matrices))
            np.testing.assert_allclose(
                ((canvas.estimate[c] - before[c]) / view.level(c)).ravel(), expected[0], atol=1e-4
            )
