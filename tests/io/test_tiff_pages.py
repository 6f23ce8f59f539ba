"""Every page of a TIFF is accounted for."""

import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from filemakers import noisy, text, write_interleaved
from PIL import Image
from tiffpages import BOTH_WAYS, assert_flipped

from denoise.errors import DenoiseError
from denoise.io import open_image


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
