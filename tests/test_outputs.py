"""What `apply`, `measure` and `evaluate` tell, and what is written beside a result."""

import json

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scenery import ROOT, bytes_of, load, noisy, picture, run, save, save_pairs

import denoise

CLEAN = bytes_of(picture(side=96))
IMAGE, PHOTO = noisy(CLEAN, 12), noisy(picture(colour=True, side=96), 12)
COLOUR_MODEL = ROOT / "tests/models/format-1/colour.npz"


def test_json_has_every_file_in_order_and_quiet_only_errors(tmp_path):
    save(tmp_path / "a.png", IMAGE)
    (tmp_path / "`b`.png").write_text("no picture")
    done = run("apply", "`b`.png", "a.png", "--json", "--quiet", cwd=tmp_path, status=1)
    bad, good = json.loads(done.stdout)
    assert done.stderr == f"error: {bad['error']}\n"
    assert (bad["input"], bad["output"], "`b`.png" in bad["error"]) == ("`b`.png", None, True)
    assert [good[key] for key in ("input", "output", "model", "adapted")] == [
        "a.png",
        "a.denoised.png",
        "builtin",
        False,
    ]
    assert good["level"] == good["plans"][0]["level"] == pytest.approx(12, rel=0.15)
    done = run("apply", "a.png", "--quiet", "--overwrite", cwd=tmp_path)
    assert done.stdout == done.stderr == ""


def test_residuals_are_the_input_less_the_result_and_are_never_denoised(tmp_path):
    save(tmp_path / "a.png", PHOTO)
    save(tmp_path / "a.bmp", IMAGE)
    stack = np.stack([IMAGE, IMAGE.T]) * np.uint16(200)
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, metadata={"axes": "CYX"})
    written = run("apply", ".", "--residual", cwd=tmp_path).stdout.split()
    assert sorted(written[1::2]) == ["a.bmp.residual.tif", "a.png.residual.tif", "s.residual.tif"]
    removed = tifffile.imread(tmp_path / "a.png.residual.tif")
    assert (removed.dtype, removed.std() > 8) == (np.float32, True)
    np.testing.assert_array_equal(PHOTO - removed, load(tmp_path / "a.denoised.png"))
    np.testing.assert_array_equal(
        stack - tifffile.imread(tmp_path / "s.residual.tif"), tifffile.imread(tmp_path / "s.denoised.tif")
    )
    assert sorted(run("apply", ".", "--residual", "--overwrite", cwd=tmp_path).stdout.split()) == sorted(written)
    matched = [path.name for path in tmp_path.glob("*.tif")]
    assert not run("apply", *matched, "--skip-existing", cwd=tmp_path).stdout

    (tmp_path / "s.denoised.tif").unlink()
    assert "s.residual.tif: already exists" in run("apply", "s.tif", "--residual", cwd=tmp_path, status=1).stderr
    both = ("apply", "s.tif", "s.residual.tif", "--residual", "--overwrite")
    assert "is an input" in run(*both, cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "s.denoised.tif").exists()


def test_a_residual_has_the_inputs_units_and_all_its_series(tmp_path):
    zarr.save_array(tmp_path / "z.zarr", IMAGE)
    with tifffile.TiffWriter(tmp_path / "two.tif") as tiff:
        tiff.write(IMAGE)
        tiff.write(IMAGE[:64])
    run("apply", "z.zarr", "two.tif", "-o", "out", "--residual", "--dtype", "uint16", cwd=tmp_path)
    results = {"z": zarr.load(tmp_path / "out/z.zarr"), "two": tifffile.imread(tmp_path / "out/two.tif", series=1)}
    for series, (name, result) in enumerate(results.items()):
        removed = tifffile.imread(tmp_path / f"out/{name}.residual.tif", series=series)
        np.testing.assert_allclose(IMAGE[: len(result)] - removed, result / 257, atol=1e-3)


def test_an_output_records_its_settings_and_no_path(tmp_path):
    source = save(tmp_path / "a.png", IMAGE)
    run("apply", source, "-m", COLOUR_MODEL, "--luma", 0.5, "--no-neighbours")
    assert Image.open(tmp_path / "a.denoised.png").info["Processing"] == (
        f"Denoised by denoise {denoise.__version__}, model colour.npz (fell back to builtin), "
        "strength=1 luma=0.5 neighbours=False"
    )


def test_quality_is_for_lossy_formats(tmp_path):
    save(tmp_path / "a.png", PHOTO)
    assert "no effect" not in run("apply", "a.png", "-o", "b.jpg", "--quality", 40, cwd=tmp_path).stderr
    Image.fromarray(PHOTO).save(tmp_path / "c.jpg", quality=40)
    assert Image.open(tmp_path / "b.jpg").quantization == Image.open(tmp_path / "c.jpg").quantization
    assert "--quality has no effect" in run("apply", "a.png", "--quality", 40, cwd=tmp_path).stderr


def test_measure_goes_through_files_and_channels(tmp_path):
    save(tmp_path / "in/a.png", IMAGE)
    tifffile.imwrite(tmp_path / "in/s.tif", np.stack([IMAGE, 0 * IMAGE]), imagej=True, metadata={"axes": "CYX"})
    np.save(tmp_path / "in/unnamed.npy", np.zeros((5, 20, 20)))
    done = run("measure", "in", "--json", cwd=tmp_path, status=1)
    assert "unnamed.npy" in done.stderr
    assert "with --axes" in done.stderr
    level = pytest.approx(denoise.estimate_noise(IMAGE).level)
    found = [(each["input"], each["channel"], each["level"]) for each in json.loads(done.stdout)]
    assert found == [("in/a.png", 0, level), ("in/s.tif", 0, level), ("in/s.tif", 1, 0)]
    text = run("measure", "in/s.tif", cwd=tmp_path).stdout
    assert f"in/s.tif: channel 1: noise level {found[1][2]:.3g} (a standard deviation in pixel values" in text
    assert "probably between" in text
    assert "channel 2: no noise was found" in text
    assert len(list(tmp_path.rglob("*.*"))) == 3


def test_evaluate_compares_models_and_says_which_fell_back(tmp_path):
    arguments = ("evaluate", *save_pairs(tmp_path, [CLEAN], [IMAGE]), "-m", COLOUR_MODEL)
    done = run(*arguments, "--json")
    one, both = json.loads(done.stdout), json.loads(run(*arguments, "-m", "builtin", "--json").stdout)
    assert "fell back to the built-in model" in done.stderr
    assert (list(one), list(one["images"][0])) == (
        ["model", "peak", "images", "mean"],
        ["name", "peak", "before", "after"],
    )
    assert [(each["model"], each["images"][0]["fell_back"]) for each in both] == [
        (one["model"], True),
        ("builtin", False),
    ]
    assert both[0]["mean"] == one["mean"]
    text = run(*arguments, "-m", "builtin").stdout
    assert f"*{one['mean']['after']['psnr']:.2f}" in text
    assert "colour.npz fell back to the built-in model on 1 of 1 image" in text


def test_the_command_starts_with_no_slow_import(tmp_path):
    def imported(*arguments):
        lines = run(*arguments, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    save(tmp_path / "a.png", IMAGE)
    applying = imported("apply", "a.png")
    assert "numpy" in applying - imported("apply", "--help")
    assert not applying & {"numba", "scipy", "sklearn", "jinja2", "tqdm", "importlib.metadata"}
