"""Instruments' own metadata in TIFF files, much of which refers to places in the file."""

from pathlib import Path
from typing import Any

from denoise.io import ifd
from denoise.io.ome import MICROMETRES, positive
from denoise.io.tiff.codes import code, codes
from denoise.io.tiff.pages import Survey

NDTIFF_INDEX = "NDTiff.index"
_OLYMPUS, _METAMORPH, _ZEISS_LSM = map(code, ("OlympusSIS", "UIC1tag", "CZ_LSMINFO"))
_WITH_OFFSETS = {
    **dict.fromkeys(codes("UIC1tag UIC2tag UIC3tag UIC4tag"), "MetaMorph"),
    _OLYMPUS: "Olympus",
    _ZEISS_LSM: "Zeiss LSM",
    code("TVIPS"): "TVIPS",
}
_AS_TEXT = codes("CZ_SEM FEI_SFEG FEI_HELIOS OlympusINI MM_Header MicroManagerMetadata")
_PRIVATE = 32768  # the first code that is not TIFF's own
_NUMBERS = codes("IJMetadataByteCounts ImageNumber")  # private, but known to be no offsets


def has_metadata(tiff: Any, tags: ifd.Tags) -> bool:
    """Whether an instrument has left anything of its own."""
    return not _AS_TEXT.union(_WITH_OFFSETS).isdisjoint(tags) or bool(header_block(tiff))


def gives_axes(tiff: Any, tags: ifd.Tags) -> bool:
    """Whether the file's axes come from metadata that cannot be moved."""
    return bool(header_block(tiff)) or not _WITH_OFFSETS.keys().isdisjoint(tags)


def header_block(tiff: Any) -> str | None:
    """Whose metadata lies after the header, outside all tags."""
    if tiff.is_micromanager and "Summary" in (tiff.micromanager_metadata or {}):
        return "Micro-Manager"
    return "ScanImage" if tiff.is_scanimage and tiff.scanimage_metadata else None


def has_fixed_layout(tiff: Any) -> bool:
    """Whether readers find its pages by an index or by arithmetic, so that no directory may move."""
    return bool(tiff.is_scanimage or header_block(tiff))


def ndtiff_index(path: Path, tiff: Any) -> Path | None:
    """The index of an NDTiff data set, by which readers find all its pixels."""
    return path.with_name(NDTIFF_INDEX) if tiff.is_micromanager and tiff.is_ndtiff else None


class Pointers:
    """Tells which tags would point at nothing in a file that is laid out afresh."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._by_code: dict[int, bool] = {}  # the first page that has a tag settles it

    def owner(self, number: int, tag: ifd.Tag) -> str | None:
        """What to call the tag, if it holds offsets."""
        if number in _WITH_OFFSETS:
            return f"{_WITH_OFFSETS[number]}'s metadata"
        if number not in self._by_code:
            self._by_code[number] = tag.nested is None and self._points(number, tag)
        return f"tag {number}" if self._by_code[number] else None

    def _points(self, number: int, tag: ifd.Tag) -> bool:
        if tag.datatype in (ifd.IFD, ifd.IFD8):
            return True
        if number < _PRIVATE or number in _NUMBERS or tag.datatype not in (ifd.LONG, ifd.LONG8):
            return False
        # A number is taken for an offset if it leads to bytes that nothing else accounts for.
        return self._survey.any_unclaimed(tag.values)


def steps(page: Any) -> dict[str, float]:
    """The size of a page's pixels in micrometres, if an instrument's tag on it gives that."""
    found: dict[str, float] = {}
    if isinstance(stated := page.tags.valueof(_OLYMPUS), dict):
        found = {axis: MICROMETRES["m"] * positive(stated.get(f"pixelsize{axis.lower()}")) for axis in "XY"}
    elif isinstance(stated := page.tags.valueof(_ZEISS_LSM), dict):
        found = {axis: MICROMETRES["m"] * positive(stated.get(f"VoxelSize{axis}")) for axis in "XYZ"}
    elif isinstance(stated := page.tags.valueof(_METAMORPH), dict) and stated.get("SpatialCalibration", True):
        unit = MICROMETRES.get(stated.get("CalibrationUnits", "um"), 0)
        found = {axis: unit * positive(stated.get(f"{axis}Calibration")) for axis in "XY"}
    return {axis: step for axis, step in found.items() if step}
