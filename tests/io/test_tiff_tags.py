"""A TIFF's tags stay true of the new pixels."""

import json
import struct

import numpy as np
import pytest
import tifffile
from filemakers import noisy, text, write_interleaved
from tiffpages import BOTH_WAYS, assert_flipped

from denoise.errors import DenoiseError
from denoise.io.tiff import pages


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
