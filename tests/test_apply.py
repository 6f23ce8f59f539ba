"""Applying a model to arrays: layouts, units and tiles."""

import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenery import noisy, pairs, peppered, picture, psnr, quick

import denoise
from denoise.model import builtin as shipped
from denoise.model.archive import read
from denoise.model.cascade import Cascade
from denoise.model.choosing import Request
from denoise.series import array_series
from denoise.shipped import MODELS

CLEAN = picture("camera")
IMAGE = noisy(CLEAN)
DTYPES = ["u1", "i1", "u2", ">u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"]


def treatment_of(model, image):
    chosen = []
    model.prepare(array_series(image, None), Request(adapt=False), chosen=chosen.append)
    return chosen[0]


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


@pytest.mark.parametrize("name", ["grey_model", "colour_model", "impulse_model", "best_model"])
def test_tiled_equals_whole(request, name):
    model, colour = request.getfixturevalue(name), name == "colour_model"
    clean = np.tile(picture(colour=colour), (3, 4, 1)[: 2 + colour])[:563, :701]
    image = (peppered if name == "impulse_model" else noisy)(clean).astype(np.float32)
    image[300:330, 340:400] = np.nan
    treatment, whole, tiled = treatment_of(model, image), np.empty_like(image), np.empty_like(image)
    treatment.fill(whole, (0, 0), image, (0, 0), tile=1000)
    treatment.fill(tiled, (0, 0), image, (0, 0), jobs=2, tile=200)
    np.testing.assert_allclose(tiled, whole, atol=0.01)


@given(st.integers(20, 420), st.integers(20, 420), st.integers(48, 300))
def test_any_tile_size_gives_the_same_result(grey_model, height, width, tile):
    image = noisy(np.tile(CLEAN, (3, 3))[:height, :width]).astype(np.float32)
    tiled = np.empty_like(image)
    treatment_of(grey_model, image).fill(tiled, (0, 0), image, (0, 0), tile=tile)
    np.testing.assert_allclose(tiled, grey_model.apply(image, adapt=False, jobs=1), atol=0.01)


def test_shipped_cascades_reach_no_further_than_declared():
    cascades = [read(path, Cascade) for path in MODELS.glob("*-*.npz")]
    assert len(cascades) == 8
    assert all(cascade.reach <= shipped.reach(cascade.colour) for cascade in cascades)
    assert sum(path.stat().st_size for path in MODELS.iterdir()) < 5_000_000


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
    result = builtin.apply(stack, axes="TYX")
    assert len(caplog.records) == 1
    assert np.abs(result[0, 120:].astype(int) - result[2, 120:]).max() <= 1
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
