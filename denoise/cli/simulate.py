"""denoise simulate"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from denoise.choices import NOISES
from denoise.cli.arguments import PATH, axes_option, overwrite_option
from denoise.cli.batch import exit_status, run_batch

if TYPE_CHECKING:
    from denoise.batch.files import Done


@click.command(short_help="Add seeded noise to clean images.")
@click.argument("source", metavar="IMAGE_OR_FOLDER", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, help="A file, or a folder.")
@click.option(
    "--noise",
    required=True,
    type=click.Choice(NOISES),
    help="book is Gaussian, then pepper and salt.",
)
@click.option(
    "--level",
    "--sd",
    type=float,
    metavar="X",
    help="Gaussian standard deviation, with white as 1. Default: 0.15 for book, 25/255 for gaussian, 0 for poisson.",
)
@click.option("--pepper", type=float, metavar="X", help="Share of pixels set to black (book). Default: 0.15.")
@click.option("--salt", type=float, metavar="X", help="Share of pixels set to white (book). Default: 0.15.")
@click.option("--photons", type=float, metavar="N", help="Mean count at white (poisson). Default: 30.")
@click.option(
    "--range",
    "white",
    type=float,
    metavar="MAX",
    help="The value of white. Default: inferred from each image.",
)
@click.option(
    "--seed",
    metavar="N",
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
    from denoise.batch.simulation import Simulation
    from denoise.io.batch import plan_outputs
    from denoise.parallel import cores

    simulation = Simulation.of(noise, white, seed, **given)

    def work(clean: Path, noisy: Path, threads: int, advance: Callable[[float], None]) -> "Done":
        name = clean.relative_to(source).as_posix() if source.is_dir() else clean.name
        return simulation.write(clean, noisy, name, axes)

    outputs = plan_outputs([source], output, overwrite=overwrite, skip_existing=False, tag="noisy")
    return exit_status(run_batch(outputs, work, cores()))
