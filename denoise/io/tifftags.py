"""Moving TIFF tags between files. An IFD is tifftools' record of one page's tags."""

import html
import io
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import tifftools
from tifftools import Datatype, Tag

from denoise.io.picture import Metadata, reading

Ifd = dict[str, Any]


def _codes(names: str) -> frozenset[int]:
    return frozenset(tifffile.TIFF.TAGS[name] for name in names.split())


STORAGE = _codes(
    "ImageWidth ImageLength ImageDepth BitsPerSample Compression PhotometricInterpretation FillOrder "
    "StripOffsets SamplesPerPixel RowsPerStrip StripByteCounts PlanarConfiguration Predictor TileWidth "
    "TileLength TileDepth TileOffsets TileByteCounts ExtraSamples SampleFormat T4Options T6Options "
    "JPEGTables JPEGProc JPEGInterchangeFormat JPEGInterchangeFormatLength JPEGQTables JPEGDCTables "
    "JPEGACTables FreeOffsets FreeByteCounts YCbCrSubSampling"
)
"""The tags that say how pixels are stored, and so belong to whichever file the pixels come from."""

TIED_TO_DEPTH = _codes("MinSampleValue MaxSampleValue SMinSampleValue SMaxSampleValue ColorMap TransferFunction")
YCBCR = _codes("YCbCrCoefficients YCbCrPositioning ReferenceBlackWhite")
_EXIF = _codes("Make Model Orientation Software DateTime Artist Copyright ExifTag GPSTag")
_OME_TYPES = {"float32": "float", "float64": "double"}


def read_ifds(file: Any) -> list[Ifd]:
    """The top-level IFDs of an open file, which must stay open until they have been written."""
    # Given a path, tifftools would take what follows a comma in it for a page number.
    ifds: list[Ifd] = tifftools.read_tiff(file)["ifds"]
    return ifds


def drop_damaged(ifds: list[Ifd]) -> bool:
    """Remove the tags whose values could not be read, and say whether there were any."""
    damaged = False
    for ifd in ifds:
        whole = {code: tag for code, tag in ifd["tags"].items() if "data" in tag}
        nested = [child for tag in whole.values() for chain in tag.get("ifds", []) for child in chain]
        damaged |= drop_damaged(nested) or len(whole) < len(ifd["tags"])
        ifd["tags"] = whole
    return damaged


def write_ifds(path: Path, ifds: list[Ifd], *, big_endian: bool, bigtiff: bool) -> None:
    """Write the IFDs and copy their pixels, which end up in one run, as ImageJ needs."""
    with path.open("w+b") as file:
        tifftools.write_tiff(ifds, file, bigEndian=big_endian, bigtiff=bigtiff, ifdsFirst=True)


def portable_metadata(path: Path, tiff: Any) -> Metadata:
    """What other formats can hold of the first page's tags, and names for the rest."""
    page = tiff.pages.first
    with reading(path):
        xmp = page.tags.valueof("XMP", b"")
        metadata = Metadata(
            exif=_exif(path, tiff),
            icc=page.tags.valueof("InterColorProfile", b""),
            xmp=xmp.encode() if isinstance(xmp, str) else bytes(xmp),
        )
        if "XResolution" in page.tags and page.resolutionunit != tifffile.RESUNIT.NONE:
            dpi = page.get_resolution(tifffile.RESUNIT.INCH)
            metadata.dpi = dpi if min(dpi) > 0 else None
    others = {
        "ImageJ metadata": tiff.is_imagej,
        "OME metadata": tiff.is_ome,
        "description": page.description and not (tiff.is_imagej or tiff.is_ome or tiff.is_shaped),
        "colour table": (tiff.is_imagej or tiff.is_ome) and "ColorMap" in page.tags,
        "IPTC": 33723 in page.tags,
        "GeoTIFF tags": page.is_geotiff,
        "lower resolutions": any(series.is_pyramidal or series.keyframe.is_reduced for series in tiff.series),
    }
    metadata.native_names = [name for name, there in others.items() if there]
    return metadata


