"""Learn one imaging device's noise, and remove it.

With no calibration, `denoise.apply(array)` measures an image's noise and removes it. To learn a device:

    model = denoise.calibrate(clean, noisy)
    model.save("camera.npz")
    result = denoise.load("camera.npz").apply(array)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from denoise.errors import DenoiseError, UsageError
from denoise.version import VERSION

if TYPE_CHECKING:
    from denoise.calibration.calibrate import calibrate
    from denoise.calls import apply, estimate_noise, evaluate, simulate
    from denoise.estimator import Denoiser
    from denoise.model.estimates import NoiseEstimate
    from denoise.model.model import Model, load
    from denoise.model.plan import Plan

__version__ = VERSION
__all__ = [
    "DenoiseError",
    "Denoiser",
    "Model",
    "NoiseEstimate",
    "Plan",
    "UsageError",
    "apply",
    "calibrate",
    "estimate_noise",
    "evaluate",
    "load",
    "simulate",
]

_HOMES = {
    "Denoiser": "estimator",
    "Model": "model.model",
    "NoiseEstimate": "model.estimates",
    "Plan": "model.plan",
    "apply": "calls",
    "calibrate": "calibration.calibrate",
    "estimate_noise": "calls",
    "evaluate": "calls",
    "load": "model.model",
    "simulate": "calls",
}


def __getattr__(name: str) -> Any:
    # On demand, so that `denoise --help` needs no NumPy and applying a model no scikit-learn.
    if name not in _HOMES:
        raise AttributeError(f"module 'denoise' has no attribute {name!r}")
    return getattr(import_module(f"denoise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
