"""Image file directories: the tables of tags in TIFF files and in EXIF.

Libraries follow a directory that links to itself for ever, or leave nested ones behind, so these are
read and written here. Pixels are tifffile's work.
"""

import io
import struct
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, IFD, LONG8, IFD8 = 1, 2, 3, 4, 5, 7, 13, 16, 18
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965

# Each datatype's NumPy type, and how many numbers make one value.
_TYPES = {
    **dict.fromkeys((BYTE, ASCII, UNDEFINED), ("u1", 1)),
    **{SHORT: ("u2", 1), LONG: ("u4", 1), RATIONAL: ("u4", 2), IFD: ("u4", 1), LONG8: ("u8", 1), IFD8: ("u8", 1)},
    **{6: ("i1", 1), 8: ("i2", 1), 9: ("i4", 1), 10: ("i4", 2), 11: ("f4", 1), 12: ("f8", 1), 17: ("i8", 1)},
}
# The directories that a tag may lead to, from a page (None) or from another. No route leads back.
_NESTED: dict[int | None, tuple[int, ...]] = {None: (EXIF, GPS), EXIF: (INTEROPERABILITY,)}
_MOST_TAGS = 4096  # as in tifffile; real pages have tens


class Tag(NamedTuple):
    """A datatype and a flat array of numbers, or else a nested directory."""

    datatype: int
    values: NDArray[Any]
    nested: "Tags | None" = None

    @property
    def text(self) -> str:
        """Up to the first null, as UTF-8. Other bytes survive `text_tag`."""
        return self.values.tobytes().partition(b"\0")[0].decode(errors="surrogateescape")


Tags = dict[int, Tag]
Order = Literal["<", ">"]


def number_tag(datatype: int, values: ArrayLike) -> Tag:
    """A tag of numbers. A rational is two of them."""
    return Tag(datatype, np.ravel(np.asarray(values, _TYPES[datatype][0])))


def bytes_tag(datatype: int, data: bytes) -> Tag:
    """A tag of bytes."""
    return Tag(datatype, np.frombuffer(data, np.uint8))


def text_tag(text: str) -> Tag:
    """A tag that holds `text`."""
    return bytes_tag(ASCII, text.encode(errors="surrogateescape") + b"\0")


class Layout(NamedTuple):
    """A file's byte order, and whether it is BigTIFF."""

    order: Order
    big: bool = False

    @property
    def link(self) -> struct.Struct:
        """An offset in the file."""
        return struct.Struct(self.order + ("Q" if self.big else "I"))

    @property
    def tag_count(self) -> struct.Struct:
        """How many tags a directory has."""
        return struct.Struct(self.order + ("Q" if self.big else "H"))

    @property
    def record(self) -> struct.Struct:
        """A tag's code, datatype and count, then its values or their offset."""
        return struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))

    def header(self, first: int) -> bytes:
        """The start of a file whose first directory is at `first`."""
        version = struct.pack(f"{self.order}3H", 43, 8, 0) if self.big else struct.pack(f"{self.order}H", 42)
        return (b"II" if self.order == "<" else b"MM") + version + self.link.pack(first)


@dataclass
class Directory:
    """The tags that could be read. Of a code that comes twice, the first counts."""

    offset: int
    next: int
    records: list[tuple[Any, ...]]  # as they lie in the file
    extents: list[tuple[int, int]]  # where it, its values and its nested directories start and end
    tags: Tags = field(default_factory=dict)
    cut_off: bool = False  # one of its own values lies beyond the file's end
    damaged: bool = False  # something was left out, here or in a nested directory


