"""A TIFF's samples keep their meaning: no-data values, alpha, masks and mosaics."""

import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from filemakers import noisy
from tiffpages import BOTH_WAYS, assert_flipped

from denoise.io import open_image


@BOTH_WAYS
@pytest.mark.parametrize(("stored", "value"), [("u1", 0), ("u1", 255), ("i2", -9999), ("f4", -9999)])
def test_no_data_neither_spreads_nor_vanishes(tmp_path, rewrite, stored, value, dtype):
    array = np.full((8, 8), 50, stored)
    array[0, :3] = value
    statistics = '<GDALMetadata><Item name="STATISTICS_MEAN">1</Item><Item name="SITE">x</Item></GDALMetadata>'
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(array, extratags=[(42113, "s", 0, str(value)), (42112, "s", 0, statistics)], metadata=None)
        writer.write(array[::2, ::2], subfiletype=1, metadata=None)
    with open_image(tmp_path / "a.tif") as image:
        assert np.array_equal(image.series[0].excluded(()), array == value)
    swap = {"change": lambda plane: np.where(plane == value, 50, value), "dtype": dtype}
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif", **swap)[0]) as after:
        full, half = (page.asarray() for page in after.pages)
        assert np.array_equal(full == float(after.pages[0].tags[42113].value), array == value)
        assert np.abs(full.astype(float) - value).max() <= 1
        assert (half == full[-1, -1]).all()
        assert after.pages[0].tags[42112].value == '<GDALMetadata><Item name="SITE">x</Item></GDALMetadata>'


def test_photoshop_s_layers_are_dropped(tmp_path, pixels, rewrite):
    layers = b"Adobe Photoshop Document Data Block\0noisy"
    tifffile.imwrite(tmp_path / "a.tif", pixels((8, 9, 3)), extratags=[(37724, 7, len(layers), layers)])
    output, notes = rewrite(tmp_path / "a.tif")
    assert (layers in output.read_bytes(), "layers" in notes[0]) == (False, True)


@BOTH_WAYS
def test_premultiplied_colours_are_denoised_as_plain_ones(tmp_path, rewrite, dtype):
    array = np.array([[[20, 40, 60, 102], [50, 100, 150, 255], [0, 0, 0, 0]]], "u1")
    tifffile.imwrite(tmp_path / "a.tif", array, photometric="rgb", extrasamples=["assocalpha"])
    straight = imagecodecs.png_decode(rewrite(tmp_path / "a.tif", "b.png")[0].read_bytes())
    assert straight[0, :2].tolist() == [[50, 100, 150, 102], [50, 100, 150, 255]]
    assert np.allclose(tifffile.imread(rewrite(tmp_path / "a.tif", dtype=dtype)[0]), array)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("extras", [None, ["unspecified"], ["unspecified", "unassalpha"]])
def test_rgb_stays_rgb_whatever_follows_it(tmp_path, pixels, rewrite, layouts, extras, compression):
    path, array = tmp_path / "a.tif", pixels((8, 9, 3 + len(extras or "a")))
    tifffile.imwrite(path, array, photometric="rgb", extrasamples=extras, compression=compression)
    if extras is None:  # as OpenCV writes alpha
        path.write_bytes(path.read_bytes().replace(struct.pack("<HHI", 338, 3, 1), struct.pack("<HHI", 65000, 3, 1)))
    assert layouts(path) == [("YXS", ())]
    assert np.array_equal(tifffile.imread(rewrite(path)[0]), np.dstack([array[::-1, :, :3], array[..., 3:]]))


def test_64_bit_integers_lose_only_their_predictor(tmp_path, rewrite):
    tifffile.imwrite(tmp_path / "a.tif", noisy((8, 9), dtype="i8"), compression="zlib", predictor=2)
    assert_flipped(rewrite(tmp_path / "a.tif")[0], [noisy((8, 9))])


def test_a_mask_is_copied(tmp_path, pixels, rewrite):
    mask = pixels((8, 9)) > 99
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(pixels((8, 9)), compression="zlib", metadata=None)
        writer.write(mask, subfiletype=4, photometric="mask", compression="zlib", metadata=None)
    assert_flipped(rewrite(tmp_path / "a.tif")[0], [pixels((8, 9)), mask[::-1]])


@pytest.mark.parametrize("declared", [True, False])
def test_a_bayer_mosaic_is_four_channels_and_keeps_its_pattern(tmp_path, rewrite, layouts, declared):
    pattern = np.tile([[500, 1000], [1000, 350]], (33, 34))[:65, :67]
    tags = {"photometric": "cfa", "extratags": [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]}
    tifffile.imwrite(tmp_path / "a.tif", pattern.astype("u2") + noisy((65, 67), 200), **(tags if declared else {}))
    assert layouts(tmp_path / "a.tif") == [("CYX", (4,))]
    assert declared or layouts(tmp_path / "a.tif", "YX") == [("YX", ())]
    for dtype in (None, "float32"):
        output, _ = rewrite(tmp_path / "a.tif", change=lambda plane: np.full(plane.shape, plane.mean()), dtype=dtype)
        with tifffile.TiffFile(output) as after:
            assert np.abs(after.asarray() - pattern - 200).max() < 8
            assert (after.pages[0].photometric.name == "CFA") == declared


@pytest.mark.parametrize("level", [0, 1000])
@pytest.mark.parametrize("pattern", [[[0, 0], [0, 0]], [[0, 0], [200, 200]], [[0, 10], [10, 0]]])
def test_noise_stripes_and_faint_patterns_are_no_mosaic(tmp_path, layouts, pattern, level):
    noise = np.random.default_rng(0).normal(level, 50, (128, 128))
    tifffile.imwrite(tmp_path / "a.tif", (noise + np.tile(pattern, (64, 64))).astype("f4"))
    assert layouts(tmp_path / "a.tif") == [("YX", ())]