def _exif(path: Path, tiff: Any) -> bytes:
    """EXIF is a TIFF file without pixels."""
    first = tiff.pages.first
    if not any(tag.code in _EXIF and tag.value != "tifffile.py" for tag in first.tags):
        return b""
    ifds: list[Ifd] = []
    with path.open("rb") as file:
        # Only the first page: a stack may have thousands.
        info = {"size": tiff.filehandle.size, "bigtiff": tiff.is_bigtiff, "endianPack": tiff.byteorder}
        info |= {"bigEndian": tiff.byteorder == ">", "path_or_fobj": file}
        tifftools.tifftools.read_ifd(file, info, first.offset, ifds)
        ifds[0]["tags"] = {code: tag for code, tag in ifds[0]["tags"].items() if code in _EXIF}
        drop_damaged(ifds)
        exif = io.BytesIO()
        tifftools.write_tiff(ifds, exif, bigtiff=False)
    return exif.getvalue()


def exif_tags(exif: bytes) -> tuple[dict[int, Any], bool]:
    """The tags of an EXIF block that a TIFF page can take, and whether any were too damaged to."""
    try:
        first, *_ = read_ifds(io.BytesIO(exif))
    except (tifftools.TifftoolsError, struct.error, ValueError):
        return {}, True
    damaged = drop_damaged([first])
    return {code: tag for code, tag in first["tags"].items() if code not in STORAGE | YCBCR}, damaged


def text_tag(text: str) -> dict[str, Any]:
    """A tag that holds `text`."""
    return {"datatype": Datatype.ASCII, "data": text}


def rename_in_ome(xml: str, name: str) -> str:
    """Point OME-XML at the new file. With the old name, readers would show the old file's pixels."""
    escaped = html.escape(name).encode("ascii", "xmlcharrefreplace").decode()
    return re.sub(
        r"""(<(?:\w+:)?UUID\b[^>]*?\bFileName=)("[^"]*"|'[^']*')""",
        lambda match: match[1] + f'"{escaped}"',
        xml,
    )


def retype_in_ome(xml: str, dtypes: list[np.dtype[Any]]) -> str:
    """Declare each series' new pixel type."""
    remaining = iter(dtypes)

    def retype(match: re.Match[str]) -> str:
        dtype = next(remaining, dtypes[-1])
        element = re.sub(r"""\bType=(["'])[\w-]+\1""", f'Type="{_OME_TYPES.get(dtype.name, dtype.name)}"', match[0])
        return re.sub(r"""\bSignificantBits=(["'])\d+\1""", f'SignificantBits="{8 * dtype.itemsize}"', element)

    return re.sub(r"<(?:\w+:)?Pixels\b[^>]*>", retype, xml)


def drop_imagej_ranges(tags: dict[int, Any], tiff: Any) -> list[str]:
    """Remove what is given in the old units, under which ImageJ would show the stack black or white."""
    description = tiff.pages.first.description
    kept = re.sub(r"(?m)^(min|max|cf|c\d|vunit)=.*\n?", "", description)
    tags[Tag.ImageDescription.value] = text_tag(kept)
    extras = dict(tiff.pages.first.tags.valueof("IJMetadata", {}))
    had_ranges = extras.pop("Ranges", None) is not None
    if had_ranges:
        for code in _codes("IJMetadata IJMetadataByteCounts"):
            del tags[code]
        for code, datatype, count, packed, _ in tifffile.imagej_metadata_tag(extras, tiff.byteorder):
            values = np.frombuffer(packed, f"{tiff.byteorder}u{len(packed) // count}")
            tags[code] = {"datatype": int(datatype), "data": values.tolist()}
    changed = had_ranges or kept != description
    return ["not kept at the new depth: ImageJ's display range and value calibration"] if changed else []
