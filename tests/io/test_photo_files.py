import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import png
import pytest
import tifffile
from filemakers import camera_exif, chunks, write_chunks
from PIL import Image, ImageCms

from denoise.errors import DenoiseError
from denoise.io import open_image

XMP = b"<x:xmpmeta xmlns:x='adobe:ns:meta/'/>"
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_png_keeps_depth_and_alpha(tmp_path, pixels, rewrite, samples, dtype):
    array = pixels((5, 7, samples), dtype)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(array.squeeze()))
    output, notes = rewrite(tmp_path / "a.png")
    expected = array[::-1].copy()
    if samples in (2, 4):
        expected[..., -1] = array[..., -1]
    result = imagecodecs.png_decode(output.read_bytes())
    assert (result.dtype, notes) == (dtype, [])
    assert np.array_equal(result, expected.squeeze())


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "P", {"transparency": 0}),
        ("a.png", "1", {}),
        ("a.png", "L", {"transparency": 7}),
        ("a.bmp", "P", {}),
        ("a.bmp", "1", {}),
        ("a.bmp", "L", {}),
        ("a.tif", "P", {}),
        ("a.tif", "1", {"compression": "group4"}),
    ],
)
def test_palettes_and_bilevel_look_the_same(tmp_path, pixels, rewrite, name, mode, options):
    Image.fromarray(pixels((20, 30, 3))).convert(mode).save(tmp_path / name, **options)
    output, _ = rewrite(tmp_path / name, change=np.copy)
    with Image.open(tmp_path / name) as before, Image.open(output) as after:
        assert after.mode not in ("P", "1")
        assert np.array_equal(before.convert("RGBA"), after.convert("RGBA"))


def test_png_chunks_are_copied(tmp_path, pixels, rewrite):
    header, *body = png.Reader(bytes=imagecodecs.png_encode(pixels((4, 4)))).chunks()
    extras = [
        (b"gAMA", struct.pack(">I", 45455)),
        (b"bKGD", b"\0\7"),
        (b"tEXt", b"Title\0x"),
        (b"prVt", b"1"),
    ]
    write_chunks(tmp_path / "a.png", [header, *extras, *body])
    assert chunks(rewrite(tmp_path / "a.png")[0])[1:5] == extras
    output, notes = rewrite(tmp_path / "a.png", dtype="uint16")
    assert b"bKGD" not in dict(chunks(output))
    assert notes == ["not kept in PNG: background colour"]


