"""What travels with the pixels from one format to another."""

from dataclasses import dataclass, field

INCH = 0.0254
"""In metres."""


@dataclass
class Metadata:
    """Each writer keeps the parts that its format has a place for, and names the rest as lost."""

    exif: bytes = b""  # from its TIFF header on
    icc: bytes = b""
    cicp: bytes = b""  # a colour space by its code points in ITU-T H.273, as in PNG's chunk
    xmp: bytes = b""
    dpi: tuple[float, float] | None = None
    aspect: tuple[int, int] | None = None  # pixels across and down in a length that is not known
    # Of instruments: the step along X, Y and Z in micrometres, and along T in seconds.
    steps: dict[str, float] = field(default_factory=dict)
    channels: list[str] = field(default_factory=list)
    name: str = ""
    # Chunks or segments that only a file of the same format can hold, and what to call them.
    native: list[tuple[bytes, bytes]] = field(default_factory=list)
    native_names: list[str] = field(default_factory=list)

    def lost(self, *kept: str) -> list[str]:
        """The names of the portable parts that are there, other than the fields that are `kept`."""
        return [name for part, name in _NAMES.items() if part not in kept and getattr(self, part)]


_NAMES = {
    "exif": "EXIF",
    "icc": "ICC profile",
    "cicp": "colour space",
    "xmp": "XMP",
    "dpi": "pixel size",
    "aspect": "pixel shape",
    "steps": "voxel size",
    "channels": "channel names",
}


def positive_pair(x: float, y: float) -> tuple[float, float] | None:
    """A resolution, unless it is one that files use for none."""
    return (x, y) if 0 < x < float("inf") and 0 < y < float("inf") else None
