"""Whatever is done to a file, it gives an output or an error that names it, in bounded time and memory."""

import io
import time
import tracemalloc
from dataclasses import replace

import mrcfile
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from filemakers import camera_exif, noisy, text, write_interleaved, write_ome_set, write_png
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from denoise.errors import DenoiseError
from denoise.io import checks, exif, ifd, open_image, picture

pytestmark = pytest.mark.filterwarnings("ignore")
QUICK = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])

XMP = b'<a xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" g:Version="1"><b/></a>'
# Offsets and counts at their extremes, offsets of the first directory, and text that is no number.
PATCHES = st.sampled_from(
    [b"\0", b"\1", b"\xff", b"\0" * 4, b"\xff" * 4, b"\x08\0\0\0", b"\0\0\0\x08", b"9999", b"-", b"x"]
)
EDITS = st.lists(st.tuples(st.integers(0, 2**16), PATCHES | st.binary(min_size=1, max_size=4)), min_size=1, max_size=3)


def edited(data, edits):
    data = bytearray(data)
    for position, patch in edits:
        start = position % len(data)
        data[start : start + len(patch)] = patch
    return bytes(data)


def write_seeds(folder):
    grey, photo = noisy((3, 4, 5)), Image.fromarray(noisy((4, 5, 3), 100, 9, "u1"))
    for name in ("a.jpg", "a.webp", "a.bmp", "photo.tif"):
        photo.save(folder / name, exif=camera_exif(), xmp=XMP, dpi=(300, 300))
    ranges = {"axes": "CYX", "Ranges": (0.0, 1.0) * 3, "cf": 0, "c0": 1, "c1": 2, "min": 0, "max": 9, "unit": "um"}
    tifffile.imwrite(folder / "imagej.tif", grey, imagej=True, metadata=ranges)
    tifffile.imwrite(
        folder / "run.tif", grey, truncate=True, photometric="minisblack", extratags=[(42113, "s", 0, "0")]
    )
    with tifffile.TiffWriter(folder / "pyramid.ome.tif", bigtiff=True) as writer:
        writer.write(grey[:2], subifds=1, compression="zlib", metadata={"axes": "CYX"})
        writer.write(grey[:2, ::2, ::2], subfiletype=1, compression="zlib")
    write_interleaved(folder / "vendor.tif", grey, bytes(16), [text(270, "state.x=1"), (65000, 4, 1, 8)])
    write_ome_set(folder, grey)
    fits.writeto(folder / "a.fits", grey)
    (folder / "a.fits").write_bytes((folder / "a.fits").read_bytes()[: 2880 + grey.nbytes])
    mrcfile.write(folder / "a.mrc", grey)


SEEDS = ["a.jpg", "a.webp", "a.bmp", "a.fits", "a.mrc"]
SEEDS += ["photo.tif", "imagej.tif", "run.tif", "pyramid.ome.tif", "vendor.tif", "s0.ome.tif"]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    write_seeds(folder)
    return {name: (folder / name).read_bytes() for name in SEEDS}


@pytest.fixture
def survives(monkeypatch):
    """Rewrites a file as itself, retyped, and in another format. A lower limit on size keeps this quick."""
    for module in (checks, picture):
        monkeypatch.setattr(module, "MAX_PIXELS", 10_000)

    def attempt(path, name, dtype):
        try:
            with open_image(path) as image:
                results = [
                    replace(s, read=lambda i, s=s: s.read(i).astype(dtype or s.dtype), dtype=np.dtype(dtype or s.dtype))
                    for s in image.series
                ]
                image.write(path.parent / "out" / name, results, provenance="denoise")
        except DenoiseError as error:
            assert path.name in str(error) or name in str(error)
        else:
            assert (path.parent / "out" / name).stat().st_size < 10**7

    def run(path):
        started = time.process_time()
        tracemalloc.start()
        try:
            other = "b.jpg" if path.name == "photo.tif" else "b.ome.tif" if path.suffix == ".tif" else "b.tif"
            for name, dtype in ((path.name, None), (path.name, "float32"), (other, None)):
                attempt(path, name, dtype)
            assert tracemalloc.get_traced_memory()[1] < 200e6
        finally:
            tracemalloc.stop()
        assert time.process_time() - started < 10

    return run


@pytest.mark.parametrize("name", SEEDS)
@QUICK
@given(edits=EDITS)
def test_a_file_with_any_bytes_changed(tmp_path, seeds, survives, name, edits):
    (tmp_path / name).write_bytes(edited(seeds[name], edits))
    survives(tmp_path / name)


KINDS = st.sampled_from(
    [b"IHDR", b"PLTE", b"tRNS", b"acTL", b"sBIT", b"pHYs", b"iCCP", b"cICP", b"eXIf", b"iTXt", b"abCD"]
)
STARTS = st.sampled_from([b"", b"XML:com.adobe.xmp\0", b"name\0\0x\x9c", b"II*\0\x08\0\0\0", b"\xff" * 8])


@QUICK
@given(st.lists(st.tuples(KINDS, st.builds(bytes.__add__, STARTS, st.binary(max_size=12))), max_size=3))
def test_a_png_with_any_chunks(tmp_path, survives, chunks):
    write_png(tmp_path / "a.png", np.zeros((4, 5), "u1"), chunks)
    survives(tmp_path / "a.png")


@settings(max_examples=200)
@given(EDITS)
def test_any_exif_becomes_tags_that_can_be_read_back(edits):
    block = edited(camera_exif().removeprefix(exif.EXIF_PREFIX), edits)
    tags, order, _ = exif.to_page(block)
    layout = ifd.Layout(order)
    again = ifd.Reader(io.BytesIO(layout.header(8) + ifd.pack(tags, layout, 8))).directory(8)
    assert (again.tags.keys(), again.damaged) == (tags.keys(), False)
    assert len(exif.upright(block)) == len(block)
    assert min(exif.resolution(block) or (1,)) > 0
