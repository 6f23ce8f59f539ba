"""Reading through Pillow, and the two formats that need little more: WebP and BMP."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin, WebPImagePlugin  # noqa: F401 (without it, Pillow would load all its plugins)

from denoise.io.picture import Metadata, Picture, check_size

# Pillow's own limit refuses the photos of 200 MP phones. `check_size` takes its place.
Image.MAX_IMAGE_PIXELS = None
# Editors' XMP and printers' profiles outgrow the default of 1 MB a chunk. The limit on their total stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

EXIF_PREFIX = b"Exif\0\0"
_BAND_PIXELS = 1 << 20


def open_header(path: Path) -> Image.Image:
    """Open a file without decoding it."""
    return Image.open(path, formats=("PNG", "JPEG", "BMP", "WEBP"))


def pillow_metadata(image: Image.Image) -> Metadata:
    """The portable metadata, as raw bytes."""
    info = image.info
    dpi = tuple(map(float, info.get("dpi", (0, 0))))
    return Metadata(
        exif=info.get("exif", b"").removeprefix(EXIF_PREFIX),
        icc=info.get("icc_profile") or b"",
        xmp=info.get("xmp", b""),
        dpi=(dpi[0], dpi[1]) if dpi[0] > 0 and dpi[1] > 0 else None,
    )


def pillow_picture(path: Path, image: Image.Image, format: str) -> Picture:
    """Describe an 8-bit picture. Its pixels stay unrotated, as the EXIF orientation is kept."""
    check_size(image.height, image.width)
    mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
    shape = (image.height, image.width) if mode == "L" else (image.height, image.width, len(mode))

    def decode(_: int) -> NDArray[Any]:
        pixels = np.empty(shape, np.uint8)
        rows = max(1, _BAND_PIXELS // shape[1])
        with open_header(path) as opened:
            # In bands, because Pillow makes two more copies of whatever it hands to NumPy.
            for top in range(0, shape[0], rows):
                band = opened.crop((0, top, shape[1], min(top + rows, shape[0])))
                pixels[top : top + rows] = np.asarray(band if band.mode == mode else band.convert(mode))
        return pixels

    axes = {"L": "YX", "CMYK": "YXC"}.get(mode, "YXS")
    metadata = pillow_metadata(image)
    return Picture(path, format, shape, axes, np.dtype(np.uint8), decode, cmyk=mode == "CMYK", metadata=metadata)


def write_webp(path: Path, pixels: NDArray[Any], metadata: Metadata) -> list[str]:
    """Always lossless, with the colours under transparent pixels kept."""
    image = Image.fromarray(pixels)
    # WebP stores grey as RGB, which a grey profile does not describe.
    icc = metadata.icc if image.mode in ("RGB", "RGBA") else b""
    effort = {"method": 1, "quality": 25}
    image.save(
        path,
        "WEBP",
        lossless=True,
        exact=True,
        exif=metadata.exif,
        icc_profile=icc,
        xmp=metadata.xmp,
        **effort,
    )
    return [name for name in metadata.present() if name == "pixel size" or (name == "ICC profile" and not icc)]


def write_bmp(path: Path, pixels: NDArray[Any], metadata: Metadata) -> list[str]:
    """BMP keeps only the pixel size."""
    image = Image.fromarray(pixels)
    dpi = metadata.dpi or (96, 96)
    if image.has_transparency_data:
        # Pillow's header does not declare alpha, so readers would ignore it.
        from imagecodecs import bmp_encode

        path.write_bytes(bmp_encode(np.asarray(image.convert("RGBA")), ppm=round(dpi[0] / 0.0254)))
    else:
        image.save(path, "BMP", dpi=dpi)
    return [name for name in metadata.present() if name != "pixel size"]
