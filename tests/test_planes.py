"""The hand-written filters, against plain library calls."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.transform import resize

from denoise import compiled, pyramid
from denoise.noise import padding
from denoise.noise.curve import ROOT_KNOTS as KNOTS
from denoise.noise.ranks import excess
from denoise.stages import guides, smoothing
from denoise.stages.smoothing import along

sides = st.integers(1, 40)


def random(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


@given(sides, sides)
def test_smoothing_and_padding_mirror_the_border(height, width):
    plane, taps = random(height, width), smoothing.window(1, 2, 3, 4, 3, 2, 1)
    expected = ndimage.convolve1d(ndimage.convolve1d(plane, taps, 0), taps, 1)
    np.testing.assert_allclose(smoothing.smooth(plane, taps), expected, atol=1e-6)
    np.testing.assert_allclose(pyramid.blur(plane), smoothing.smooth(plane, smoothing.BINOMIAL_3), atol=1e-6)
    np.testing.assert_array_equal(pyramid.repeated(plane, 2 * height, 2 * width), np.kron(plane, np.ones((2, 2))))
    np.testing.assert_array_equal(smoothing.pad(plane, 5), np.pad(plane, 5, "symmetric"))


@given(sides, sides)
def test_shrinking_averages_and_enlarging_is_bilinear(height, width):
    plane = random(height, width)
    even = np.pad(plane, ((0, height % 2), (0, width % 2)), "edge")
    small = pyramid.shrink(plane[None])
    np.testing.assert_allclose(small[0], even.reshape(len(even) // 2, 2, -1, 2).mean(axis=(1, 3)), atol=1e-6)
    expected = resize(small[0], even.shape, order=1, mode="edge")[:height, :width]
    np.testing.assert_allclose(pyramid.enlarge(small, height, width)[0], expected, atol=1e-6)


@given(st.integers(2, 30), st.integers(2, 30), st.integers(0, 3))
def test_excess_is_measured_from_the_ranked_neighbours(height, width, trim):
    plane, ring = random(height, width), [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
    low, high = (ndimage.rank_filter(plane, rank, footprint=ring, mode="mirror") for rank in (trim, 7 - trim))
    margin = 0.1 * (high - low)
    np.testing.assert_allclose(excess(plane, trim, 0.1), plane - plane.clip(low - margin, high + margin), atol=1e-6)


@pytest.mark.parametrize("shape", [(7, 7), (1, 40), (40, 1)], ids=str)
def test_the_least_flat_area_is_found_wherever_it_lies(shape):
    for corner in range(17):
        plane = 1 + random(56, 56)
        plane[corner : corner + shape[0], corner : corner + shape[1]] = 0
        np.testing.assert_array_equal(padding.Padding((0,)).find(plane)[0], plane == 0)


def test_vector_arithmetic_is_accurate():
    for x in np.geomspace(1e-4, 39, 200, dtype=np.float32):
        assert abs(compiled.exp(-x) / np.exp(-float(x)) - 1) < 1e-5
        assert abs(compiled.log(x) - np.log(float(x))) < 3e-6


def test_curves_interpolate_in_the_root_of_brightness():
    curve, brightness = random(len(KNOTS)), random(9, 50) * 1.4 - 0.2
    expected = np.interp(np.sqrt(brightness.clip(0)), np.sqrt(KNOTS), curve)
    np.testing.assert_allclose(along(curve, brightness), expected, atol=1e-5)


def test_block_transforms_give_back_a_picture_without_noise():
    plane = random(37, 45)
    for suggestion in guides.guides(plane, plane, np.full_like(plane, 1e-5)):
        assert np.abs(suggestion).max() < 1e-3


def test_each_second_opinion_improves_a_rough_estimate():
    clean = (0.5 + 0.2 * np.sign(np.sin(np.arange(96) / 3)) * np.ones((64, 1))).astype(np.float32)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape).astype(np.float32)
    rough = 0.5 + 0.7 * (clean - 0.5)
    suggested = guides.guides(noisy, rough, np.full_like(clean, 0.1))
    for correction in suggested[:2] + suggested[4:]:  # the other two count patches
        assert np.std(rough + correction - clean) < 0.9 * np.std(rough - clean)
