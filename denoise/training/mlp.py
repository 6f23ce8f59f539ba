"""The multilayer perceptron."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPRegressor

from denoise.pyramid import Floats
from denoise.regressors import Perceptron
from denoise.training.samples import Samples, Setting

# Share of the presentations, batch size and step size. Ever smaller steps gain about 0.1 dB over one size.
_PHASES = ((0.3, 256, 3e-3), (0.3, 512, 1.5e-3), (0.25, 1024, 6e-4), (0.15, 2048, 2e-4))
_MOST_EPOCHS, _PATIENCE = 40, 6
_MOST_ASIDE = 30_000  # samples; enough to rank epochs


def fit(samples: Samples, setting: Setting, seed: int) -> Perceptron:
    """Train on whitened inputs, and fold the whitening into the first layer."""
    assert setting.hidden and setting.decay is not None
    inputs = np.concatenate([samples.patches, samples.gates], axis=1)
    mean, transform = whitening(inputs[:50_000], samples.patches.shape[1])
    for block in np.array_split(inputs, 16):  # in place, since there may be millions
        block[:] = (block - mean) @ transform
    targets = samples.targets / np.float32(samples.spread)
    solver = solve(inputs, targets, samples.weights, setting.hidden, setting.decay, samples.presentations, seed)
    return export(solver, mean, transform, samples.spread)


def solve(
    inputs: Floats,
    targets: Floats,
    weights: Floats,
    hidden: tuple[int, ...],
    decay: float,
    presentations: int,
    seed: int,
) -> MLPRegressor:
    """Adam with weight decay. Each phase stops early, and goes back to the best epoch, on samples set aside.

    scikit-learn's own early stopping does not go back once a fit has been started again.
    """
    aside = max(1, min(len(inputs) // 10, _MOST_ASIDE))
    data = inputs[aside:], targets[aside:], weights[aside:]
    solver = MLPRegressor(
        hidden_layer_sizes=hidden, alpha=decay, max_iter=1, warm_start=True, random_state=np.random.RandomState(seed)
    )
    least, best = np.inf, None
    for share, batch, step in _PHASES:
        solver.set_params(batch_size=min(batch, max(1, len(inputs) // 16)), learning_rate_init=step)
        improved = 0
        for epoch in range(int(np.clip(round(share * presentations / len(inputs)), 1, _MOST_EPOCHS))):
            (solver.partial_fit if epoch else solver.fit)(*data)  # `fit` starts Adam afresh, with this step size
            error = np.average((solver.predict(inputs[:aside]) - targets[:aside]) ** 2, weights=weights[:aside])
            if best is None or error < least:
                least, best, improved = error, deepcopy((solver.coefs_, solver.intercepts_)), epoch
            elif epoch - improved >= _PATIENCE:
                break
        assert best is not None
        solver.coefs_, solver.intercepts_ = deepcopy(best)
    return solver


def export(solver: MLPRegressor, mean: Floats, transform: Floats, gain: float) -> Perceptron:
    """The network that computes `gain * solver.predict((inputs - mean) @ transform)`."""
    weights = [layer.T for layer in solver.coefs_]
    biases = list(solver.intercepts_)
    weights[0] = weights[0] @ transform.T
    biases[0] = biases[0] - weights[0] @ mean
    weights[-1], biases[-1] = weights[-1] * gain, biases[-1] * gain
    return Perceptron(tuple(map(_plain, weights)), tuple(map(_plain, biases)))


def _plain(array: NDArray[Any]) -> Floats:
    # Weight decay drives unused weights towards zero, and denormal numbers are slow to multiply.
    return np.ascontiguousarray(np.where(np.abs(array) < 1e-12, 0, array), np.float32)


def whitening(inputs: Floats, features: int) -> tuple[Floats, Floats]:
    """The mean, and a matrix that standardises the inputs and then mostly decorrelates the patch."""
    spread = np.maximum(inputs.std(axis=0), 1e-3)
    standard = ((inputs - inputs.mean(axis=0)) / spread)[:, :features].astype(np.float64)
    variances, directions = np.linalg.eigh(standard.T @ standard / len(standard))
    transform = np.eye(inputs.shape[1])
    transform[:features, :features] = directions / np.sqrt(variances + 0.05) @ directions.T
    return inputs.mean(axis=0), (transform / spread[:, None]).astype(np.float32)
