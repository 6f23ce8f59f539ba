"""Reading and encoding through Pillow, with its settings left as they are."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from denoise.io.exif import EXIF_PREFIX
from denoise.io.metadata import Metadata
from denoise.io.picture import Picture

_BAND_PIXELS = 1 << 20


def pillow_picture(
    path: Path,
    image: Image.Image,
    format: str,
    size: tuple[int, int] | None = None,
    load: Callable[[], Image.Image] | None = None,
) -> Picture:
    """Describe an 8-bit picture. Its pixels stay unrotated, as the EXIF orientation is kept.

    `image` comes from its format's own class, because `Image.open` refuses the photos of 200 MP phones
    unless its limit is lifted for the whole process. If it is only a header, `size` and `load` give the rest.
    """
    mode, (width, height) = {"1": "L", "P": "RGB"}.get(image.mode, image.mode), size or image.size
    shape = (height, width) if mode == "L" else (height, width, len(mode))
    reopen: Callable[..., Image.Image] = type(image)

    def decode(_: int) -> NDArray[Any]:
        pixels = np.empty(shape, np.uint8)
        rows = max(1, _BAND_PIXELS // shape[1])
        with load() if load else reopen(path) as opened:
            # In bands, because Pillow makes two more copies of whatever it hands to NumPy.
            for top in range(0, shape[0], rows):
                band = opened.crop((0, top, shape[1], min(top + rows, shape[0])))
                pixels[top : top + rows] = np.asarray(band if band.mode == mode else band.convert(mode))
        return pixels

    axes = {"L": "YX", "CMYK": "YXC"}.get(mode, "YXS")
    metadata = pillow_metadata(image.info)
    return Picture(path, format, shape, axes, np.dtype(np.uint8), decode, cmyk=mode == "CMYK", metadata=metadata)


def pillow_metadata(info: dict[Any, Any]) -> Metadata:
    """EXIF, the profile and XMP, as raw bytes."""
    exif, icc, xmp = (info.get(key) or b"" for key in ("exif", "icc_profile", "xmp"))
    return Metadata(exif=exif.removeprefix(EXIF_PREFIX), icc=icc, xmp=xmp)


def encode(image: Image.Image, format: str, **options: Any) -> bytearray:
    """Encode in memory. Writing to a file itself, Pillow does not notice when the last bytes find no room."""
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return bytearray(buffer.getbuffer())
