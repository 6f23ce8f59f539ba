"""denoise measure"""

import json
from pathlib import Path
from typing import Any

import click

from denoise.cli.arguments import PATH, axes_option
from denoise.cli.console import fail_on, say
from denoise.errors import DenoiseError, UsageError


@click.command(short_help="Say what the noise of images is.")
@click.argument("inputs", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@axes_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON: one object for each file and channel.")
def measure(inputs: tuple[Path, ...], axes: str | None, as_json: bool) -> int:
    """Measure the noise of images, with no reference. No file is written.

    \b
    denoise measure photo.jpg
    denoise measure stacks/ --json
    """
    from denoise.batch.measuring import files_in, measure_file
    from denoise.report.noise import describe

    records: list[dict[str, Any]] = []
    status = 0
    for path in files_in(inputs):
        try:
            measured = measure_file(path, axes)
        except UsageError:
            raise
        except DenoiseError as error:
            fail_on(path, error)
            status = 1
            continue
        records += [{"input": str(path), **each.as_record()} for each in measured]
        for each in () if as_json else measured:
            say(f"{path}: {each.label}" + "\n  ".join(describe(each.noise, each.white)))
    if as_json:
        say(json.dumps(records, indent=2))
    return status
