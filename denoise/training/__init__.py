"""Fit regressors with scikit-learn and export their arrays. Applying a model never imports this."""

from denoise.regressors import Regressor
from denoise.training import mlp, rbf, svr
from denoise.training.samples import Samples, Setting


def fit(samples: Samples, setting: Setting, seed: int) -> tuple[Regressor, int]:
    """The setting's regressor, and how many of the samples there was memory for."""
    if setting.method == "mlp":
        return mlp.fit(samples, setting, seed), len(samples)
    return (svr.fit if setting.method == "svr" else rbf.fit)(samples, setting, seed)
