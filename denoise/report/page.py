"""The report as one HTML file that needs nothing else, and its summary for a notebook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from denoise.model.model import Model
from denoise.pyramid import Floats
from denoise.report import charts, parts, words

Crops = Sequence[Floats]  # noisy, denoised and clean, as (C, H, W) pixel values

_SIDE = 256  # that a crop is shown at, which fits a phone


def write_page(path: Path, model: Model, name: str, previews: Sequence[Sequence[Crops]] = ()) -> None:
    """`previews` has some held-out crops for each channel. A model holds none."""
    record = model.report
    shown = [
        _preview(crops, record["validation"]["peak"]) | {"channel": number if len(previews) > 1 else None}
        for number, channel in enumerate(previews, start=1)
        for crops in channel
    ]
    values = {"name": name, "model": model, "record": record, "words": words, "charts": charts, "previews": shown}
    parts.write(path, parts.render("page.html", **values))


def notebook_view(model: Model) -> str:
    """The verdict and the σ curve, as a fragment that brings no styles to the page around it."""
    return parts.render("notebook.html", record=model.calibration and model.report, words=words, charts=charts)


def _preview(crops: Crops, peak: float) -> dict[str, Any]:
    noisy, denoised, clean = (planes[:, :_SIDE, :_SIDE].transpose(1, 2, 0) for planes in crops)
    stretch, removed = parts.stretch(clean, peak), noisy - denoised
    reach = 3 * float(removed.std()) or 1
    zoom = _SIDE // max(clean.shape[:2])  # small images and bursts hold out small crops
    pictures = {"noisy": noisy, "denoised": denoised, "clean": clean}
    return {
        **{name: parts.address(pixels, *(stretch or (0, peak))) for name, pixels in pictures.items()},
        "removed": parts.address(removed, -reach, reach),
        "height": zoom * clean.shape[0],
        "width": zoom * clean.shape[1],
        "zoom": zoom,
        "stretch": stretch and f"{stretch[0]:.4g} to {stretch[1]:.4g}",
        "reach": f"{reach:.3g}",
    }
