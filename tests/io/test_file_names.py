import sys
from pathlib import Path

import pytest

from denoise.errors import DenoiseError, UsageError
from denoise.io.batch import plan_outputs
from denoise.io.pairing import list_images, pair_files


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def plan(inputs, output=None, overwrite=False, skip_existing=False):
    paths = [Path(name) for name in inputs.split()]
    return plan_outputs(paths, output and Path(output), overwrite=overwrite, skip_existing=skip_existing)


@pytest.mark.parametrize(
    ("inputs", "output", "expected"),
    [
        ("in/a.png", None, "in/a.denoised.png"),
        ("in/a.png", "b.TIF", "b.TIF"),
        ("in/a.png", "v1.2", "v1.2/a.png"),
        ("in/a.png in/sub/../a.png", "out", "out/a.png"),
        ("in/c.zarr", "d.zarr", "d.zarr"),
        ("in", "out", "out/a.png out/c.zarr out/sub/b.ome.tif"),
        ("in", None, "in/a.denoised.png in/c.denoised.zarr in/sub/b.denoised.ome.tif"),
    ],
)
def test_output_names(inputs, output, expected):
    touch("in/a.png", "in/sub/b.ome.tif", "in/c.zarr/zarr.json", "in/.hidden.png", "in/.git/x.png")
    assert [target for _, target in plan(inputs, output).jobs] == list(map(Path, expected.split()))


def test_other_files_in_a_folder_are_counted():
    touch("in/a.png", "in/a.xmp", "in/b.dcm", "raw/b.dcm")
    assert [path.name for path, _ in plan("in").skipped] == ["a.xmp", "b.dcm"]
    with pytest.raises(DenoiseError, match=r"no images.*export"):
        plan("raw")


@pytest.mark.parametrize("output", [None, "in/out"])
def test_a_second_run_leaves_the_first_run_s_outputs_alone(output):
    touch("in/a.png", "in/b.png")
    first, second = plan("in", output).jobs
    touch(first[1])
    with pytest.raises(DenoiseError, match="--overwrite"):
        plan("in", output)
    assert plan("in", output, overwrite=True).jobs == [first, second]
    resumed = plan("in", output, skip_existing=True)
    assert (resumed.jobs, resumed.existing) == ([second], [first[1]])


def test_a_shell_pattern_resumes():
    touch("a.png", "a.denoised.png", "b.png")
    jobs = plan("a.denoised.png a.png b.png", skip_existing=True).jobs
    assert jobs == [(Path("b.png"), Path("b.denoised.png"))]


@pytest.mark.parametrize("flag", ["overwrite", "skip_existing"])
@pytest.mark.parametrize(
    ("inputs", "output", "message"),
    [
        ("in", "in", "is an input"),
        ("in/a.png", "link/a.png", "is an input"),
        ("in other", "out", "both be written"),
        ("in/a.png", "a.heic", "cannot write"),
        ("c.zarr", "c.zarr/inner.zarr", "inside"),
    ],
)
def test_unsafe_plans_are_refused(inputs, output, message, flag):
    touch("in/a.png", "other/a.png", "c.zarr/zarr.json")
    Path("link").symlink_to("in")
    with pytest.raises(DenoiseError, match=message):
        plan(inputs, output, **{flag: True})


def test_contradictory_flags():
    with pytest.raises(UsageError):
        plan("a.png", overwrite=True, skip_existing=True)


def test_pairs_are_found_despite_their_spelling():
    pairs = {
        "IMG_1.PNG": "img_1.tif",
        "caf\u00e9 one.png": "cafe\u0301_one.jpg",
        "x_gt.ome.tif": "x_raw.tif",
        "y_mean.JPG": "y_Real.JPG",
        "z.png": "z-noisy.png",
        "sub/z.png": "sub/z.png",
        "1_11_GT_a.png": "1_11_NOISY_a.png",
        "11_1_GT_a.png": "11_1_NOISY_a.png",
        "low_clean.png": "low_noisy.png",
        "high_clean.png": "high_noisy.png",
    }
    expected = sorted((Path("clean", a), Path("noisy", b)) for a, b in pairs.items())
    touch(*(path for pair in expected for path in pair))
    touch("clean/._z.png", "clean/Thumbs.db", "noisy/z.xmp", "noisy/img_1.denoised.tif")
    assert pair_files(Path("clean"), Path("noisy")) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("clean/a.png clean/b.png noisy/a.png", r"b\.png: no partner in noisy"),
        ("clean/a.png noisy/a.tif noisy/a.jpg", r"a\.jpg.*a\.tif: ambiguous"),
        ("clean/a.png noisy", "two folders or two files"),
        ("clean/a.png", "noisy: no such"),
    ],
)
def test_what_does_not_pair_is_named(files, message):
    touch(*files.split())
    with pytest.raises(DenoiseError, match=message):
        pair_files(Path("clean"), Path("noisy"))


def test_names_that_differ_in_case_are_refused_only_where_the_disk_ignores_it(monkeypatch):
    touch("in/A.png", "in/a.png")
    assert len(plan("in", "out").jobs) == 2

    def exists_in_any_case(path):
        return path.name.casefold() in {entry.name.casefold() for entry in path.parent.glob("*")}

    monkeypatch.setattr(Path, "exists", exists_in_any_case)
    with pytest.raises(DenoiseError, match="both be written"):
        plan("in", "out")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (None, "in/a.NEF.denoised.tif in/a.denoised.tif in/b.denoised.ome.tif in/c.denoised.png"),
        ("out", "out/a.NEF.tif out/a.tif out/b.ome.tif out/c.png"),
    ],
)
def test_formats_that_are_only_read_get_outputs_of_their_own(output, expected):
    touch("in/a.NEF", "in/a.tif", "in/b.nd2", "in/c.heic")
    assert [target for _, target in plan("in", output).jobs] == list(map(Path, expected.split()))


def test_an_export_stands_for_its_raw_file_in_a_calibration():
    touch("in/a.NEF", "in/a.jpg", "in/b.NEF", "in/b.denoised.tif")
    assert list_images(Path("in")) == [Path("in/a.jpg"), Path("in/b.NEF")]


def test_without_the_extra_a_folder_run_skips_its_formats(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    touch("in/a.png", "in/b.cr2")
    [(path, reason)] = plan("in").skipped
    assert (path.name, 'pip install ".[formats]"' in reason) == ("b.cr2", True)
