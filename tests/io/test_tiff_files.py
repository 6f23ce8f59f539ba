import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image

from denoise.errors import DenoiseError
from denoise.io import write_float_tiff
from denoise.series import array_series

STORAGES = [
    {},
    {"byteorder": ">", "bigtiff": True},
    {"compression": "lzw", "predictor": True, "byteorder": ">"},
    {"compression": "zstd", "tile": (16, 16)},
]
TABLE = np.arange(256, dtype="u2") * np.array([[0], [256], [0]], "u2")


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("dtype", ["uint16", "int8", "int32", "float32"])
@pytest.mark.parametrize(("shape", "planar"), [((2, 20, 24, 3), "contig"), ((3, 20, 24), "separate")])
def test_type_storage_and_tags_are_kept(tmp_path, pixels, rewrite, storage, dtype, shape, planar):
    path, array = tmp_path / "a,1.tif", pixels(shape, dtype)
    tags = {"resolution": (300, 150), "extratags": [(65000, "s", 0, "private", True)]}
    tifffile.imwrite(path, array, photometric="rgb", planarconfig=planar, **tags, **storage)
    output, notes = rewrite(path)
    with tifffile.TiffFile(path) as before, tifffile.TiffFile(output) as after:
        assert np.array_equal(after.asarray(), np.flip(array, 1))
        assert (after.byteorder, after.is_bigtiff, notes) == (before.byteorder, before.is_bigtiff, [])
        for name in (
            "dtype",
            "compression",
            "predictor",
            "tile",
            "planarconfig",
            "resolution",
            "description",
        ):
            assert getattr(after.pages[0], name) == getattr(before.pages[0], name)
        assert after.pages[0].tags[65000].value == "private"


def test_three_slices_are_not_colour_unless_told(tmp_path, pixels, rewrite, layouts):
    path, array = tmp_path / "a.tif", pixels((3, 8, 9))
    tifffile.imwrite(path, array, imagej=True, metadata={"axes": "ZYX"})
    assert layouts(path) == layouts(path, "TZCYX") == [("ZYX", (3,))]
    assert layouts(path, "SYX") == [("YXS", ())]
    output, _ = rewrite(path, change=lambda plane: plane[..., ::-1], axes="SYX")
    assert np.array_equal(tifffile.imread(output), array[::-1])


@pytest.mark.parametrize("storage", [{}, {"truncate": True}, {"compression": "zlib"}])
@pytest.mark.parametrize("dtype", [None, "uint16", "float32"])
def test_imagej_keeps_axes_and_pixel_size(tmp_path, pixels, rewrite, storage, dtype):
    path, array = tmp_path / "a.tif", pixels((2, 3, 2, 8, 9))
    metadata = {
        "axes": "TZCYX",
        "spacing": 0.5,
        "unit": "um",
        "Info": "notes",
        "Ranges": (0.0, 9.0, 0.0, 9.0),
    }
    tifffile.imwrite(path, array, imagej=True, resolution=(4, 4), metadata=metadata, **storage)
    output, notes = rewrite(path, dtype=dtype)
    with tifffile.TiffFile(output) as after:
        assert np.array_equal(after.asarray(), np.flip(array, 3))
        assert (after.series[0].axes, after.series[0].dtype) == ("TZCYX", dtype or "uint8")
        assert (after.imagej_metadata["spacing"], after.imagej_metadata["Info"]) == (0.5, "notes")
        assert after.pages[0].resolution == (4, 4)
        assert ("Ranges" not in after.imagej_metadata) == bool(notes) == (dtype == "uint16")
        # ImageJ reads an uncompressed stack as one run from the first page's offset.
        assert "compression" in storage or after.series[0].dataoffset


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_ome_keeps_every_series_and_rebuilds_pyramids(tmp_path, pixels, rewrite, layouts, compression, dtype):
    path, first, second = tmp_path / "a.ome.tif", pixels((2, 16, 16), "uint16"), pixels((5, 6, 7))
    with tifffile.TiffWriter(path) as writer:
        writer.write(first, subifds=1, compression=compression, metadata={"axes": "CYX", "PhysicalSizeX": 0.25})
        writer.write(first[:, ::2, ::2], subfiletype=1, compression=compression)
        writer.write(second, compression=compression, metadata={"axes": "ZYX"})
    output, _ = rewrite(path, dtype=dtype)
    assert layouts(output) == [("CYX", (2,)), ("ZYX", (5,))]
    with tifffile.TiffFile(output) as after:
        assert 'PhysicalSizeX="0.25"' in after.ome_metadata
        assert after.ome_metadata.count('Type="float"') == (2 if dtype else 0)
        assert np.array_equal(after.series[0].asarray(), first[:, ::-1])
        assert np.array_equal(after.series[1].asarray(), second[:, ::-1])
        means = first[:, ::-1].reshape(2, 8, 2, 8, 2).mean((2, 4))
        assert np.abs(after.series[0].levels[1].asarray() - means).max() <= 0.5
    with pytest.raises(DenoiseError, match="2 series"):
        rewrite(path, "b.npy")


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_imagej_intensities_stay_under_their_colour_table(tmp_path, pixels, rewrite, compression):
    array = pixels((8, 9))
    tifffile.imwrite(tmp_path / "a.tif", array, imagej=True, colormap=TABLE, compression=compression)
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif")[0]) as after:
        assert np.array_equal(after.asarray(), array[::-1])
        assert np.array_equal(after.pages[0].colormap, TABLE)
        assert after.pages[0].photometric == tifffile.PHOTOMETRIC.PALETTE


