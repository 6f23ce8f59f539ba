"""Learn one imaging device's noise, and remove it.

>>> model = denoise.calibrate(clean, noisy)
>>> model.save("camera.npz")
>>> result = denoise.load("camera.npz").apply(array)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from denoise.errors import DenoiseError, UsageError

if TYPE_CHECKING:
    from denoise.calibration.calibrate import calibrate
    from denoise.model.model import Model, load
    from denoise.model.plan import Plan

__all__ = ["DenoiseError", "Model", "Plan", "UsageError", "calibrate", "load"]

_HOMES = {"calibrate": "calibration.calibrate", "load": "model.model", "Model": "model.model", "Plan": "model.plan"}


def __getattr__(name: str) -> Any:
    # On demand, so that `denoise --help` needs no NumPy and applying a model no scikit-learn.
    if name not in _HOMES:
        raise AttributeError(f"module 'denoise' has no attribute {name!r}")
    return getattr(import_module(f"denoise.{_HOMES[name]}"), name)
