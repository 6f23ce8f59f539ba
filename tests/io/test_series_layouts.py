from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from denoise.errors import DenoiseError
from denoise.series import array_series, from_layout, resolve_axes, to_array, to_layout


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(["YX", "YXS", "ZYX", "TCYX", "ZCYXS"]).flatmap(st.permutations), st.data())
def test_any_axis_order_filters_the_picture_and_spares_alpha(order, data):
    axes = "".join(order)
    shape = tuple(data.draw(st.integers(1, 4)) for _ in axes)
    dtype = data.draw(st.sampled_from(["u1", ">u2", "i4", "f4"]))
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    before = array.copy()
    expected = np.flip(array, axes.index("Y")).copy()
    if "S" in axes and shape[axes.index("S")] in (2, 4):
        np.moveaxis(expected, axes.index("S"), 0)[-1] = array.take(-1, axes.index("S"))
    series = array_series(array, axes)
    result = to_array(replace(series, read=lambda index: series.read(index)[::-1]), array, axes)
    assert np.array_equal(result, expected)
    assert np.array_equal(array, before)
    lazy = pytest.importorskip("dask.array").from_array(array.astype(series.dtype))
    flipped = np.flip(to_layout(lazy, axes), series.layout.index("Y"))
    assert np.array_equal(from_layout(flipped, lazy, axes).compute(scheduler="sync"), expected)


def test_transparent_pixels_are_excluded():
    array = np.ones((4, 2, 3, 5), "u1")
    array[3, 1, 0, 2] = 0
    series = array_series(array, "STYX")
    assert series.excluded((0,)) is None
    assert np.argwhere(series.excluded((1,))).tolist() == [[0, 2]]


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((5, 6, 7), None), ((5, 6), "ZYX"), ((5, 6), "YY"), ((5, 6, 7), "YXS"), ((0, 3), None)],
)
def test_unclear_axes_are_refused(shape, axes):
    with pytest.raises(DenoiseError):
        resolve_axes(shape, axes)


def test_channels_follow_the_c_axis():
    series = array_series(np.zeros((2, 5, 6, 3)), "tyxc")
    assert (series.layout, series.colour, series.channels) == ("TCYX", False, 3)
    assert [series.channel(index) for index in series.indices()] == [0, 1, 2, 0, 1, 2]


def test_a_single_plane_is_not_copied():
    result = np.ones((4, 5, 3))
    array = np.zeros((4, 5, 3))
    assert to_array(replace(array_series(array, None), read=lambda index: result), array, None) is result


def test_a_dask_array_is_read_one_plane_at_a_time():
    da = pytest.importorskip("dask.array")
    plane = array_series(da.ones((10**5, 500, 500), chunks=(100, 500, 500), dtype="u1"), "TYX").read((7,))
    assert isinstance(plane, np.ndarray)
    assert plane.shape == (500, 500)
