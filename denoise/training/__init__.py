"""Fit regressors with scikit-learn and export their arrays. Applying a model never imports this."""

from denoise.regressors import Regressor
from denoise.training import mlp, rbf, svr
from denoise.training.samples import Samples, Setting


def fit(samples: Samples, setting: Setting, seed: int) -> Regressor:
    """Fit the setting's method. Samples without gates are the book's raw patches."""
    if setting.method == "mlp":
        return mlp.fit(samples, setting, seed)
    method = svr if setting.method == "svr" else rbf
    regressor: Regressor = (method.fit if samples.gates.shape[1] else method.fit_book)(samples, setting, seed)
    return regressor
