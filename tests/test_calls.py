"""The calls that Python users type from habit."""

import subprocess
import sys
import tomllib

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scenery import ROOT, bytes_of, noisy, pairs, peppered, picture, psnr
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import denoise

CLEAN, COLOUR = bytes_of(picture(side=96)), bytes_of(picture(colour=True, side=96))
IMAGE, PHOTO = noisy(CLEAN, 12), noisy(COLOUR, 12)
equal = np.testing.assert_array_equal


def test_apply_takes_a_model_or_its_file(builtin, grey_model, model_file):
    equal(denoise.apply(IMAGE, strength=0.5), builtin.apply(IMAGE, strength=0.5))
    equal(denoise.apply(IMAGE, model_file, adapt=False), denoise.apply(IMAGE, model=grey_model, adapt=False))


def test_three_channels_are_rgb_and_other_counts_are_apart():
    equal(denoise.apply(PHOTO.transpose(2, 0, 1), channel_axis=0).transpose(1, 2, 0), denoise.apply(PHOTO))
    stains = np.stack([noisy(CLEAN, 5 * k, k) for k in range(1, 5)], axis=-1)
    equal(denoise.apply(stains, channel_axis=-1)[..., 3], denoise.apply(stains[..., 3]))


def test_a_data_array_names_its_axes_and_keeps_its_labels():
    stack = np.stack([IMAGE, noisy(CLEAN, 20, 1)], axis=1)
    labelled = xr.DataArray(stack, dims=("y", "channel", "x"), coords={"channel": ["a", "b"]}, attrs={"unit": "um"})
    expected = labelled.copy(data=denoise.apply(stack, axes="YCX"))
    xr.testing.assert_identical(denoise.apply(labelled), expected)
    lazy = denoise.apply(labelled.chunk({"channel": 1}))
    assert lazy.chunks is not None
    xr.testing.assert_identical(lazy.compute(), expected)
    assert len(denoise.estimate_noise(labelled).channels) == 2
    assert denoise.simulate(labelled, "gaussian").attrs == {"unit": "um"}
    assert denoise.evaluate(expected, labelled)["mean"]["after"]["distance"] == 0

    bands = xr.DataArray(PHOTO.transpose(2, 0, 1), dims=("band", "lat", "lon"), coords={"band": list("RGB")})
    bands.encoding["dtype"] = "uint8"
    result = denoise.apply(bands, dtype="float32")
    equal(result.transpose("lat", "lon", "band"), denoise.apply(PHOTO, dtype="float32"))
    assert not result.encoding


def test_progress_rises_to_one_and_can_stop_the_work(capsys):
    shares, stack = [], np.stack([IMAGE] * 3)
    denoise.apply(stack, axes="CYX", progress=shares.append)
    assert shares == pytest.approx([1 / 3, 2 / 3, 1])
    with pytest.raises(ZeroDivisionError):
        denoise.apply(IMAGE, progress=lambda share: 1 / 0)
    assert not capsys.readouterr().err
    denoise.apply(IMAGE, progress=True)
    assert "100%" in capsys.readouterr().err


def test_the_estimate_is_in_the_arrays_units():
    noise = denoise.estimate_noise(IMAGE)
    assert noise.least < noise.level == pytest.approx(12, rel=0.1)
    assert noise.most > noise.level
    assert (type(noise.level), noise.correlated, noise.impulses) == (float, False, 0)
    assert denoise.estimate_noise(IMAGE / 255).level == pytest.approx(noise.level / 255, rel=0.02)
    assert denoise.estimate_noise(da.from_array(IMAGE, 48)).level == pytest.approx(noise.level)
    assert denoise.estimate_noise(noisy(CLEAN, 12, blur=1)).correlated
    specked = denoise.estimate_noise(peppered(CLEAN))
    assert (specked.impulses, specked.correlated) == (pytest.approx(0.3, abs=0.04), None)
    photo = denoise.estimate_noise(PHOTO)
    assert np.hypot(photo.luma, photo.chroma) == pytest.approx(photo.level, rel=0.02)


def test_the_estimate_covers_planes_that_differ_and_leaves_out_empty_channels():
    levels, flat = [4, 4, 8, 16], np.full((128, 128), 120)
    stack = np.array([[noisy(flat, level, seed), 0 * flat] for seed, level in enumerate(levels)], np.uint8)
    noise = denoise.estimate_noise(stack, axes="TCYX")
    assert noise.level == pytest.approx(np.sqrt(np.mean(np.square(levels))), rel=0.1)
    assert [channel.level for channel in noise.channels] == [noise.level, 0]


