"""What the report and the preview are both made with."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from numpy.typing import NDArray
from PIL import Image

from denoise.atomic import replacing


def render(template: str, **values: Any) -> str:
    """Fill in a template of this package. Every value is escaped."""
    environment = Environment(loader=PackageLoader("denoise.report", "."), autoescape=True)
    return environment.get_template(template).render(**values)


def write(path: Path, html: str) -> None:
    """Write a page, whatever bytes the file names in it are made of."""
    with replacing(path) as temporary:
        temporary.write_text(html, encoding="utf-8", errors="backslashreplace")


def stretch(pixels: NDArray[Any], white: float) -> tuple[float, float] | None:
    """The values to show as black and white, where the usual ones would show little."""
    known = pixels[np.isfinite(pixels)]
    if not known.size:
        return None
    low, high = np.quantile(known, [0.001, 0.999]).tolist()
    if 0.5 * white < high <= 1.2 * white and low >= -0.2 * white:
        return None
    return (low, high + 0.1 * (high - low)) if high > low else None


def address(pixels: NDArray[Any], black: float, white: float, format: str = "png") -> str:
    """(H, W, C) pixel values as an image's source."""
    shown = np.rint(np.nan_to_num((pixels - black) * (255 / (white - black))).clip(0, 255)).astype(np.uint8)
    file = BytesIO()
    Image.fromarray(shown[..., 0] if shown.shape[2] == 1 else shown).save(file, format, quality=85)
    return f"data:image/{format};base64," + b64encode(file.getvalue()).decode()
