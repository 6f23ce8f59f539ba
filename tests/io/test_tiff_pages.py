"""Every page is accounted for, and tags stay true of the new pixels."""

import json
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from filemakers import noisy, text, write_interleaved
from PIL import Image

from denoise.errors import DenoiseError
from denoise.io import open_image
from denoise.io.tiff import pages

BOTH_WAYS = pytest.mark.parametrize("dtype", [None, "float32"])  # patched in a copy, and encoded again


def all_pages(path):
    with tifffile.TiffFile(path, is_scanimage=False) as tiff:
        return [page.asarray() for page in tiff.pages]


def assert_flipped(path, frames):
    after = all_pages(path)
    assert len(after) == len(frames)
    assert all(np.array_equal(page, frame[::-1]) for page, frame in zip(after, frames, strict=True))


def write_scanimage(path, frames, per_slice):
    settings = f"SI.hChannels.channelSave = [1;2]\nSI.hStackManager.framesPerSlice = {per_slice}\n"
    head = struct.pack("<4I", 0x07030301, 3, len(settings) + 1, 0) + settings.encode() + b"\0"
    write_interleaved(path, frames, head, [text(305, settings)], big=True)


@BOTH_WAYS
@pytest.mark.parametrize(("count", "per_slice"), [(8, 4), (12, 4), (6, 100), (7, 100)])
def test_a_recording_that_was_stopped_early_is_denoised_to_its_end(tmp_path, rewrite, layouts, count, per_slice, dtype):
    frames = noisy((count, 8, 9))
    write_scanimage(tmp_path / "a.tif", frames, per_slice)
    output, notes = rewrite(tmp_path / "a.tif", dtype=dtype, provenance="denoise")
    assert_flipped(output, frames)
    assert layouts(output)[0][1] == (count // 2, 2)
    with tifffile.TiffFile(output) as after:
        assert bool(after.scanimage_metadata) == (dtype is None) == ("ScanImage" not in str(notes))


@BOTH_WAYS
def test_classic_scanimage_keeps_its_even_steps(tmp_path, rewrite, dtype):
    frames = noisy((8, 8, 9))
    write_interleaved(tmp_path / "a.tif", frames, tags=[text(270, "state.acq.numberOfFrames=8\r")])
    output, _ = rewrite(tmp_path / "a.tif", dtype=dtype, provenance="denoise")
    assert_flipped(output, frames)
    found = tifffile.imread(output)  # by arithmetic, which may miss the last
    assert len(found) >= 7
    assert np.array_equal(found, frames[: len(found), ::-1])


@BOTH_WAYS
@pytest.mark.parametrize("promised", [3, 9])
def test_pages_count_more_than_imagej_s_description(tmp_path, rewrite, promised, dtype):
    frames = noisy((5, 8, 9))
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for frame in frames:
            writer.write(frame, description=f"ImageJ=1.54\nimages={promised}\nslices={promised}\n", metadata=None)
    output, _ = rewrite(tmp_path / "a.tif", dtype=dtype)
    assert_flipped(output, frames)
    assert "images=9" not in tifffile.tiffcomment(output)


def test_a_slice_with_its_stack_s_description_is_one_plane(tmp_path, rewrite):
    Image.fromarray(noisy((8, 9))).save(tmp_path / "a.tif", description="ImageJ=1.54\nimages=5\nslices=5\nunit=um\n")
    output, notes = rewrite(tmp_path / "a.tif")
    assert_flipped(output, [noisy((8, 9))])
    assert (tifffile.tiffcomment(output), "larger stack" in notes[0]) == ("ImageJ=1.54\nunit=um", True)


@pytest.mark.parametrize("stack", [noisy((5, 16, 16)), noisy((3, 16, 16, 3), dtype="u1")])
def test_a_large_imagej_stack_that_is_cut_off_is_refused(tmp_path, layouts, stack):
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, truncate=True)
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:-1024])
    with pytest.raises(DenoiseError, match="cut off"):
        layouts(tmp_path / "a.tif")


