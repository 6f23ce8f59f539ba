"""Applying a model to arrays: layouts, units and tiles."""

import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenery import noisy, pairs, peppered, picture, psnr, quick
from scipy import ndimage

import denoise
from denoise.model import builtin as shipped
from denoise.model import denoising, region
from denoise.pilot import estimate
from denoise.shipped import MODELS
from denoise.stages import cascade

CLEAN = picture("camera")
IMAGE = noisy(CLEAN)
DTYPES = ["u1", "i1", "u2", ">u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"]


def in_small_tiles(monkeypatch, side, model, image, **options):
    with monkeypatch.context() as patch:
        patch.setattr(denoising, "_REGIONS", dict.fromkeys(denoising._REGIONS, (2 * side, 3 * side)))
        patch.setattr(cascade, "_NARROW_VALUES", 6 * side**2)
        for module, name in ((cascade, "_WIDE_TILE"), (region, "TILE"), (estimate, "_TILE"), (estimate, "_FINE_TILE")):
            patch.setattr(module, name, (side, side))
        return model.apply(image, jobs=2, **options)


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from(DTYPES), st.sampled_from([(), (1,), (3,), (4,)]))
def test_any_array_comes_back_in_kind(grey_model, builtin, height, width, dtype, samples):
    image = np.random.default_rng(0).uniform(0, 120, (height, width, *samples)).astype(dtype)
    before = image.copy()
    for model in (grey_model, builtin):
        result = model.apply(image)
        assert (result.shape, result.dtype) == (image.shape, image.dtype.newbyteorder("="))
        assert np.isfinite(result).all()
        np.testing.assert_array_equal(model.apply(image, strength=0), before)
    np.testing.assert_array_equal(image, before)


@pytest.mark.parametrize("shape", [(1, 1), (3, 1000), (100, 100), (70, 70, 3)])
def test_constant_images_stay_as_they_are(grey_model, impulse_model, builtin, shape):
    for model in (grey_model, impulse_model, builtin):
        for value in (0, 9, 255):
            image = np.full(shape, value, np.uint8)
            np.testing.assert_array_equal(model.apply(image, adapt=False), image)


def test_a_thin_strip_is_denoised(grey_model):
    flat = np.full((3, 1000), 100.0)
    assert psnr(flat, grey_model.apply(noisy(flat))) > psnr(flat, noisy(flat)) + 6


@pytest.mark.parametrize(
    "name", ["builtin", "grey_model", "colour_model", "impulse_model", "best_model", "no_pilot_model"]
)
def test_tiled_equals_whole(request, monkeypatch, name):
    model, colour = request.getfixturevalue(name), name == "colour_model"
    clean = np.tile(picture(colour=colour), (3, 4, 1)[: 2 + colour])[:403, :701]
    image = (peppered if name == "impulse_model" else noisy)(clean).astype(np.float32)
    image[200:230, 340:400], image[-40:, :300] = np.nan, -500
    whole = in_small_tiles(monkeypatch, 2000, model, image, strength=1.5)
    np.testing.assert_allclose(in_small_tiles(monkeypatch, 120, model, image, strength=1.5), whole, atol=0.01)


def test_tiled_equals_whole_with_correlated_noise(builtin, monkeypatch):
    clean, rng = np.tile(CLEAN, (3, 4))[:403, :701], np.random.default_rng(0)
    image = (clean + ndimage.gaussian_filter(rng.normal(0, 50, clean.shape), 0.9)).astype(np.float32)
    assert denoise.estimate_noise(image).correlated
    tiled, whole = (in_small_tiles(monkeypatch, side, builtin, image) for side in (120, 2000))
    np.testing.assert_allclose(tiled, whole, atol=0.01)


@settings(max_examples=12)
@given(st.integers(20, 420), st.integers(20, 420), st.integers(48, 300))
def test_any_tile_size_gives_the_same_result(grey_model, height, width, side):
    image = noisy(np.tile(CLEAN, (3, 3))[:height, :width]).astype(np.float32)
    tiled = in_small_tiles(pytest.MonkeyPatch(), side, grey_model, image)
    np.testing.assert_allclose(tiled, grey_model.apply(image, jobs=1), atol=0.01)