def test_a_picture_with_no_noise_has_level_0():
    ramp = bytes_of(np.add.outer(np.arange(128) * 0.37, np.arange(128) * 0.81))
    squares = np.kron(np.arange(16).reshape(4, 4), np.ones((32, 32)))
    assert [denoise.estimate_noise(each).level for each in (np.zeros((40, 40, 3)), ramp, squares)] == [0, 0, 0]


def test_evaluate_scores_one_model_or_several(colour_model):
    own, other = denoise.evaluate([CLEAN], [IMAGE], ["builtin", colour_model])
    assert own == denoise.evaluate(CLEAN, IMAGE)
    assert own["mean"]["after"]["psnr"] == pytest.approx(psnr(CLEAN, denoise.apply(IMAGE)))
    assert [scores["images"][0]["fell_back"] for scores in (own, other)] == [False, True]


def test_simulate_is_seeded_and_keeps_type_and_alpha():
    flat = np.full((5, 64, 64), 1000, np.uint16)
    shot = denoise.simulate(flat, "poisson", photons=400, full_scale=4000, seed=3)
    assert (shot.dtype, shot.std()) == (np.uint16, pytest.approx(100, rel=0.03))
    equal(shot, denoise.simulate(flat, "poisson", photons=400, full_scale=4000, seed=3))
    assert not np.array_equal(shot[0], shot[1])
    assert not np.array_equal(shot, denoise.simulate(flat, "poisson", photons=400, full_scale=4000))
    assert (denoise.simulate(np.dstack([COLOUR, CLEAN]), "book")[..., 3] == CLEAN).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: denoise.apply(np.zeros((5, 20, 20))), "`axes`"),
        (lambda: denoise.apply(IMAGE, channel_axis=0), "`channel_axis`"),
        (lambda: denoise.apply(PHOTO, channel_axis=-1, axes="YXS"), "not both"),
        (lambda: denoise.apply(IMAGE, progress="yes"), "`progress`"),
        (lambda: denoise.estimate_noise(IMAGE[:8]), "too small"),
        (lambda: denoise.simulate(CLEAN, "pink"), "`noise` must be one of"),
        (lambda: denoise.simulate(CLEAN, "gaussian", level=25), "`level` .* with white as 1"),
        (lambda: denoise.simulate(CLEAN, "gaussian", salt=0.1), "`salt` does not apply"),
        (lambda: denoise.Denoiser().fit(IMAGE, CLEAN), "list of images"),
    ],
)
def test_errors_name_keywords(call, message):
    with pytest.raises(denoise.DenoiseError, match=message) as raised:
        call()
    assert "--" not in str(raised.value)


def test_a_denoiser_is_cloned_and_searched():
    clean, images = ([image[: 96 + 16 * k, :96] for k, image in enumerate(side)] for side in pairs())
    estimator = denoise.Denoiser(sigma=1, c=0.001, samples=1000)
    with pytest.raises(NotFittedError):
        estimator.predict(images)
    search = GridSearchCV(estimator, {"strength": [0.2, 1]}, cv=[([0, 1], [2])], error_score="raise")
    best = search.fit(images, clean).best_estimator_
    assert search.best_params_ == {"strength": 1}
    scores = [psnr(*pair) for pair in zip(clean, best.predict(images), strict=True)]
    assert best.score(images, clean) == pytest.approx(np.mean(scores))
    assert best.model_.report["chosen"]["sigma"] == 1
    assert (clone(best).get_params(), hasattr(clone(best), "model_")) == (best.get_params(), False)


def test_the_package_lists_its_names_and_knows_its_version():
    assert {"apply", "estimate_noise", "Denoiser", "load"} <= set(dir(denoise))
    assert all(getattr(denoise, name).__doc__ for name in denoise.__all__)
    assert denoise.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]


def test_applying_and_measuring_import_nothing_slow():
    code = """import sys, numpy, denoise
image = numpy.random.default_rng(0).normal(100, 10, (64, 64))
denoise.apply(image), denoise.estimate_noise(image), dir(denoise)
print(*sys.modules)"""
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "onnxruntime" in imported
    assert not imported & {"sklearn", "scipy", "numba", "jinja2", "tqdm", "xarray", "dask"}