def test_one_page_of_another_depth_is_its_own_series(tmp_path, rewrite):
    frames = [noisy((8, 9), 100, 9, "u1" if n == 3 else "u2", n) for n in range(10)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for frame in frames:
            writer.write(frame, metadata=None)
    assert_flipped(rewrite(tmp_path / "a.tif")[0], frames)


@BOTH_WAYS
def test_stacks_with_one_directory_each_keep_all_their_planes(tmp_path, rewrite, dtype):
    stacks = noisy((5, 8, 9)), noisy((2, 6, 7))
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for stack in stacks:
            writer.write(stack, truncate=True, photometric="minisblack")
    with open_image(rewrite(tmp_path / "a.tif", dtype=dtype)[0]) as after:
        for series, stack in zip(after.series, stacks, strict=True):
            assert np.array_equal([series.read(index) for index in series.indices()], stack[:, ::-1])


@BOTH_WAYS
@pytest.mark.parametrize("entry", [(279, 4, 1, 0), (279, 4, 1, 10**6), (280, 3, 1, 0)])
def test_a_single_strip_needs_no_true_size(tmp_path, rewrite, entry, dtype):
    write_interleaved(tmp_path / "a.tif", [noisy((8, 9))])
    data = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(data.replace(struct.pack("<HHII", 279, 4, 1, 144), struct.pack("<HHII", *entry)))
    assert_flipped(rewrite(tmp_path / "a.tif", dtype=dtype)[0], [noisy((8, 9))])


def test_a_file_of_many_series_keeps_few_planes_decoded(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for _ in range(30):
            writer.write(np.ones((512, 512), "u2"))
    with open_image(tmp_path / "a.ome.tif") as image:
        tracemalloc.start()
        assert [series.read(()).max() for series in image.series] == [1] * 30
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert held < 8 * 512 * 512 * 2


def test_pages_that_run_in_a_circle_are_refused(tmp_path, layouts):
    [(first, _), (last, _)] = write_interleaved(tmp_path / "a.tif", noisy((2, 4, 4)))
    data = bytearray((tmp_path / "a.tif").read_bytes())
    struct.pack_into("<I", data, last + 2 + 9 * 12, first)
    (tmp_path / "a.tif").write_bytes(data)
    with pytest.raises(DenoiseError, match="circle"):
        layouts(tmp_path / "a.tif")


def test_planes_are_read_in_any_order_from_threads_and_results_once(tmp_path):
    stack, asked = noisy((12, 8, 9)), []
    tifffile.imwrite(tmp_path / "a.tif", stack, compression="zlib", photometric="minisblack")
    order = np.random.default_rng(0).integers(12, size=100).tolist()
    with open_image(tmp_path / "a.tif") as image, ThreadPoolExecutor(4) as pool:
        [series] = image.series
        assert np.array_equal(list(pool.map(lambda n: series.read((n,)), order)), stack[order])
        image.write(tmp_path / "b.tif", [replace(series, read=lambda index: asked.append(index) or series.read(index))])
    assert asked == [(n,) for n in range(12)]


@BOTH_WAYS
def test_metamorph_s_pixel_size_is_never_wrong(tmp_path, rewrite, dtype):
    calibration = (33628, 4, 2, struct.pack("<4I", 4, 8, 5, 16))  # X and Y, by their offsets
    planes = (33629, 5, 1, struct.pack("<6I", 0, 1, 2460000, 0, 2460000, 0))
    write_interleaved(
        tmp_path / "a.tif", [noisy((8, 9))], struct.pack("<4I", 325, 1000, 325, 1000), [calibration, planes]
    )
    output, notes = rewrite(tmp_path / "a.tif", dtype=dtype, provenance="denoise")
    with tifffile.TiffFile(output) as after:
        if dtype:
            assert (33628 in after.pages[0].tags, "MetaMorph" in notes[0]) == (False, True)
            assert after.pages[0].get_resolution("micrometer") == pytest.approx((1 / 0.325, 1 / 0.325))
        else:
            assert after.pages[0].tags[33628].value["XCalibration"] == 0.325


def test_a_metamorph_stack_gets_pages_and_ome_axes_in_place_of_its_tags(tmp_path, rewrite):
    stack = noisy((3, 8, 9))
    planes = b"".join(struct.pack("<6I", 1, 1, 2460000, n, 2460000, n) for n in range(3))
    write_interleaved(
        tmp_path / "a.tif", stack[:1], tags=[(33628, 4, 2, struct.pack("<4I", 3, 0, 0, 0)), (33629, 5, 3, planes)]
    )
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:-8] + stack[1:].tobytes())
    assert np.array_equal(tifffile.imread(rewrite(tmp_path / "a.tif", provenance="denoise")[0]), stack[:, ::-1])
    output, _ = rewrite(tmp_path / "a.tif", dtype="float32")
    assert_flipped(output, stack)
    with tifffile.TiffFile(output) as after:
        assert (after.series[0].kind, after.series[0].axes) == ("ome", "ZYX")