def test_the_fast_png_settings_cost_no_space_on_a_noisy_ramp(tmp_path, pixels, rewrite):
    Image.fromarray(pixels((200, 200)) // 16 + np.arange(200, dtype="u1")).save(tmp_path / "a.png")
    assert rewrite(tmp_path / "a.png")[0].stat().st_size < 1.05 * (tmp_path / "a.png").stat().st_size


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.webp"])
def test_animations_are_refused(tmp_path, pixels, rewrite, name):
    first, second = map(Image.fromarray, pixels((2, 8, 8, 3)))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(DenoiseError, match="animation"):
        rewrite(tmp_path / name, "b.png")


def test_jpeg_keeps_metadata_and_quality_and_is_not_rotated(tmp_path, pixels, rewrite):
    kept = {"exif": camera_exif(), "icc_profile": ICC, "xmp": XMP, "dpi": (300, 300), "comment": b"hello"}
    Image.fromarray(pixels((16, 24, 3))).save(tmp_path / "a.jpg", extra=b"\xff\xed\0\6IPTC", **kept)
    output, notes = rewrite(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as before, Image.open(output) as after:
        assert {key: after.info[key] for key in kept} == kept
        assert ("APP13", b"IPTC") in after.applist
        assert np.abs(np.asarray(after, float) - np.flipud(before)).mean() < 3
    assert notes == []


@pytest.mark.parametrize("through", ["b.png", "b.tif", "b.webp"])
def test_metadata_survives_conversion_there_and_back(tmp_path, pixels, rewrite, through):
    Image.fromarray(pixels((16, 24, 3))).save(tmp_path / "a.jpg", exif=camera_exif(), icc_profile=ICC, xmp=XMP)
    output, _ = rewrite(rewrite(tmp_path / "a.jpg", through)[0], "c.jpg")
    with Image.open(output) as after:
        exif = after.getexif()
        assert (exif[274], exif[271], exif.get_ifd(34665)[34855]) == (6, "Maker", 3200)
        assert (after.info["icc_profile"], after.info["xmp"], after.size) == (ICC, XMP, (24, 16))
    assert "EXIF, ICC profile, XMP" in rewrite(output, "d.bmp")[1][0]


@pytest.mark.parametrize("kept", [8, 16, -20])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_exif_does_not_stop_a_conversion(tmp_path, rewrite, kept):
    Image.new("L", (8, 8), 50).save(tmp_path / "a.jpg", exif=camera_exif()[:kept])
    output, notes = rewrite(tmp_path / "a.jpg", "b.tif")
    assert (tifffile.imread(output) == 50).all()
    assert "EXIF" in notes[0]


def test_a_phone_jpeg_gives_its_first_frame_and_says_so(tmp_path, rewrite):
    gain_map = Image.new("L", (8, 8))
    Image.new("RGB", (32, 16), "red").save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[gain_map])
    output, notes = rewrite(tmp_path / "a.jpg")
    with Image.open(output) as after:
        assert (after.format, after.size) == ("JPEG", (32, 16))
    assert "gain map" in notes[0]


@pytest.mark.parametrize("name", ["b.jpg", "b.tif"])
def test_cmyk_is_four_channels(tmp_path, rewrite, layouts, name):
    Image.new("CMYK", (8, 8), (10, 80, 160, 240)).save(tmp_path / "a.jpg", quality=100)
    output, _ = rewrite(tmp_path / "a.jpg", name, change=lambda plane: plane // 2)
    assert layouts(output) == [("CYX", (4,))]
    with Image.open(output) as after:
        assert (after.mode, after.getpixel((0, 0))) == ("CMYK", (5, 40, 80, 120))


@pytest.mark.parametrize("name", ["b.webp", "b.bmp", "b.tif"])
def test_colour_under_transparent_pixels_is_kept_exactly(tmp_path, pixels, rewrite, name):
    array = pixels((9, 9, 4))
    array[:4, :, 3] = 0
    Image.fromarray(array).save(tmp_path / "a.webp", lossless=True, exact=True)
    output, _ = rewrite(rewrite(tmp_path / "a.webp", name)[0])
    with Image.open(output) as after:
        assert np.array_equal(after, array)


def test_alpha_follows_a_change_of_depth(tmp_path, pixels, rewrite):
    array = pixels((4, 4, 4))
    Image.fromarray(array).save(tmp_path / "a.png")
    output, _ = rewrite(tmp_path / "a.png", "b.tif", dtype="uint16")
    assert np.array_equal(tifffile.imread(output)[..., 3], array[..., 3].astype(int) * 257)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.bmp"])
def test_a_cut_off_file_is_refused_by_name(tmp_path, pixels, rewrite, name):
    path = tmp_path / name
    Image.fromarray(pixels((64, 64, 3))).save(path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(DenoiseError, match=f"{name}: damaged"):
        rewrite(path)
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.filterwarnings("error")
def test_the_size_limit_is_checked_from_the_header(tmp_path):
    for name, side in (("phone.png", 15_000), ("huge.png", 60_000)):
        header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
        write_chunks(tmp_path / name, [(b"IHDR", header), (b"IDAT", b"never decoded"), (b"IEND", b"")])
    with open_image(tmp_path / "phone.png") as image:
        assert image.series[0].width == 15_000
    with pytest.raises(DenoiseError, match=r"huge\.png.*limit"), open_image(tmp_path / "huge.png"):
        pass


@pytest.mark.parametrize(("name", "advice"), [("a.DCM", "Fiji"), ("a.pdf", "pdfimages"), ("a.lsm", "OME-TIFF")])
def test_other_formats_get_advice(tmp_path, rewrite, name, advice):
    tifffile.imwrite(tmp_path / name, np.zeros((4, 4), "u1"))
    with pytest.raises(DenoiseError, match=f"{name}.*{advice}"):
        rewrite(tmp_path / name)


@pytest.mark.parametrize(
    ("shape", "dtype", "axes", "name"),
    [
        ((4, 4), "uint16", None, "b.jpg"),
        ((4, 4), "float32", None, "b.png"),
        ((4, 4, 4), "uint8", None, "b.jpg"),
        ((3, 4, 4), "uint8", "ZYX", "b.png"),
        ((1, 17_000), "uint8", None, "b.webp"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_filtering(tmp_path, rewrite, shape, dtype, axes, name):
    np.save(tmp_path / "a.npy", np.zeros(shape, dtype))
    with pytest.raises(DenoiseError, match="cannot hold"):
        rewrite(tmp_path / "a.npy", name, change=None, axes=axes)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("axes", ["YX", "TCYX", "YXZ", "ZYXC", "ZSYX", "TXY"])
@pytest.mark.parametrize("last", [1, 5])
def test_npy_goes_to_npy_and_tiff(tmp_path, pixels, rewrite, axes, order, last):
    array = pixels((2, 3, 6, last)[-len(axes) :], "int16").astype(">i2", order=order)
    np.save(tmp_path / "a.npy", array)
    expected = np.flip(array, axes.index("Y"))
    assert np.array_equal(np.load(rewrite(tmp_path / "a.npy", axes=axes)[0]), expected)
    output, _ = rewrite(tmp_path / "a.npy", "b.tif", axes=axes)
    assert np.array_equal(tifffile.imread(output), expected)
    assert np.array_equal(np.load(rewrite(output, "c.npy")[0]), array)


def test_importing_loads_no_codec():
    codecs = {"PIL", "tifffile", "imagecodecs", "zarr"}
    code = f"import sys, denoise.io.batch; print({codecs} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
