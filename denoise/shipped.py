"""The bundled files: inside the package in a wheel, and beside it in a checkout."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent

MODELS = _ROOT / "models" / "builtin"
SAMPLES = _ROOT / "sample_images"


def arrays(name: str) -> dict[str, NDArray[Any]]:
    """The weights of a shipped network."""
    with np.load(MODELS / f"{name}.npz") as archive:
        return dict(archive)