def test_olympus_s_pixel_size_goes_into_the_resolution(tmp_path, rewrite):
    header = struct.pack("<4s6x5h6x32sH", b"SIS0", 0, 0, 1, 0, 118, b"name", 1) + struct.pack("<hhI", 1, 1, 76)
    general = struct.pack("<10xhdd8xd2x34s32s", -9, 2.5, 2.5, 1, b"camera", b"")
    write_interleaved(tmp_path / "a.tif", [noisy((8, 9))], header + general, [(33560, 4, 1, 8)])
    output, notes = rewrite(tmp_path / "a.tif", dtype="float32")
    with tifffile.TiffFile(output) as after:
        assert after.pages[0].get_resolution("micrometer") == pytest.approx((400, 400))
    assert notes == ["not kept: Olympus's metadata"]


@BOTH_WAYS
@pytest.mark.parametrize("in_ome", [False, True])
def test_micro_manager_s_blocks_stay_or_are_noted(tmp_path, rewrite, in_ome, dtype):
    path, frames = tmp_path / "a_MMStack.ome.tif", noisy((4, 8, 9))
    summary = json.dumps({"MicroManagerVersion": "2.0", "Frames": 2, "Channels": 2, "Prefix": "a"}).encode()
    xml = (
        '<OME><Image><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="9" SizeY="8" SizeZ="1" SizeC="2" SizeT="2">'
        f'<TiffData><UUID FileName="{path.name}">urn:uuid:1</UUID></TiffData></Pixels></Image></OME>'
    )
    head = struct.pack("<8I", 54773648, 0, 483765892, 0, 99384722, 0, 2355492, len(summary)) + summary
    tags = [text(51123, '{"Exposure": 1}'), text(270, xml if in_ome else "a comment")]
    places = write_interleaved(path, frames, head, tags)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 12, len(data))
    index = [value for n, (offset, _) in enumerate(places) for value in (n % 2, 0, n // 2, 0, offset)]
    path.write_bytes(data + struct.pack("<22I", 3453623, 4, *index))
    output, notes = rewrite(path, "a_MMStack.denoised.ome.tif", dtype=dtype, provenance="denoise")
    assert_flipped(output, frames)
    with tifffile.TiffFile(output) as after:
        assert (after.series[0].kind, after.series[0].axes) == ("ome" if dtype else "mmstack", "TCYX")
        assert ("Micro-Manager" in str(notes), output.name in after.pages[0].description) == (bool(dtype), in_ome)


def test_an_unknown_tag_is_dropped_only_if_it_points_somewhere(tmp_path, rewrite):
    write_interleaved(tmp_path / "a.tif", [noisy((8, 9))], b"a vendor's block", [(65000, 4, 1, 8), (65001, 4, 1, 42)])
    output, notes = rewrite(tmp_path / "a.tif", dtype="float32")
    with tifffile.TiffFile(output) as after:
        assert (65000 in after.pages[0].tags, after.pages[0].tags[65001].value) == (False, 42)
    assert notes == ["not kept: tag 65000"]


def write_ndtiff(path, frames):
    summary = b'{"Prefix": "a"} '
    head = struct.pack("<5I", 483729, 3, 3, 2355492, len(summary)) + summary
    index = b""
    for n, (_, start) in enumerate(write_interleaved(path, frames, head, [text(51123, '{"Exposure": 1}')])):
        for field in (json.dumps({"time": n // 2, "channel": n % 2}), path.name):
            index += struct.pack("<I", len(field)) + field.encode()
        index += struct.pack("<8I", start, *frames.shape[:0:-1], 1, 0, 0, 0, 0)
    path.with_name("NDTiff.index").write_bytes(index)


def test_an_ndtiff_data_set_gets_its_own_index_or_is_refused(tmp_path, rewrite):
    source, frames = tmp_path / "a_NDTiffStack.tif", noisy((6, 8, 9))
    write_ndtiff(source, frames)
    for name in (None, "b.ome.tif"):
        with tifffile.TiffFile(rewrite(source, name)[0]) as after:
            assert (after.series[0].kind, after.series[0].axes) == ("ome" if name else "ndtiff", "TCYX")
            assert np.array_equal(after.asarray().reshape(frames.shape), frames[:, ::-1])
    for options in ({"name": "b.tif"}, {"dtype": "float32"}):
        with pytest.raises(DenoiseError, match="NDTiff"):
            rewrite(source, **options)
    (tmp_path / "out" / source.name).unlink()
    (tmp_path / "out/NDTiff.index").write_text("another's")
    with pytest.raises(DenoiseError, match="another data set"):
        rewrite(source)


def test_imagej_measures_and_shows_the_same_in_floats_and_in_a_large_stack(tmp_path, rewrite, imagej, monkeypatch):
    green = (320, "H", 768, (np.arange(256) * np.array([[0], [256], [0]])).ravel().tolist())
    hounsfield = "ImageJ=1.54\ncf=0\nc0=-32768.0\nc1=1.0\nvunit=HU\nmin=32768\nmax=32868\n"
    stack = {"imagej": True, "resolution": (4, 4), "metadata": {"axes": "ZYX", "unit": "um"}}
    cases = {
        "ct.tif": (noisy((8, 9), 32808), {"description": hounsfield, "metadata": None}),
        "predictor.tif": (noisy((8, 9)), {"compression": "lzw", "predictor": True}),
        "green16.tif": (noisy((8, 9)), {"description": "ImageJ=1.54\n", "metadata": None, "extratags": [green]}),
        "green8.tif": (
            noisy((8, 9), 100, 9, "u1"),
            {"imagej": True, "colormap": np.reshape(green[3], (3, 256)).astype("u2")},
        ),
        "stack.tif": (noisy((5, 8, 9)), stack),
        "large.tif": (noisy((5, 64, 64)), stack | {"compression": "zlib"}),
    }
    monkeypatch.setattr(pages, "CLASSIC_BYTES", 50_000)
    for name, (array, options) in cases.items():
        tifffile.imwrite(tmp_path / name, array, **options)
    outputs = [rewrite(tmp_path / name, dtype="float32", provenance="denoise")[0] for name in cases]
    patched = rewrite(tmp_path / "stack.tif", "patched.tif", provenance="denoise")[0]
    *rows, same_type = imagej(*(tmp_path / name for name in cases), *outputs, patched)
    before, after = rows[: len(cases)], rows[len(cases) :]
    assert after == [(32, *row[1:]) for row in before]
    assert (before[0][3], before[2][5], before[3][5], same_type) == ("HU", "ff00ff00", "ff00ff00", before[4])
    assert "min=0.0\nmax=100.0" in tifffile.tiffcomment(outputs[0])
    with tifffile.TiffFile(outputs[-1]) as large:
        assert (large.is_bigtiff, len(large.pages), large.pages[0].offset) == (False, 1, 16)
        assert np.array_equal(large.asarray(), noisy((5, 64, 64))[:, ::-1])


def test_other_files_that_outgrow_classic_tiff_become_bigtiff(tmp_path, rewrite, monkeypatch):
    monkeypatch.setattr(pages, "CLASSIC_BYTES", 50_000)
    tifffile.imwrite(tmp_path / "a.tif", noisy((5, 64, 64)))
    output, _ = rewrite(tmp_path / "a.tif", dtype="float32")
    assert output.read_bytes()[:3] == b"II+"
    assert_flipped(output, noisy((5, 64, 64)))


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
