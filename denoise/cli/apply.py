"""denoise apply"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from denoise.choices import DTYPES, EFFORTS
from denoise.cli.arguments import PATH, axes_option, load_model, model_option, overwrite_option
from denoise.cli.batch import run_batch


@click.command(short_help="Denoise images or folders of them.")
@click.argument("inputs", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@model_option
@click.option("-o", "--output", type=PATH, help="A file, or a folder. Default: NAME.denoised.EXT beside each input.")
@click.option("--strength", default=1.0, show_default=True, help="0 returns the input; above 1 smooths more, up to 4.")
@click.option("--luma", type=float, metavar="X", help="The strength for brightness alone.")
@click.option("--chroma", type=float, metavar="X", help="The strength for colour alone.")
@click.option("--level", type=float, metavar="X", help="The noise's standard deviation, in place of the measured one.")
@click.option(
    "--effort", type=click.Choice(EFFORTS), default="normal", help="best gives the built-in model its large pilot."
)
@click.option(
    "--no-neighbours", "neighbours", flag_value=False, default=True, help="Denoise each plane of a stack by itself."
)
@axes_option
@click.option("--dtype", type=click.Choice(DTYPES), help="Write this depth, not the input's.")
@click.option("--range", "full_scale", type=float, metavar="MAX", help="The images' full-scale value, such as 4095.")
@click.option(
    "--no-adapt", "adapt", flag_value=False, default=True, help="Use the model as calibrated, even on other noise."
)
@click.option("--jobs", type=click.IntRange(min=1), help="Threads to use. Default: one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Spread the work over a Dask cluster that sees the same files.")
@overwrite_option
@click.option("--skip-existing", is_flag=True, help="Leave outputs that exist, to resume a run.")
def apply(
    inputs: tuple[Path, ...],
    model: str | None,
    output: Path | None,
    axes: str | None,
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
    skip_existing: bool,
    **settings: Any,
) -> int:
    """Denoise images, keeping their depth and metadata.

    \b
    denoise apply photo.jpg
    denoise apply stacks/ -m microscope.npz -o denoised/
    """
    from denoise.batch.files import Done, FileJob, with_common_white
    from denoise.io.batch import plan_outputs
    from denoise.model.options import Options
    from denoise.parallel import cores

    if overwrite and skip_existing:
        raise click.UsageError("--overwrite and --skip-existing contradict each other")
    options = Options(**settings)
    outputs = plan_outputs(inputs, output, overwrite=overwrite, skip_existing=skip_existing)
    job = FileJob(load_model(model), with_common_white(options, [source for source, _ in outputs.jobs], axes), axes)
    if scheduler is None:
        return run_batch(outputs, job.run, jobs or cores())

    from denoise.batch.cluster import connect

    with connect(scheduler) as cluster:

        def work(source: Path, destination: Path, threads: int, advance: Callable[[float], None]) -> Done:
            return cluster.run(job, source, destination, advance)

        return run_batch(outputs, work, jobs or cluster.slots, side_by_side=True)
