"""Arguments that several commands take."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from denoise.choices import EFFORTS
from denoise.cli.console import note

if TYPE_CHECKING:
    from denoise.model.model import Model

PATH = click.Path(path_type=Path, readable=False)
DEFAULT_MODEL = Path("models/calibrated.npz")
MODEL_HELP = f"A model file, or 'builtin'. Default: $DENOISE_MODEL, else ./{DEFAULT_MODEL}, else builtin."
NOISE_FLAGS = "--level --effort --no-neighbours --no-adapt --range"

model_option = click.option("-m", "--model", metavar="MODEL", help=MODEL_HELP)
axes_option = click.option("--axes", metavar="TZCYX", help="The images' axes, if not as the files say.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that exist, but never an input.")
_NOISE_OPTIONS = (
    click.option("--level", type=float, metavar="X", help="The noise's standard deviation, if you know it."),
    click.option(
        "--effort", type=click.Choice(EFFORTS), default="normal", help="best is cleaner and slower (built-in model)."
    ),
    click.option(
        "--no-neighbours", "neighbours", flag_value=False, default=True, help="Denoise each plane of a stack by itself."
    ),
    click.option(
        "--no-adapt", "adapt", flag_value=False, default=True, help="Use a model as calibrated, even on other noise."
    ),
    click.option("--range", "full_scale", type=float, metavar="MAX", help="The value of white, such as 4095."),
)


def noise_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """The options of `NOISE_FLAGS`, which decide how an image is filtered."""
    for option in reversed(_NOISE_OPTIONS):
        function = option(function)
    return function


def find_model(named: str | None) -> str:
    """The model that is meant, as `denoise.load` takes it."""
    if named is not None:
        return named
    return os.environ.get("DENOISE_MODEL") or (str(DEFAULT_MODEL) if os.path.lexists(DEFAULT_MODEL) else "builtin")


def load_model(named: str | None, quiet: bool = False) -> "Model":
    """Load the model that is meant, and say which it is."""
    from denoise.model.model import load

    name = find_model(named)
    model = load(name)
    origin = " (from $DENOISE_MODEL)" if named is None and os.environ.get("DENOISE_MODEL") else ""
    if not quiet:
        note(f"model: {name if model.calibration else 'builtin, which measures the noise of each image'}{origin}")
    return model
