"""The formats of the `formats` extra."""

import json
import shutil
import struct
import sys

import imagecodecs
import mrcfile
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from filemakers import camera_exif, chunks, noisy, write_dng, write_lif, write_nd2, write_png
from PIL import Image, ImageCms
from pylibCZIrw import czi
from scenery import run

import denoise
from denoise.errors import DenoiseError
from denoise.io import checks, open_image


def write_czi(path, scenes):
    """Scenes of (Z, C, Y, X, samples), each as two tiles side by side."""
    with czi.create_czi(str(path)) as file:
        for scene, array in enumerate(scenes):
            for z, c in np.ndindex(array.shape[:2]):
                for left in (0, 4):
                    tile = np.ascontiguousarray(array[z, c, :, left : left + 4] if left == 0 else array[z, c, :, left:])
                    file.write(tile, (100 * scene + left, 0), {"Z": z + 3, "C": c}, scene=scene)
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=0.25e-6, scale_y=0.25e-6, scale_z=2e-6)


def described(path):
    """Each series of an OME-TIFF: its axes, its pixels, and the XML's voxel width and channel names."""
    with tifffile.TiffFile(path) as tiff:
        images = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        found = []
        for series, image in zip(tiff.series, np.atleast_1d(images), strict=True):
            names = [channel.get("Name") for channel in np.atleast_1d(image["Pixels"]["Channel"])]
            found.append((series.axes, series.asarray().tolist(), round(image["Pixels"]["PhysicalSizeX"], 6), names))
        return found


@pytest.mark.parametrize("dtype", [None, "float32", "uint8"])
@pytest.mark.parametrize("stored", ["u1", "i1", "i2", "u2", "u4", "f4"])
def test_fits_keeps_its_header_and_its_other_units(tmp_path, rewrite, stored, dtype):
    array, mask = noisy((2, 8, 9), 60, 9, stored), np.eye(8, dtype="u1")
    image = fits.PrimaryHDU(array, fits.Header({"OBJECT": "M13", "DATAMAX": 0}))
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])])
    fits.HDUList([image, fits.ImageHDU(mask, name="DQ"), table]).writeto(tmp_path / "a.fits", checksum=True)
    output, _ = rewrite(tmp_path / "a.fits", dtype=dtype, provenance="denoise 1")
    with fits.open(output, do_not_scale_image_data=True) as after:
        assert [(unit.verify_checksum(), unit.verify_datasum()) for unit in after] == [(1, 1)] * 3
    with fits.open(output) as after:
        header = after[0].header
        assert (header["OBJECT"], header["DATAMAX"], header["HISTORY"][0]) == ("M13", after[0].data.max(), "denoise 1")
        assert after[0].data.dtype.name == np.dtype(dtype or stored).name
        assert np.array_equal(after[0].data, array[:, ::-1].astype(dtype or stored))
        assert (np.array_equal(after["DQ"].data, mask), after[2].data["flux"].tolist()) == (True, [1, 2])


@pytest.mark.parametrize("dtype", [None, "float32"])
@pytest.mark.parametrize("scaling", [{}, {"BSCALE": 0.5, "BZERO": 100}])
def test_fits_values_are_physical_and_blanks_stay_blank(tmp_path, rewrite, scaling, dtype):
    array = noisy((8, 9), dtype="i2")
    array[0, 0] = -1
    image = fits.PrimaryHDU(array)
    image.header.update(scaling | {"BLANK": -1})
    image.writeto(tmp_path / "a.fits")
    before = fits.getdata(tmp_path / "a.fits")
    output, _ = rewrite(tmp_path / "a.fits", change=lambda plane: plane + 2, dtype=dtype)
    assert np.array_equal(fits.getdata(output), before + 2, equal_nan=True)
    assert (np.isnan(before).sum(), fits.getheader(output)["BITPIX"]) == (1, -32 if dtype else 16)


def test_a_compressed_fits_image_is_read(tmp_path, rewrite):
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(noisy((8, 9)), name="SCI")]).writeto(tmp_path / "a.fits")
    output, notes = rewrite(tmp_path / "a.fits")
    assert np.array_equal(fits.getdata(output, "SCI"), noisy((8, 9))[::-1])
    assert "uncompressed" in notes[0]