@pytest.mark.parametrize("name", ["grey_model", "colour_model", "best_model", "no_pilot_model"])
def test_a_pixel_changes_nothing_beyond_the_halo(request, name):
    fitted = request.getfixturevalue(name).calibration.channels[0].filter
    planes = np.random.default_rng(0).normal(0.5, 0.1, (len(fitted.noise.levels[0]), 48, 720)).astype(np.float32)
    before = fitted.estimate(estimate.Noisy(planes), np.s_[0:48, 0:720], 1)
    planes[:, :, 360:368] += 0.3
    after = fitted.estimate(estimate.Noisy(planes), np.s_[0:48, 0:720], 1)
    changed = np.flatnonzero(np.abs(after - before).max(axis=(0, 1)) > 1e-6)
    reach = max(360 - changed[0], changed[-1] - 367)
    assert fitted.halo / 4 < reach <= fitted.halo


def test_the_shipped_models_are_small_and_within_their_stated_halo(builtin):
    assert sum(path.stat().st_size for path in MODELS.iterdir()) < 15_000_000
    for image in (IMAGE, noisy(picture(colour=True))):
        for effort in ("normal", "best"):
            assert builtin.plan(image, effort=effort)[0].filter.halo <= shipped.halo(image.ndim == 3, effort)


@pytest.mark.parametrize(
    ("dtype", "factor"), [("u2", 257), ("u2", 256), ("u2", 16), ("f4", 1 / 255), ("f8", 1), ("i4", 257)]
)
def test_the_same_picture_in_other_units(grey_model, impulse_model, caplog, dtype, factor):
    for model, image in ((grey_model, IMAGE), (impulse_model, peppered(CLEAN))):
        result = model.apply((image * float(factor)).astype(dtype)) / factor
        assert psnr(CLEAN, result) > psnr(CLEAN, model.apply(image)) - 0.1
    assert not caplog.records  # it did not have to adapt


def test_a_dim_16_bit_picture_is_told_from_a_bright_14_bit_one(grey_model, caplog):
    caplog.set_level(logging.INFO, "denoise")
    dim = np.rint(257 * np.minimum(noisy(CLEAN / 8), 63.0)).astype(np.uint16)
    grey_model.apply(dim, adapt=False)
    assert "full scale of 65535" in caplog.text
    np.testing.assert_array_equal(
        grey_model.apply(dim, adapt=False), grey_model.apply(dim, adapt=False, full_scale=65535)
    )


def test_stating_the_range_does_not_rescale_a_dim_calibration():
    model = quick(*([image * np.uint16(4) for image in side] for side in pairs()))  # a 12-bit camera, dimly lit
    image = IMAGE * np.uint16(4)
    np.testing.assert_array_equal(model.apply(image, adapt=False, full_scale=4095), model.apply(image))


def test_a_faint_signal_on_a_large_offset(builtin):
    for dtype in (np.float64, np.int32):
        result = builtin.apply(IMAGE.astype(dtype) - 2_000_000_000)
        assert psnr(CLEAN, result + 2_000_000_000) > psnr(CLEAN, builtin.apply(IMAGE)) - 0.1


def test_more_precision_keeps_the_brightness(grey_model):
    plain, deep, floats = (grey_model.apply(IMAGE, dtype=dtype) for dtype in (None, np.uint16, np.float32))
    assert np.abs(deep / 257 - plain).max() <= 0.51
    assert np.abs(floats.clip(0, 255) - plain).max() <= 0.5
    assert len(np.unique(deep)) > 5000
    np.testing.assert_array_equal(grey_model.apply(IMAGE / 255, strength=0, dtype=np.uint8), IMAGE)


def test_nan_and_infinity_stay_and_do_not_spread(grey_model, builtin):
    image = IMAGE.astype(np.float32)
    image[10, 10], image[50:120, 60:130], image[150, 20] = np.inf, np.nan, -np.inf
    known = np.isfinite(image)
    for model in (grey_model, builtin):
        result = model.apply(image)
        np.testing.assert_array_equal(result[~known], image[~known])
        assert psnr(CLEAN[known], result[known]) > psnr(CLEAN[known], model.apply(IMAGE)[known]) - 0.5


