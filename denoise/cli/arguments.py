"""Arguments that several commands take."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from denoise.cli.console import note

if TYPE_CHECKING:
    from denoise.model.model import Model

PATH = click.Path(path_type=Path, readable=False)
DEFAULT_MODEL = Path("models/calibrated.npz")

model_option = click.option(
    "-m",
    "--model",
    metavar="MODEL",
    help=f"A model file, or 'builtin'. Default: $DENOISE_MODEL, else ./{DEFAULT_MODEL}, else builtin.",
)
axes_option = click.option(
    "--axes", metavar="TZCYX", help="The images' axes, where a file has them wrong or not at all."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace outputs that exist. Inputs are never replaced."
)


def find_model(named: str | None) -> str:
    """The model that is meant, as `denoise.load` takes it."""
    if named is not None:
        return named
    return os.environ.get("DENOISE_MODEL") or (str(DEFAULT_MODEL) if os.path.lexists(DEFAULT_MODEL) else "builtin")


def load_model(named: str | None) -> "Model":
    """Load the model that is meant, and say which it is."""
    from denoise.model.model import load

    name = find_model(named)
    model = load(name)
    origin = " (from $DENOISE_MODEL)" if named is None and os.environ.get("DENOISE_MODEL") else ""
    note(f"model: {name if model.calibration else 'builtin, which measures the noise of each image'}{origin}")
    return model
