"""The report as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from denoise.atomic import replacing
from denoise.model.model import Model
from denoise.pyramid import Floats
from denoise.report import charts, words

_SIDE = 256  # pixels of a crop that are shown, which fits a phone at 100%


def write_page(path: Path, model: Model, name: str, previews: Sequence[Sequence[Floats]] = ()) -> None:
    """`previews` are (noisy, denoised, clean) crops, as (C, H, W) pixel values. A model holds none."""
    record = model.report
    environment = Environment(loader=PackageLoader("denoise.report", "."), autoescape=True)
    html = environment.get_template("page.html").render(
        name=name,
        model=model,
        record=record,
        words=words,
        charts=charts,
        previews=[_preview(crops, record["validation"]["peak"]) for crops in previews],
    )
    with replacing(path) as temporary:
        temporary.write_text(html, encoding="utf-8", errors="backslashreplace")


def _preview(crops: Sequence[Floats], peak: float) -> dict[str, Any]:
    noisy, denoised, clean = (planes[:, :_SIDE, :_SIDE] for planes in crops)
    low, high = np.quantile(clean, [0.001, 0.999]).tolist()
    stretched = not 0.5 * peak < high <= 1.2 * peak or low < -0.2 * peak
    low, high = (low, high + 0.1 * (high - low) or 1) if stretched else (0, peak)
    removed = noisy - denoised
    reach = 3 * float(removed.std()) or 1
    pictures = {"noisy": noisy, "denoised": denoised, "clean": clean}
    return {
        **{name: _address(planes, low, high) for name, planes in pictures.items()},
        "removed": _address(removed, -reach, reach),
        "height": clean.shape[1],
        "width": clean.shape[2],
        "stretch": f"{low:.4g} to {high:.4g}" if stretched else None,
        "reach": f"{reach:.3g}",
    }


def _address(planes: Floats, black: float, white: float) -> str:
    pixels = np.rint((planes - black) * (255 / (white - black or 1))).clip(0, 255).astype(np.uint8)
    file = BytesIO()
    Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0)).save(file, "PNG")
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()
