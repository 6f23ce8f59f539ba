"""JPEG, including the multi-picture files of cameras and phones."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from PIL import Image

from denoise.io.picture import Picture
from denoise.io.pillow import EXIF_PREFIX, pillow_picture

_SEGMENT_BYTES = 65_533
_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
# Segments that the encoder writes itself, or that describe data which follows the picture.
_NOT_COPIED = (
    b"JFIF",
    b"JFXX",
    b"Adobe",
    b"ICC_PROFILE",
    EXIF_PREFIX,
    _XMP_PREFIX,
    b"MPF\0",
    b"urn:iso:std:iso:ts:21496",
)


def jpeg_picture(path: Path, image: Any) -> Picture:
    """Describe the first frame, which is the picture: others are previews, depth or gain maps."""
    picture = pillow_picture(path, image, "JPEG")
    for name, data in image.applist:
        if data.startswith(b"MPF\0"):
            picture.notes.append("not kept: the extra images in the JPEG (an HDR gain map, depth map or preview)")
        if name == "COM" or not data.startswith(_NOT_COPIED):
            marker = 0xFE if name == "COM" else 0xE0 + int(name.removeprefix("APP"))
            picture.metadata.native.append((bytes([0xFF, marker]), data))
            picture.metadata.native_names.append({"COM": "comment", "APP13": "IPTC"}.get(name, f"JPEG {name}"))
    if b"MotionPhoto" in picture.metadata.xmp or b"MicroVideo" in picture.metadata.xmp:
        picture.notes.append("not kept: the motion photo's video")
    return picture


def write_jpeg(path: Path, pixels: NDArray[Any], picture: Picture) -> list[str]:
    """Write at quality 95 without chroma subsampling, and return the names of the metadata that is lost."""
    metadata = picture.metadata
    size = (pixels.shape[1], pixels.shape[0])
    image = Image.frombuffer("CMYK", size, pixels, "raw", "CMYK", 0, 1) if picture.cmyk else Image.fromarray(pixels)
    options: dict[str, Any] = {"icc_profile": metadata.icc, "dpi": metadata.dpi or (0, 0)}
    lost = []
    # Other formats allow more than fits in a segment.
    if len(EXIF_PREFIX + metadata.exif) > _SEGMENT_BYTES:
        lost.append("EXIF")
    elif metadata.exif:
        options["exif"] = EXIF_PREFIX + metadata.exif
    segments = metadata.native if picture.format == "JPEG" else []
    if len(_XMP_PREFIX + metadata.xmp) > _SEGMENT_BYTES:
        lost.append("XMP")
    elif metadata.xmp:
        segments = [(b"\xff\xe1", _XMP_PREFIX + metadata.xmp), *segments]
    if max(options["dpi"]) > 65_535:
        lost.append("pixel size")
        del options["dpi"]
    extra = b"".join(marker + (len(data) + 2).to_bytes(2) + data for marker, data in segments)
    image.save(path, "JPEG", quality=95, subsampling=0, extra=extra, **options)
    return lost