class Reader:
    """Reads directories from a file. One that is not there raises ValueError."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.size = file, file.seek(0, io.SEEK_END)
        start = self.bytes_at(0, 4)
        if start[:2] not in (b"II", b"MM"):
            raise ValueError("no TIFF header")
        # The version is not checked further, since camera makers each have their own.
        self.layout = Layout("<" if start[:2] == b"II" else ">", start[2:] in (b"+\0", b"\0+"))
        link = self.layout.link
        self.first: int = link.unpack(self.bytes_at(link.size, link.size))[0]

    def bytes_at(self, offset: int, size: int) -> bytes:
        """Exactly `size` bytes."""
        if offset + size > self.size:
            raise ValueError("it ends too soon")
        self.file.seek(offset)
        return self.file.read(size)

    def directory(self, offset: int, only: Container[int] | None = None, parent: int | None = None) -> Directory:
        """The directory at `offset`, with the values of all its tags or `only` of some."""
        counter, record, link = self.layout.tag_count, self.layout.record, self.layout.link
        [count] = counter.unpack(self.bytes_at(offset, counter.size))
        if offset < 2 * link.size or count > _MOST_TAGS:
            raise ValueError("a directory of tags is not where it should be")
        table = self.bytes_at(offset + counter.size, count * record.size + link.size)
        records = list(record.iter_unpack(table[: -link.size]))
        end = offset + counter.size + len(table)
        directory = Directory(offset, link.unpack(table[-link.size :])[0], records, [(offset, end)])
        room = 2 * self.size  # values may overlap, but not so that a small file fills the memory
        for code, datatype, length, inline in records:
            if datatype not in _TYPES or code in directory.tags:
                directory.damaged |= datatype not in _TYPES
                continue
            dtype = np.dtype(self.layout.order + _TYPES[datatype][0])
            size = length * _TYPES[datatype][1] * dtype.itemsize
            start = link.unpack(inline)[0] if size > link.size else None
            if start is not None:
                if start + size > self.size or size > room:
                    directory.cut_off = directory.damaged = True
                    continue
                directory.extents.append((start, start + size))
                room -= size
            if only is None or code in only:
                data = inline[:size] if start is None else self.bytes_at(start, size)
                self._add(directory, code, Tag(datatype, np.frombuffer(data, dtype)), parent)
        return directory

    def _add(self, directory: Directory, code: int, tag: Tag, parent: int | None) -> None:
        if code not in (EXIF, GPS, INTEROPERABILITY):
            directory.tags[code] = tag
            return
        try:
            if code not in _NESTED.get(parent, ()) or tag.values.dtype.kind != "u":
                raise ValueError("misplaced")
            nested = self.directory(tag.values.item(), parent=code)
        except ValueError:
            directory.damaged = True
            return
        directory.tags[code] = tag._replace(nested=nested.tags)
        directory.extents += nested.extents
        directory.damaged |= nested.damaged


def pack(
    tags: Mapping[int, Tag], layout: Layout, offset: int, next: int = 0, kept: Sequence[tuple[Any, ...]] = ()
) -> bytes:
    """A directory and its values, to be written at an even `offset`. `kept` are records that stay as they are."""
    link = layout.link
    start = offset + link_position(len(tags) + len(kept), layout) + link.size
    records, values = [], bytearray()
    for code, tag in sorted(tags.items()):
        if tag.nested is not None:
            records.append((code, IFD8 if layout.big else LONG, 1, link.pack(start + len(values))))
            values += pack(tag.nested, layout, start + len(values))
            continue
        datatype = tag.datatype
        if datatype == LONG8 and not layout.big and tag.values.max(initial=0) < 2**32:
            datatype = LONG
        data = tag.values.astype(layout.order + _TYPES[datatype][0]).tobytes()
        inline = data if len(data) <= link.size else link.pack(start + len(values))
        records.append((code, datatype, len(tag.values) // _TYPES[datatype][1], inline))
        if len(data) > link.size:
            values += data + bytes(len(data) % 2)
    table = b"".join(layout.record.pack(*record) for record in sorted([*records, *kept], key=lambda record: record[0]))
    return layout.tag_count.pack(len(tags) + len(kept)) + table + link.pack(next) + values


def link_position(tags: int, layout: Layout) -> int:
    """How far into a directory of so many tags the next one's offset lies."""
    return layout.tag_count.size + tags * layout.record.size


def amend_first(file: IO[bytes], changes: Mapping[int, Tag | None]) -> None:
    """Set or remove tags of a file's first page. Its directory moves to the end, and no value moves."""
    reader = Reader(file)
    old = reader.directory(reader.first, only=())
    kept, replaced = [], set()
    for record in old.records:
        if record[0] in changes and record[0] not in replaced:
            replaced.add(record[0])  # Micro-Manager has a second description, which stays
        else:
            kept.append(record)
    offset = reader.size + reader.size % 2
    tags = {code: tag for code, tag in changes.items() if tag is not None}
    file.seek(offset)
    file.write(pack(tags, reader.layout, offset, old.next, kept))
    file.seek(0)
    file.write(reader.layout.header(offset))