@pytest.mark.parametrize("name", ["b.tif", "b.png"])
def test_min_is_white_does_not_become_a_negative(tmp_path, pixels, rewrite, name):
    array = pixels((8, 9))
    tifffile.imwrite(tmp_path / "a.tif", array, photometric="miniswhite", compression="zlib")
    with Image.open(rewrite(tmp_path / "a.tif", name)[0]) as after:
        assert np.array_equal(after, 255 - array[::-1])


def test_twelve_bits_keep_their_values(tmp_path, rewrite):
    # Two 12-bit samples, 0 and 4095, are three bytes.
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0x00, 0x0F, 0xFF]], "u1"), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(2)
        tiff.pages[0].tags["BitsPerSample"].overwrite(12)
    output, notes = rewrite(tmp_path / "a.tif")
    assert tifffile.imread(output).tolist() == [[0, 4095]]
    assert "12-bit" in notes[0]


def test_jpeg_compression_is_not_repeated(tmp_path, pixels, rewrite):
    tifffile.imwrite(tmp_path / "a.tif", pixels((32, 32, 3)), compression="jpeg")
    output, notes = rewrite(tmp_path / "a.tif")
    with Image.open(output) as after:
        assert np.array_equal(after, tifffile.imread(tmp_path / "a.tif")[::-1])
    assert "JPEG" in notes[0]


def test_samples_that_are_not_rgb_are_channels_without_alpha(tmp_path, pixels, rewrite, layouts):
    path, array = tmp_path / "a.tif", pixels((8, 9, 4))
    extras = ["unspecified", "unspecified", "unassalpha"]
    tifffile.imwrite(path, array, photometric="minisblack", planarconfig="contig", extrasamples=extras)
    assert layouts(path) == [("CYX", (3,))]
    assert np.array_equal(tifffile.imread(rewrite(path)[0]), np.dstack([array[::-1, :, :3], array[..., 3]]))


@pytest.mark.parametrize(
    "options",
    [{}, {"metadata": None}, {"truncate": True}, {"imagej": True}, {"ome": True}, {"compression": "zlib"}],
)
@pytest.mark.parametrize("kept", [0.001, 0.3, 0.6, 0.97])
def test_a_cut_off_stack_is_refused(tmp_path, pixels, layouts, options, kept):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pixels((6, 32, 32)), **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DenoiseError, match=r"a\.tif.*cut off"):
        layouts(path)


def test_a_thumbnail_is_not_a_series(tmp_path, pixels, rewrite, layouts):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(pixels((60, 70)), metadata=None)
        writer.write(pixels((5, 6)), subfiletype=1, metadata=None)
    assert layouts(tmp_path / "a.tif") == [("YX", ())]
    assert rewrite(tmp_path / "a.tif", "b.png")[1] == ["not kept in PNG: lower resolutions"]
    assert tifffile.imread(rewrite(tmp_path / "a.tif")[0], key=1).shape == (5, 6)


def test_raw_data_named_tif_is_refused(tmp_path, layouts):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 4), "u1"), extratags=[(50706, "B", 4, (1, 4, 0, 0), True)])
    with pytest.raises(DenoiseError, match="raw"):
        layouts(tmp_path / "a.tif")


@pytest.mark.parametrize(("compression", "name"), [(None, "b.tif"), ("zstd", "b.tif"), (None, "b.npy")])
def test_a_stack_is_never_held_whole(tmp_path, rewrite, compression, name):
    array = np.ones((80, 256, 512), "uint16")
    tifffile.imwrite(tmp_path / "a.tif", array, compression=compression)
    rewrite(tmp_path / "a.tif", name)  # so that imports are not counted
    tracemalloc.start()
    rewrite(tmp_path / "a.tif", name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 4


@pytest.mark.parametrize(("shape", "axes"), [((5, 6), "YX"), ((5, 6, 3), "YXS"), ((2, 3, 5, 6), "TCYX")])
def test_a_series_is_written_as_floats(tmp_path, pixels, shape, axes):
    write_float_tiff(tmp_path / "a.tif", array_series(pixels(shape, "int16"), axes))
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert (tiff.series[0].axes, tiff.series[0].dtype) == (axes, "float32")
        assert np.array_equal(tiff.asarray(), pixels(shape, "int16"))
