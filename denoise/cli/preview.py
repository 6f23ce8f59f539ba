"""denoise preview"""

from pathlib import Path
from typing import Any

import click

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
from denoise.cli.console import say
from denoise.cli.help import GroupedCommand


@click.command(
    cls=GroupedCommand,
    groups={"As for apply": f"--axes {NOISE_FLAGS}"},
    short_help="See the result on a page, and choose the strength.",
)
@click.argument("image", type=PATH)
@model_option
@click.option("-o", "--output", metavar="PAGE.html", type=PATH, help="Default: NAME.preview.html beside the image.")
@overwrite_option
@noise_options
@axes_option
def preview(
    image: Path, model: str | None, output: Path | None, axes: str | None, overwrite: bool, **settings: Any
) -> None:
    """Write a page with denoised crops, sliders for the strength, and the command for what you chose.

    \b
    denoise preview photo.jpg
    denoise preview cells.tif -m microscope.npz -o cells.html
    """
    from denoise.atomic import check_writable
    from denoise.io import is_zarr, open_image
    from denoise.io.names import split_name
    from denoise.model.options import Options
    from denoise.previewing import make_preview
    from denoise.report.preview import write_preview

    options, name = Options(**settings), find_model(model)
    if image.is_dir() and not is_zarr(image):
        raise click.UsageError(f"{image} is a folder; name one image in it")
    page = output or image.with_name(f"{split_name(image)[0]}.preview.html")
    if page.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("-o names the page, such as preview.html")
    check_writable(page, overwrite, [image, Path(name)])
    loaded = load_model(model)
    with open_image(image, axes) as opened:
        shown = make_preview(loaded, opened.series[0], options)
    notes = [f"model: {Path(name).name}"]
    if len(opened.series) > 1:
        notes.append(f"this is the first of the file's {len(opened.series)} series")
    command = _apply_command(image, name if model or loaded.calibration else None, settings | {"axes": axes})
    write_preview(page, shown, image.name, command, notes, opened.exif)
    say(str(page))


def _apply_command(image: Path, model: str | None, settings: dict[str, Any]) -> list[str]:
    """The words of the command that denoises all of the image in the same way."""
    words = ["denoise", "apply", f"./{image}" if str(image).startswith("-") else str(image)]
    words += ["-m", model] if model else []
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name or ""
        if name in settings and context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE:
            words += option.opts[-1:] if isinstance(settings[name], bool) else [option.opts[-1], str(settings[name])]
    return words
