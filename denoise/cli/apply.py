"""denoise apply"""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from denoise.choices import DTYPES
from denoise.cli.arguments import (
    NOISE_FLAGS,
    PATH,
    axes_option,
    find_model,
    load_model,
    model_option,
    noise_options,
    overwrite_option,
)
from denoise.cli.batch import exit_status, run_batch
from denoise.cli.console import note, say, with_flags
from denoise.cli.help import GroupedCommand
from denoise.errors import DenoiseError

if TYPE_CHECKING:
    from denoise.batch.files import Done, FileJob
    from denoise.cli.batch import Outcomes
    from denoise.io.batch import Plan as Outputs

_GROUPS = {
    "How much to remove": "--strength --luma --chroma",
    "The noise and the filter": f"--axes {NOISE_FLAGS}",
    "What is written": "--dtype --quality --residual --json --quiet",
    "Many files": "--skip-existing --jobs --scheduler",
}


@click.command(cls=GroupedCommand, groups=_GROUPS, short_help="Denoise images or folders of them.")
@click.argument("inputs", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@model_option
@click.option("-o", "--output", type=PATH, help="A file or folder. Default: NAME.denoised.EXT.")
@overwrite_option
@click.option("--strength", default=1.0, metavar="X", help="0 changes nothing, 1 is the default, 4 the most.")
@click.option("--luma", type=float, metavar="X", help="The strength for brightness alone.")
@click.option("--chroma", type=float, metavar="X", help="The strength for colour alone.")
@noise_options
@axes_option
@click.option(
    "--dtype", type=click.Choice(DTYPES), metavar="TYPE", help="uint8, uint16 or float32, if not the input's."
)
@click.option("--quality", type=click.IntRange(1, 100), metavar="N", help="For JPEG and WebP. Default: 95.")
@click.option("--residual", is_flag=True, help="Also write what was removed, as NAME.residual.tif.")
@click.option("--json", "as_json", is_flag=True, help="Print what was done to each file, as JSON.")
@click.option("-q", "--quiet", is_flag=True, help="Print only errors.")
@click.option("--skip-existing", is_flag=True, help="Leave outputs that exist, to resume a run.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Threads. Default: one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Use a Dask cluster that sees the same files.")
def apply(
    inputs: tuple[Path, ...],
    model: str | None,
    output: Path | None,
    axes: str | None,
    quality: int | None,
    residual: bool,
    as_json: bool,
    quiet: bool,
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
    skip_existing: bool,
    **settings: Any,
) -> int:
    """Denoise images, keeping their depth and metadata.

    \b
    denoise apply photo.jpg --luma 0.7
    denoise apply stacks/ -m microscope.npz -o denoised/
    """
    from denoise.batch.files import FileJob, with_common_white
    from denoise.io.batch import plan_outputs
    from denoise.model.options import Options

    options, name, residuals = Options(**settings), find_model(model), {}
    outputs = plan_outputs(inputs, output, overwrite=overwrite, skip_existing=skip_existing)
    if residual:
        from denoise.batch.residuals import plan_residuals

        residuals = plan_residuals(outputs.jobs, overwrite)
    loaded = load_model(model, quiet)
    if quality and not quiet:
        _note_unused_quality(outputs)
    job = FileJob(loaded, with_common_white(options, [source for source, _ in outputs.jobs], axes), axes, name, quality)
    outcomes = _run(outputs, job, residuals, jobs, scheduler, quiet=quiet, names=not as_json)
    if as_json:
        say(json.dumps(_records(outcomes, name, residuals), indent=2))
    return exit_status(outcomes)


def _note_unused_quality(outputs: "Outputs") -> None:
    from denoise.io.names import input_format, refusal

    formats = {input_format(path).name for _, path in outputs.jobs if not refusal(path)}
    if formats and not formats & {"JPEG", "WebP"}:
        note("--quality has no effect here, since no output is a JPEG or a WebP")


def _run(
    outputs: "Outputs",
    job: "FileJob",
    residuals: dict[Path, Path],
    jobs: int | None,
    scheduler: str | None,
    **printing: bool,
) -> "Outcomes":
    from denoise.parallel import cores

    def here(source: Path, destination: Path, threads: int, advance: Callable[[float], None]) -> "Done":
        return replace(job, residual=residuals.get(destination)).run(source, destination, threads, advance)

    if scheduler is None:
        return run_batch(outputs, here, jobs or cores(), beside=residuals, **printing)

    from denoise.batch.cluster import connect

    with connect(scheduler) as cluster:

        def there(source: Path, destination: Path, threads: int, advance: Callable[[float], None]) -> "Done":
            own = replace(job, residual=residuals[destination].absolute()) if residuals else job
            return cluster.run(own, source, destination, advance)

        return run_batch(outputs, there, jobs or cluster.slots, side_by_side=True, beside=residuals, **printing)


def _records(outcomes: "Outcomes", model: str, residuals: dict[Path, Path]) -> list[dict[str, Any]]:
    records = []
    for (source, destination), outcome in outcomes.items():
        record: dict[str, Any] = {"input": str(source), "output": str(destination), "model": model}
        if isinstance(outcome, DenoiseError):
            record |= {"output": None, "adapted": False, "level": None, "error": with_flags(str(outcome))}
        else:
            record |= outcome.as_record() | {"residual": str(residuals[destination]) if residuals else None}
        records.append(record)
    return records