def test_a_fits_mosaic_is_four_channels(tmp_path, rewrite):
    array = noisy((8, 10))
    fits.writeto(tmp_path / "a.fits", array, fits.Header({"BAYERPAT": "GRBG"}))
    after, header = fits.getdata(rewrite(tmp_path / "a.fits")[0], header=True)
    assert np.array_equal(after.reshape(4, 2, 10), array.reshape(4, 2, 10)[::-1])
    assert header["BAYERPAT"] == "GRBG"


@pytest.mark.parametrize("dtype", [None, "float32"])
@pytest.mark.parametrize("stored", ["i1", ">i2", "u2", "f2", "f4"])
def test_mrc_keeps_its_headers_and_gets_true_statistics(tmp_path, rewrite, stored, dtype):
    array = noisy((3, 8, 9), 60, 9, stored)
    with mrcfile.new(tmp_path / "a.mrc", array) as file:
        file.set_extended_header(np.frombuffer(b"tilt angles.", "V1"))
        file.voxel_size, file.header.exttyp = 2.5, b"MRCO"
    output, _ = rewrite(tmp_path / "a.mrc", change=lambda plane: plane[::-1] + 1, dtype=dtype, provenance="denoise 1")
    assert mrcfile.validate(output)
    with mrcfile.open(output) as after:
        assert (after.voxel_size.x, after.extended_header.tobytes()) == (2.5, b"tilt angles.")
        assert after.get_labels()[-1] == "denoise 1"
        assert np.array_equal(after.data, array[:, ::-1] + 1)
    assert described(rewrite(tmp_path / "a.mrc", "b.tif", dtype="float32")[0])[0][2] == 0.00025


def test_imod_s_bytes_are_unsigned(tmp_path):
    with mrcfile.new(tmp_path / "a.mrc", np.full((4, 4), -56, "i1")):
        pass
    data = (tmp_path / "a.mrc").read_bytes()
    (tmp_path / "a.mrc").write_bytes(data[:152] + b"IMOD" + data[156:])
    with open_image(tmp_path / "a.mrc") as image:
        assert (image.series[0].read(()) == 200).all()


@pytest.mark.parametrize("planned", [3, 50])
def test_nd2_becomes_ome_tiff(tmp_path, rewrite, planned):
    array = noisy((3, 8, 9, 2))
    write_nd2(tmp_path / "a.nd2", array, ["DAPI", "µ & co"], planned)
    output, _ = rewrite(tmp_path / "a.nd2", "a.ome.tif")
    assert described(output) == [("ZCYX", np.moveaxis(array[:, ::-1], 3, 1).tolist(), 0.25, ["DAPI", "µ & co"])]
    assert all(part in tifffile.tiffcomment(output) for part in ('PhysicalSizeZ="2.0"', 'SignificantBits="12"'))


def test_nd2_and_czi_colour_is_stored_blue_first(tmp_path, rewrite):
    array = noisy((2, 8, 9, 3))
    write_nd2(tmp_path / "a.nd2", array, ["Colour"])
    write_czi(tmp_path / "a.czi", [array[:, None]])
    for name in ("a.nd2", "a.czi"):
        assert described(rewrite(tmp_path / name, "a.ome.tif")[0])[0][:2] == ("ZYXS", array[:, ::-1, :, ::-1].tolist())


def test_czi_gives_a_series_for_each_scene(tmp_path, rewrite):
    scenes = noisy((3, 2, 8, 9, 1)), noisy((3, 2, 6, 7, 1), seed=1)
    write_czi(tmp_path / "a.czi", scenes)
    expected = [("ZCYX", array[:, :, ::-1, :, 0].tolist(), 0.25, ["DAPI", "GFP"]) for array in scenes]
    assert described(rewrite(tmp_path / "a.czi", "a.ome.tif")[0]) == expected


def test_lif_gives_a_series_for_each_image_and_tile(tmp_path, rewrite):
    stack, tiles = noisy((3, 2, 8, 9)), noisy((2, 6, 7))
    write_lif(tmp_path / "a.lif", [("stack", stack, "ZC"), ("scan", tiles, "M")])
    expected = [("ZCYX", stack[:, :, ::-1].tolist(), 0.25, ["Green", "Red"])]
    expected += [("YX", tile[::-1].tolist(), 0.25, ["Green"]) for tile in tiles]
    assert described(rewrite(tmp_path / "a.lif", "a.ome.tif")[0]) == expected


X_TRANS = [
    [1, 1, 0, 1, 1, 2],
    [1, 1, 2, 1, 1, 0],
    [2, 0, 1, 0, 2, 1],
    [1, 1, 2, 1, 1, 0],
    [1, 1, 0, 1, 1, 2],
    [0, 2, 1, 2, 0, 1],
]


