"""TIFF's tags, by what happens to them when the pixels change."""

import tifffile


def code(name: str) -> int:
    """A tag's number."""
    return int(tifffile.TIFF.TAGS[name])


def codes(names: str) -> frozenset[int]:
    """Several tags' numbers."""
    return frozenset(map(code, names.split()))


SUBFILE_TYPE, PHOTOMETRIC, COLOUR_TABLE, SUBIFDS = map(
    code, ("NewSubfileType", "PhotometricInterpretation", "ColorMap", "SubIFDs")
)
SEGMENTS = {code("TileOffsets"): code("TileByteCounts"), code("StripOffsets"): code("StripByteCounts")}
"""The tags that say where pixels lie, and those that say how many bytes each piece has."""

ENCODING = codes(
    "ImageWidth ImageLength ImageDepth BitsPerSample Compression PhotometricInterpretation FillOrder "
    "SamplesPerPixel PlanarConfiguration Predictor TileWidth TileLength TileDepth ExtraSamples SampleFormat"
)
"""Pages that agree in these hold the same kind of pixels in the same way."""

STORAGE = ENCODING | codes(
    "StripOffsets RowsPerStrip StripByteCounts TileOffsets TileByteCounts T4Options T6Options JPEGTables "
    "JPEGProc JPEGInterchangeFormat JPEGInterchangeFormatLength JPEGQTables JPEGDCTables JPEGACTables "
    "FreeOffsets FreeByteCounts YCbCrSubSampling LercParameters"
)
"""The tags that say how pixels are stored, and so belong to whichever file the pixels come from."""

TIED_TO_DEPTH = codes("MinSampleValue MaxSampleValue SMinSampleValue SMaxSampleValue ColorMap TransferFunction")
YCBCR = codes("YCbCrCoefficients YCbCrPositioning ReferenceBlackWhite")
PROFILE, XMP = code("InterColorProfile"), code("XMP")
GDAL_METADATA, NO_DATA = code("GDAL_METADATA"), code("GDAL_NODATA")

OF_THE_OLD_PIXELS = {37724: "Photoshop's layers, which are still noisy", 52545: "content credentials (C2PA)"}
"""Tags that would show, or vouch for, the picture as it was."""
