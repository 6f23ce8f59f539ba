"""denoise evaluate"""

import json
from pathlib import Path
from typing import Any

import click

from denoise.cli.arguments import PATH, axes_option, find_model, load_model, model_option
from denoise.cli.console import note, progress_bar, say, table


@click.command(short_help="Score a model on clean and noisy pairs.")
@click.argument("clean", type=PATH)
@click.argument("noisy", type=PATH)
@model_option
@axes_option
@click.option("--range", "peak", type=float, metavar="MAX", help="The noisy images' full-scale value: PSNR's peak.")
@click.option("--no-adapt", is_flag=True, help="Use the model as calibrated, even on other noise.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
def evaluate(
    clean: Path,
    noisy: Path,
    model: str | None,
    axes: str | None,
    peak: float | None,
    no_adapt: bool,
    as_json: bool,
) -> None:
    """Print PSNR, SSIM and Euclidean distance, before and after denoising. No file is written.

    Use pairs that the model was not calibrated on.

    \b
    denoise evaluate test/clean test/noisy -m camera.npz
    """
    from denoise import evaluation
    from denoise.model.model import make_request
    from denoise.model.treatment import Treatment
    from denoise.pairs.sources import Source, pair_sources

    request = make_request(1, not no_adapt, None, peak)
    sources, loaded = pair_sources(clean, noisy, axes), load_model(model)

    def score(source: Source) -> dict[str, Any]:
        def chosen(treatment: Treatment) -> None:
            if treatment.adapted:
                note(f"{source.names[0]}: {treatment.note}")

        return evaluation.score_pair(source, [lambda series: loaded.prepare(series, request, None, chosen)], peak)

    images = [score(source) for source in progress_bar(iterable=sources, unit="pair")]
    peaks = sorted({image["peak"] for image in images})
    mean = evaluation.mean_scores(images)
    for scores in (*images, mean):
        (scores["after"],) = scores["after"]
    if as_json:
        shared = peaks[0] if len(peaks) == 1 else None
        say(json.dumps({"model": find_model(model), "peak": shared, "images": images, "mean": mean}, indent=2))
        return
    headings = ["image", "peak", "PSNR before", "after", "SSIM before", "after", "distance before", "after"]
    rows = [[image["name"], f"{image['peak']:g}", *_cells(image)] for image in images]
    say(table([headings, *rows, ["mean", "", *_cells(mean)]]))
    say("PSNR is in dB against the peak shown. Distance is Euclidean, with the peak scaled to 1.")


def _cells(scores: dict[str, Any]) -> list[str]:
    return [
        "-" if scores[side][measure] is None else f"{scores[side][measure]:.{digits}f}"
        for measure, digits in (("psnr", 2), ("ssim", 4), ("distance", 2))
        for side in ("before", "after")
    ]
