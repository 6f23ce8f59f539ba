"""denoise evaluate"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from denoise.cli.arguments import MODEL_HELP, PATH, axes_option, find_model, load_model
from denoise.cli.console import count, note, progress_bar, say, table

Scores = dict[str, Any]

_DIGITS = {"psnr": 2, "ssim": 4, "distance": 2}


@click.command(short_help="Score or compare models on clean and noisy pairs.")
@click.argument("clean", type=PATH)
@click.argument("noisy", type=PATH)
@click.option("-m", "--model", "models", metavar="MODEL", multiple=True, help=f"{MODEL_HELP} Repeat to compare.")
@axes_option
@click.option("--range", "peak", type=float, metavar="MAX", help="The value of white, which is PSNR's peak.")
@click.option("--no-adapt", is_flag=True, help="Use a model as calibrated, even on other noise.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
def evaluate(
    clean: Path,
    noisy: Path,
    models: tuple[str, ...],
    axes: str | None,
    peak: float | None,
    no_adapt: bool,
    as_json: bool,
) -> None:
    """Print PSNR, SSIM and Euclidean distance, before and after denoising. No file is written.

    Use pairs that the model was not calibrated on.

    \b
    denoise evaluate test/clean test/noisy -m camera.npz
    denoise evaluate test/clean test/noisy -m camera.npz -m builtin
    """
    from denoise.evaluation import compare
    from denoise.model.options import Options
    from denoise.pairs.sources import pair_sources

    options, named = Options(adapt=not no_adapt, full_scale=peak), models or (None,)
    sources, loaded = pair_sources(clean, noisy, axes), [load_model(name) for name in named]
    with progress_bar(len(sources)) as advance:
        found = compare(sources, loaded, options, advance)
    results: list[Scores] = [{"model": find_model(name)} | scores for name, scores in zip(named, found, strict=True)]
    for scores in results:
        for image in scores["images"]:
            for line in image["notes"]:
                note(f"{image['name']}: {line}" if len(results) == 1 else f"{scores['model']}: {image['name']}: {line}")
    if as_json:
        say(json.dumps(results if len(results) > 1 else _only_scores(results[0]), indent=2))
        return
    say(_single(results[0]) if len(results) == 1 else _comparison(results))
    say("PSNR is in dB against the peak shown. Distance is Euclidean, with the peak scaled to 1.")
    for scores in results:
        if fallen := sum(image["fell_back"] for image in scores["images"]):
            of = count(len(sources), "image")
            say(f"* {scores['model']} fell back to the built-in model on {fallen} of {of}.")


def _only_scores(scores: Scores) -> Scores:
    images = [{key: image[key] for key in ("name", "peak", "before", "after")} for image in scores["images"]]
    return scores | {"images": images}


def _single(scores: Scores) -> str:
    def cells(row: Scores) -> list[str]:
        return [_cell(row[side], measure) for measure in _DIGITS for side in ("before", "after")]

    headings = ["image", "peak", "PSNR before", "after", "SSIM before", "after", "distance before", "after"]
    rows = [[_marked(image["name"], [image]), f"{image['peak']:g}", *cells(image)] for image in scores["images"]]
    return table([headings, *rows, ["mean", "", *cells(scores["mean"])]])


def _comparison(results: Sequence[Scores]) -> str:
    """Each image's PSNR by each model, and then the models' means with the best first."""
    by_image = [["PSNR", "peak", "noisy", *(scores["model"] for scores in results)]]
    for images in zip(*(scores["images"] for scores in results), strict=True):
        after = [_marked(_cell(image["after"], "psnr"), [image]) for image in images]
        by_image.append([images[0]["name"], f"{images[0]['peak']:g}", _cell(images[0]["before"], "psnr"), *after])
    ranked = sorted(results, key=lambda scores: -scores["mean"]["after"]["psnr"])
    means = [(_marked(scores["model"], scores["images"]), scores["mean"]["after"]) for scores in ranked]
    means.append(("noisy", results[0]["mean"]["before"]))
    rows = [[name, *(_cell(mean, measure) for measure in _DIGITS)] for name, mean in means]
    return table(by_image) + "\n\n" + table([["mean", "PSNR", "SSIM", "distance"], *rows])


def _marked(text: str, images: Sequence[Scores]) -> str:
    return f"*{text}" if any(image["fell_back"] for image in images) else text


def _cell(scores: Scores, measure: str) -> str:
    return "-" if scores[measure] is None else f"{scores[measure]:.{_DIGITS[measure]}f}"