def grey_card(pattern=((0, 1), (1, 2)), shape=(516, 522)):
    """An 18% card in `write_dng`'s light, with shot noise at 4 counts an electron."""
    colours = np.resize(np.tile(pattern, (1, shape[1] // len(pattern))), shape)
    signal = 0.18 * (4095 - 256) * np.array([0.5, 1, 0.8])[colours]
    return (256 + 4 * np.random.default_rng(0).poisson(signal / 4)).astype("u2")


@pytest.mark.parametrize(("pattern", "layout"), [(((0, 1), (1, 2)), "CYX"), (X_TRANS, "YXS")])
def test_raw_is_denoised_while_linear_and_then_developed(tmp_path, rewrite, layouts, pattern, layout):
    write_dng(tmp_path / "a.dng", grey_card(pattern), pattern, orientation=6)
    assert layouts(tmp_path / "a.dng")[0][0] == layout
    flatten = {"change": lambda plane: np.broadcast_to(plane.mean((0, 1)), plane.shape)}
    with tifffile.TiffFile(rewrite(tmp_path / "a.dng", "a.tif", **flatten)[0]) as after:
        page = after.pages[0]
        assert (page.shape, page.dtype, page.tags["Orientation"].value) == ((522, 516, 3), "uint16", 1)
        assert np.abs(page.asarray() / 65535 - 0.461).max() < 0.01  # 18% in sRGB, and neutral
        assert (page.tags["Model"].value, page.tags["ExifTag"].value["ISOSpeedRatings"]) == ("Camera", 6400)
        assert page.iccprofile[12:20] == b"mntrRGB "
    with Image.open(rewrite(tmp_path / "a.dng", "a.jpg", **flatten)[0]) as jpeg:
        assert np.abs(np.asarray(jpeg, int) - 118).max() <= 3
    with pytest.raises(DenoiseError, match="8 bits are too few"):
        rewrite(tmp_path / "a.dng", "a.png", dtype="uint8")


@pytest.mark.parametrize("bits", [8, 10])
def test_heic_keeps_its_depth_and_metadata(tmp_path, rewrite, tool, bits):
    top, ramp = (255 if bits == 8 else 65535), np.linspace(0, 1, 64)[:, None, None] * np.ones((64, 96, 3))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    if bits == 8:
        Image.fromarray((top * ramp).astype("u1")).save(tmp_path / "a.jpg", exif=camera_exif(), icc_profile=profile)
    else:
        write_png(tmp_path / "a.png", (top * ramp).astype("u2"))
    tool("heif-enc", "-q", 95, "-b", 10, "-o", tmp_path / "a.heic", tmp_path / ("a.jpg" if bits == 8 else "a.png"))
    output, _ = rewrite(tmp_path / "a.heic", "b.png", change=np.copy)
    after = imagecodecs.png_decode(output.read_bytes())
    upright = ramp if after.shape == ramp.shape else np.rot90(ramp, -1)  # newer encoders act on the orientation
    assert (after.dtype, after.shape) == ("uint8" if bits == 8 else "uint16", upright.shape)
    assert np.abs(after / top - upright).max() < 0.03
    with Image.open(output) as image:
        assert bits > 8 or (image.getexif()[274], image.getexif()[271], image.info["icc_profile"]) == (
            1,
            "Maker",
            profile,
        )


@pytest.mark.parametrize("bits", [10, 12])
def test_avif_keeps_its_depth_and_colour_space(tmp_path, pixels, rewrite, bits):
    array = pixels((8, 9, 4), "uint16") >> (16 - bits)
    encoded = imagecodecs.avif_encode(array, level=100, bitspersample=bits, speed=10)
    place = encoded.index(b"colrnclx") + 8
    (tmp_path / "a.avif").write_bytes(encoded[:place] + struct.pack(">HH", 9, 16) + encoded[place + 4 :])
    output, _ = rewrite(tmp_path / "a.avif", "b.png", change=np.copy)
    assert np.abs(imagecodecs.png_decode(output.read_bytes()) - array * (65535 / (2**bits - 1))).max() <= 1
    assert dict(chunks(output))[b"cICP"] == bytes([9, 16, 0, 1])


def test_avif_keeps_its_exif_and_rotation(tmp_path, pixels, rewrite):
    Image.fromarray(pixels((8, 12, 3))).save(tmp_path / "a.avif", exif=camera_exif(), xmp=b"<x/>", speed=10)
    with Image.open(rewrite(tmp_path / "a.avif", "b.png")[0]) as after:
        assert (after.size, after.getexif()[274], after.info["xmp"]) == ((12, 8), 6, b"<x/>")


def test_avif_is_cropped_as_it_says(tmp_path, pixels, rewrite):
    Image.fromarray(pixels((40, 60, 3))).save(tmp_path / "a.avif", icc_profile=bytes(28), speed=10)
    encoded = bytearray((tmp_path / "a.avif").read_bytes())
    place, links = encoded.index(b"colrprof"), encoded.index(b"ipma") + 15
    encoded[place : place + 36] = b"clap" + struct.pack(">8i", 20, 1, 10, 1, -4, 1, 5, 1)  # in the profile's place
    encoded[links + 3] |= 128  # a crop must be marked as essential
    (tmp_path / "b.avif").write_bytes(encoded)
    whole, cropped = (
        np.asarray(Image.open(rewrite(tmp_path / f"{n}.avif", f"{n}.png", change=np.copy)[0])) for n in "ab"
    )
    np.testing.assert_array_equal(cropped, whole[20:30, 16:36])


@pytest.fixture(scope="module")
def samples(tmp_path_factory, tool):
    """A noisy file of each kind, and beside them a folder of clean partners."""
    root = tmp_path_factory.mktemp("samples")
    for name, sd in (("noisy", 50), ("clean", 0)):
        folder, array = root / name, noisy((64, 72), sd=sd) + np.arange(0, 720, 10, dtype="u2")
        folder.mkdir()
        fits.writeto(folder / "a.fits", array)
        mrcfile.write(folder / "b.mrc", array)
        write_nd2(folder / "c.nd2", array[None, ..., None], ["GFP"])
        write_czi(folder / "d.czi", [array[None, None, ..., None]])
        write_lif(folder / "e.lif", [("e", array, "")])
        write_dng(folder / "f.dng", noisy((128, 144), sd=sd))
        write_png(root / "g.png", np.dstack([(array // 8).astype("u1")] * 3))
        tool("heif-enc", "-q", 100, "-o", folder / "g.heic", root / "g.png")
        (folder / "h.avif").write_bytes(imagecodecs.avif_encode((array // 8).astype("u1"), level=100, speed=10))
    return root


NAMES = ["a.fits", "b.mrc", "c.nd2", "d.czi", "e.lif", "f.dng", "g.heic", "h.avif"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.85])
def test_a_cut_off_file_is_refused_by_name(tmp_path, samples, rewrite, name, kept):
    data = (samples / "noisy" / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(kept * len(data.rstrip(b"\0")))])
    with pytest.raises(DenoiseError, match=f"{name}: .*cut off"):
        rewrite(tmp_path / name, "out.tif")
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("name", NAMES)
def test_the_size_limit_applies_on_opening(samples, layouts, monkeypatch, name):
    monkeypatch.setattr(checks, "MAX_PIXELS", 1000)
    with pytest.raises(DenoiseError, match=f"{name}: .*over the limit"):
        layouts(samples / "noisy" / name)


def test_a_missing_extra_is_named(samples, layouts, monkeypatch):
    monkeypatch.setitem(sys.modules, "astropy", None)
    with pytest.raises(DenoiseError, match=r'a\.fits: FITS needs .* pip install "\.\[formats\]"'):
        layouts(samples / "noisy/a.fits")


def test_the_commands_take_every_kind(tmp_path, samples):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    run("apply", "noisy", "-m", "builtin", "-o", "out", cwd=tmp_path)
    written = "a.fits b.mrc c.ome.tif d.ome.tif e.ome.tif f.tif g.png h.png"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == written.split()
    assert (fits.getdata(tmp_path / "out/a.fits") - np.arange(0, 720, 10)).std() < 25
    scores = json.loads(run("evaluate", "clean", "noisy", "-m", "builtin", "--json", cwd=tmp_path).stdout)["images"]
    assert [image["after"]["psnr"] > image["before"]["psnr"] + 3 for image in scores] == [True] * len(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_can_be_calibrated_on(samples, name):
    model = denoise.calibrate(samples / "clean" / name, samples / "noisy" / name, sigma=1, c=0.001, samples=2000)
    scores = model.report["validation"]
    assert scores["model"]["psnr"] > scores["noisy"]["psnr"] + 3