def test_channels_are_never_mixed(builtin):
    stack = np.stack([IMAGE, noisy(picture(), 6), np.zeros_like(IMAGE)], axis=-1)
    for axes in ("YXC", "YXS"):  # with an empty channel, RGB is a merge
        result = builtin.apply(stack, axes=axes)
        for c in range(3):
            np.testing.assert_array_equal(result[..., c], builtin.apply(stack[..., c]))


def test_a_stack_is_measured_once_and_does_not_flicker(builtin, caplog):
    caplog.set_level(logging.INFO, "denoise")
    stack = np.stack([IMAGE, noisy(picture()), IMAGE])
    stack[2, :20] = 0
    result = builtin.apply(stack, axes="TYX", neighbours=False)
    assert len(caplog.records) == 1
    assert np.abs(result[0, 160:].astype(int) - result[2, 160:]).max() <= 1
    with pytest.raises(denoise.DenoiseError, match="axes"):
        builtin.apply(stack)


def test_grey_and_colour_meet(grey_model, colour_model, caplog):
    np.testing.assert_array_equal(grey_model.apply(np.dstack([IMAGE] * 3)), np.dstack([grey_model.apply(IMAGE)] * 3))
    image = noisy(picture(colour=True))
    np.testing.assert_array_equal(grey_model.apply(image)[..., 2], grey_model.apply(image[..., 2]))
    assert psnr(CLEAN, colour_model.apply(IMAGE)) > psnr(CLEAN, IMAGE) + 6
    assert "for colour images" in caplog.text
    with pytest.raises(denoise.DenoiseError, match="for colour images"):
        colour_model.apply(IMAGE, adapt=False)


def test_strength_goes_from_the_input_to_smoother_than_usual(grey_model):
    roughness = [np.diff(grey_model.apply(IMAGE, strength=s).astype(float)).std() for s in (0, 0.5, 1, 2)]
    assert roughness == sorted(set(roughness), reverse=True)
    with pytest.raises(denoise.UsageError, match="strength"):
        grey_model.apply(IMAGE, strength=-1)


def test_luma_and_chroma_have_their_own_strengths(builtin):
    image = noisy(picture(colour=True)).astype(np.float32)
    full, grey, colours = (builtin.apply(image, **options) - image for options in ({}, {"chroma": 0}, {"luma": 0}))
    assert np.ptp(grey, axis=2).max() < 1e-3 < grey.std()
    assert np.abs(colours.mean(axis=2)).max() < 1e-3 < colours.std()
    np.testing.assert_allclose(grey + colours, full, atol=1e-3)


def test_a_stated_level_replaces_the_measured_one(builtin, grey_model):
    for model in (builtin, grey_model):
        assert model.plan(IMAGE, level=4)[0].level == pytest.approx(4)
        assert np.std(model.apply(IMAGE, level=4) - 1.0 * IMAGE) < 6
        assert psnr(CLEAN, model.apply(IMAGE, level=24)) > psnr(CLEAN, IMAGE) + 7


def test_the_plan_says_what_was_decided(builtin, grey_model):
    (plan,) = grey_model.plan(IMAGE * np.uint16(16))
    assert (plan.model, plan.adapted, plan.level) == ("calibration", False, pytest.approx(16 * 24, rel=0.1))
    assert "full scale of 4095" in plan.reasons["units"]
    (plan,) = grey_model.plan(peppered(CLEAN))
    assert (plan.model, plan.adapted) == ("builtin", True)
    assert "fell back to the built-in model" in plan.note
    assert "nothing was filtered" in builtin.plan(np.zeros((50, 50)))[0].note


def test_the_large_pilot_is_cleaner(builtin):
    assert psnr(CLEAN, builtin.apply(IMAGE, effort="best")) > psnr(CLEAN, builtin.apply(IMAGE)) + 0.05
