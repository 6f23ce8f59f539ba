"""denoise calibrate"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from denoise.choices import EFFORTS, KERNELS, METHODS
from denoise.cli.arguments import DEFAULT_MODEL, PATH, axes_option, overwrite_option
from denoise.cli.console import note, progress_bar, say
from denoise.cli.help import GroupedCommand
from denoise.cli.report import summary


def _list_of(kind: type) -> Callable[[str], tuple[Any, ...]]:
    def parse(text: str) -> tuple[Any, ...]:
        try:
            return tuple(kind(word) for word in text.split(","))
        except ValueError:
            wanted = "whole numbers" if kind is int else "numbers"
            raise click.BadParameter(f"expected {wanted} with commas between them, not {text!r}") from None

    return parse


_NUMBERS, _COUNTS = _list_of(float), _list_of(int)
_GROUPS = {
    "Other inputs": "--burst --self --axes",
    "The kind of model": "--method --effort --book --no-pilot",
    "The search, if not left to itself": "--kernel --sigma --epsilon --c --hidden --centres --samples --seed",
}


@click.command(cls=GroupedCommand, groups=_GROUPS, short_help="Learn a device's noise from its images.")
@click.argument("clean", required=False, type=PATH)
@click.argument("noisy", required=False, type=PATH)
@click.option(
    "--burst",
    "bursts",
    metavar="FRAMES",
    multiple=True,
    type=PATH,
    help="Shots of a still scene: a folder or a stack. Repeat for more scenes.",
)
@click.option(
    "--self",
    "alone",
    metavar="NOISY",
    multiple=True,
    type=PATH,
    help="Noisy images alone: a file, a stack or a folder. Repeat for more.",
)
@click.option(
    "-o",
    "--output",
    metavar="MODEL",
    type=PATH,
    default=DEFAULT_MODEL,
    show_default=True,
    help="The report goes beside it.",
)
@click.option(
    "--method",
    type=click.Choice([*METHODS, "auto"]),
    default="svr",
    metavar="NAME",
    help="svr (the default), mlp, rbf, or auto for the best.",
)
@click.option(
    "--effort",
    type=click.Choice(EFFORTS),
    default="normal",
    help="best is cleaner and slower.",
)
@click.option("--book", is_flag=True, help="The textbook's experiment as printed, on raw 5×5 patches.")
@click.option(
    "--no-pilot", "pilot", flag_value=False, default=True, help="Learn the whole filter from your images alone."
)
@click.option(
    "--kernel",
    multiple=True,
    type=click.Choice(KERNELS),
    metavar="NAME",
    help="gaussian or linear, and with --book polynomial or sigmoid (svr). Repeat to compare.",
)
@click.option("--sigma", type=_NUMBERS, metavar="X[,X...]", help="Kernel widths to try (svr, rbf).")
@click.option("--epsilon", type=_NUMBERS, metavar="X[,X...]", help="Half-widths of the insensitive tube (svr).")
@click.option("--c", type=_NUMBERS, metavar="X[,X...]", help="Weights of the loss (svr).")
@click.option(
    "--hidden",
    type=_COUNTS,
    multiple=True,
    metavar="N[,N...]",
    help="Units in each hidden layer (mlp). Repeat to compare networks.",
)
@click.option("--centres", type=_COUNTS, metavar="N[,N...]", help="Numbers of centres to try (svr, rbf).")
@click.option("--samples", type=int, metavar="N", help="Training pixels for each full-size stage.")
@click.option("--seed", default=0, metavar="N", show_default=True, help="The same seed gives the same model.")
@axes_option
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON, not as a table.")
@overwrite_option
def calibrate(
    clean: Path | None,
    noisy: Path | None,
    bursts: tuple[Path, ...],
    alone: tuple[Path, ...],
    output: Path,
    axes: str | None,
    as_json: bool,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Learn a device's noise, and write a model and its report.

    CLEAN and NOISY are two folders whose files pair up by name, or two files. Without them,
    ./clean and ./noisy are used, or else the bundled samples.

    \b
    denoise calibrate clean/ noisy/ -o camera.npz
    denoise calibrate --burst frames/ -o microscope.npz
    denoise calibrate --self movie.tif -o experiment.npz
    denoise calibrate --book --method auto -o book.npz
    """
    from denoise.atomic import check_writable
    from denoise.calibration.options import Options

    options = Options.of(**settings)
    if (clean is None) != (noisy is None) or sum(map(bool, (clean, bursts, alone))) > 1:
        raise click.UsageError("give both CLEAN and NOISY, or only --burst, or only --self")
    if not output.name or output.suffix.lower() == ".html":
        raise click.UsageError("-o names the model, such as camera.npz; the report is written beside it")
    if clean is None and not bursts and not alone:
        clean, noisy = _default_pairs()

    from denoise.calibration.calibrate import find_sources, run
    from denoise.report.page import write_page

    sources = find_sources(clean, noisy or alone or None, bursts or None, axes)
    page = output.with_suffix(".html")
    for path in (output, page):
        check_writable(path, overwrite, [image for s in sources for image in s.images if isinstance(image, Path)])
    with progress_bar(None, "{desc} [{elapsed}]") as advance:
        model, previews = run(sources, options, lambda doing: advance(1, doing))
    model.save(output)
    write_page(page, model, output.name, previews)
    say(json.dumps(model.report, indent=2) if as_json else summary(model))
    say(f"\nmodel:  {output}\nreport: {page}", err=as_json)


def _default_pairs() -> tuple[Path, Path]:
    from denoise.shipped import SAMPLES

    if Path("clean").exists() or Path("noisy").exists():
        note("calibrating on ./clean and ./noisy")
        return Path("clean"), Path("noisy")
    note("no ./clean and ./noisy here, so this is the book's example on the bundled sample images")
    return SAMPLES / "clean", SAMPLES / "noisy"
