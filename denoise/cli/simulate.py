"""denoise simulate"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from denoise.cli.arguments import PATH, axes_option, overwrite_option
from denoise.cli.batch import run_batch

if TYPE_CHECKING:
    from denoise.batch.files import Done

_DEFAULTS = {
    "book": {"level": 0.15, "pepper": 0.15, "salt": 0.15},
    "gaussian": {"level": 25 / 255},
    "poisson": {"level": 0.0, "photons": 30.0},
}
_SHARE = click.FloatRange(0, 1)


@click.command(short_help="Add seeded noise to clean images.")
@click.argument("source", metavar="IMAGE_OR_FOLDER", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, help="A file, or a folder.")
@click.option(
    "--noise",
    required=True,
    type=click.Choice(list(_DEFAULTS)),
    help="book is Gaussian, then pepper and salt.",
)
@click.option(
    "--level",
    "--sd",
    type=_SHARE,
    help="Gaussian standard deviation, with white as 1. Default: 0.15 for book, 25/255 for gaussian, 0 for poisson.",
)
@click.option("--pepper", type=_SHARE, help="Share of pixels set to black (book). Default: 0.15.")
@click.option("--salt", type=_SHARE, help="Share of pixels set to white (book). Default: 0.15.")
@click.option("--photons", type=click.FloatRange(1e-3, 1e9), help="Mean count at white (poisson). Default: 30.")
@click.option(
    "--range",
    "white",
    type=click.FloatRange(1e-30, 1e30),
    metavar="MAX",
    help="The value of white. Default: inferred from each image.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="Each file's noise follows from this and its name.",
)
@axes_option
@overwrite_option
def simulate(
    source: Path,
    output: Path,
    noise: str,
    white: float | None,
    seed: int,
    axes: str | None,
    overwrite: bool,
    **given: float | None,
) -> int:
    """Make noisy partners for clean images.

    \b
    denoise simulate clean/ -o noisy/ --noise book
    denoise simulate cells.tif -o dim.tif --noise poisson --photons 10 --level 0.01
    """
    from denoise.batch.simulation import add_noise
    from denoise.io.batch import plan_outputs
    from denoise.parallel import cores

    parameters = _DEFAULTS[noise] | {name: value for name, value in given.items() if value is not None}
    for name in parameters.keys() - _DEFAULTS[noise].keys():
        raise click.UsageError(f"--{name} does not apply to --noise {noise}")
    if not (parameters.get("pepper", 0) + parameters.get("salt", 0) <= 1 and sum(parameters.values()) >= 0):
        raise click.UsageError("--pepper and --salt must add up to at most 1, and no value may be NaN")

    def work(clean: Path, noisy: Path, threads: int, advance: Callable[[float], None]) -> "Done":
        name = clean.relative_to(source).as_posix() if source.is_dir() else clean.name
        return add_noise(clean, noisy, noise, parameters, white, (seed, name), axes)

    return run_batch(
        plan_outputs([source], output, overwrite=overwrite, skip_existing=False, tag="noisy"), work, cores()
    )
