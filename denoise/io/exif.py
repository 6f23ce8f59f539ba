"""Moving a camera's tags between EXIF, which is a TIFF file without pixels, and a TIFF's own page."""

import io

from denoise.io import ifd
from denoise.io.ifd import Layout, Order, Reader, Tags
from denoise.io.metadata import positive_pair

EXIF_PREFIX = b"Exif\0\0"
MAKE, MODEL, ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 271, 272, 274, 282, 283, 296
DESCRIPTION, SOFTWARE = 270, 305

# Of a page: the above, then the date, artist and copyright, and Windows' rating, title, comment and the like.
PORTABLE = frozenset(
    {MAKE, MODEL, ORIENTATION, SOFTWARE, 306, 315, 33432, 18246, 18249, *range(40091, 40096), ifd.EXIF, ifd.GPS}
)
_RESOLUTION = (X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT)
_UNITS_IN_AN_INCH = {2: 1.0, 3: 2.54}
_POSITIONING, _COMPONENTS, _BITS_PER_PIXEL, _WIDTH, _HEIGHT = 531, 37121, 37122, 40962, 40963
_ONLY_IN_JPEG = (_COMPONENTS, _BITS_PER_PIXEL, _WIDTH, _HEIGHT, ifd.INTEROPERABILITY)
_MAKER_NOTE = 37500
# These maker notes count offsets from their own start. Others count from the file's, and cannot be moved.
_MOVABLE = (b"Nikon\0\2", b"FUJIFILM", b"OLYMPUS\0", b"OM SYSTEM\0", b"Apple iOS\0", b"PENTAX \0")


def resolution(exif: bytes) -> tuple[float, float] | None:
    """The dots per inch that an EXIF block states."""
    try:
        reader = Reader(io.BytesIO(exif))
        return stated_dpi(reader.directory(reader.first, _RESOLUTION).tags)
    except ValueError:
        return None


def stated_dpi(tags: Tags) -> tuple[float, float] | None:
    """The dots per inch of a page, if it has both resolutions in a known unit."""
    try:
        unit = tags[RESOLUTION_UNIT].values.item() if RESOLUTION_UNIT in tags else 2
        fractions = (tags[code].values.tolist() for code in (X_RESOLUTION, Y_RESOLUTION))
        x, y = (_UNITS_IN_AN_INCH[unit] * above / below for above, below in fractions)
    except (KeyError, ValueError, ZeroDivisionError):
        return None
    return positive_pair(x, y)


def movable(tags: Tags) -> tuple[Tags, list[str]]:
    """A page's tags without a maker note that would be misread anywhere else, and the names of what is lost."""
    nested = (tags[ifd.EXIF].nested if ifd.EXIF in tags else None) or {}
    if _MAKER_NOTE not in nested or nested[_MAKER_NOTE].values.tobytes().startswith(_MOVABLE):
        return tags, []
    return _without(tags, (_MAKER_NOTE,)), ["the camera's maker note"]


def from_page(tags: Tags, order: Order) -> tuple[bytes, list[str]]:
    """An EXIF block of the portable ones among a page's tags, and the names of what is lost."""
    if not any(code in PORTABLE and tag.text != "tifffile.py" for code, tag in tags.items()):
        return b"", []
    codes = PORTABLE.union(_RESOLUTION) if stated_dpi(tags) else PORTABLE
    kept, lost = movable({code: tag for code, tag in tags.items() if code in codes})
    return _block(kept, order), lost


def to_page(exif: bytes) -> tuple[Tags, Order, list[str]]:
    """The tags of an EXIF block that a TIFF page can take, their byte order, and the names of what is lost."""
    try:
        reader = Reader(io.BytesIO(exif))
        first = reader.directory(reader.first, PORTABLE | {DESCRIPTION})
    except ValueError:
        return {}, "<", ["damaged EXIF"]
    tags, lost = movable(first.tags)
    if first.damaged:
        lost.append("damaged parts of EXIF")
    interoperability = (tags[ifd.EXIF].nested or {}).get(ifd.INTEROPERABILITY) if ifd.EXIF in tags else None
    if interoperability and any(tag.text == "R03" for tag in (interoperability.nested or {}).values()):
        lost.append("EXIF's mark for Adobe RGB")
    return _without(tags, _ONLY_IN_JPEG), reader.layout.order, lost


def for_jpeg(exif: bytes, size: tuple[int, int]) -> bytes:
    """Add what the standard asks of a JPEG to a block that `from_page` made."""
    if not exif:
        return exif
    reader = Reader(io.BytesIO(exif))
    tags = reader.directory(reader.first).tags
    unknown = ifd.number_tag(ifd.RATIONAL, (72, 1))  # the standard's value for a resolution that is not known
    required = {X_RESOLUTION: unknown, Y_RESOLUTION: unknown, RESOLUTION_UNIT: ifd.number_tag(ifd.SHORT, 2)}
    tags = required | tags | {_POSITIONING: ifd.number_tag(ifd.SHORT, 1)}
    if ifd.EXIF in tags and (nested := tags[ifd.EXIF].nested) is not None:
        nested[_COMPONENTS] = ifd.bytes_tag(ifd.UNDEFINED, b"\1\2\3\0")
        nested[_WIDTH], nested[_HEIGHT] = (ifd.number_tag(ifd.LONG, side) for side in size)
    return _block(tags, reader.layout.order)


def upright(exif: bytes) -> bytes:
    """The block for pixels that have been turned already. Only the orientation changes, so nothing moves."""
    try:
        reader = Reader(io.BytesIO(exif))
        first = reader.directory(reader.first, only=())
    except ValueError:
        return exif
    layout, block = reader.layout, bytearray(exif)
    for number, (code, *_) in enumerate(first.records):
        if code == ORIENTATION:
            one = (1).to_bytes(2, "little" if layout.order == "<" else "big")
            layout.record.pack_into(block, first.offset + ifd.link_position(number, layout), code, ifd.SHORT, 1, one)
    return bytes(block)


def _without(tags: Tags, codes: tuple[int, ...]) -> Tags:
    """Leave some codes out of the nested EXIF directory."""
    if ifd.EXIF not in tags:
        return tags
    nested = {code: tag for code, tag in (tags[ifd.EXIF].nested or {}).items() if code not in codes}
    return tags | {ifd.EXIF: tags[ifd.EXIF]._replace(nested=nested)}


def _block(tags: Tags, order: Order) -> bytes:
    layout = Layout(order)
    return layout.header(8) + ifd.pack(tags, layout, 8)
