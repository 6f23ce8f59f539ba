import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from denoise.errors import DenoiseError
from denoise.series import array_series, filter_array, resolve_axes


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
    result = filter_array(array, axes, lambda series: lambda index, plane: plane[::-1])
    assert np.array_equal(result, expected)
    assert np.array_equal(array, before)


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
    assert filter_array(np.zeros((4, 5, 3)), None, lambda series: lambda index, plane: result) is result


def test_a_dask_array_is_read_one_plane_at_a_time():
    da = pytest.importorskip("dask.array")
    plane = array_series(da.ones((10**5, 500, 500), chunks=(100, 500, 500), dtype="u1"), "TYX").read((7,))
    assert isinstance(plane, np.ndarray)
    assert plane.shape == (500, 500)
