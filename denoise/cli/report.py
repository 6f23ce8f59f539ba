"""denoise report"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from denoise.cli.arguments import PATH, find_model, overwrite_option
from denoise.cli.console import say, table
from denoise.errors import DenoiseError

if TYPE_CHECKING:
    from denoise.model.model import Model


@click.command(short_help="Show how a model was chosen.")
@click.argument("model", required=False)
@click.option("-o", "--output", metavar="REPORT.html", type=PATH, help="Write the page, which lacks only the crops.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
@overwrite_option
def report(model: str | None, output: Path | None, as_json: bool, overwrite: bool) -> None:
    """Show the trials that chose a model, from the model file alone.

    \b
    denoise report camera.npz
    denoise report camera.npz -o shared.html
    """
    from denoise.atomic import check_writable
    from denoise.model.model import load

    name = find_model(model)
    loaded = load(name)
    if loaded.calibration is None:
        raise DenoiseError("the built-in model has no report; name a model file, or run `denoise calibrate`")
    try:
        if output:
            from denoise.report.page import write_page

            check_writable(output, overwrite, [Path(name)])
            write_page(output, loaded, Path(name).name)
        say(json.dumps(loaded.report, indent=2) if as_json else summary(loaded))
    except DenoiseError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise DenoiseError(f"{name}: the record of its calibration is damaged ({error!r})") from error
    if output:
        say(f"\nreport: {output}", err=as_json)


def summary(model: "Model") -> str:
    """The table of trials, and the verdict."""
    from denoise.report import words

    record = model.report
    rows: list[tuple[str, ...]] = [("", *words.TRIAL_HEADINGS)]
    rows += [
        ("*" if trial == record["chosen"] else "", *words.trial_cells(trial, record)) for trial in words.ordered(record)
    ]
    remarks = [
        *words.verdict(record),
        *words.edge_remarks(record),
        *words.sample_remarks(record),
        *words.corrections(model),
    ]
    return "\n".join([table(rows, left=4), "", *remarks])
