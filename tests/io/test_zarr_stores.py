import sys
from dataclasses import replace

import numpy as np
import pytest

from denoise.errors import DenoiseError
from denoise.io import open_image

zarr = pytest.importorskip("zarr")


def flip(source, output, dtype=None, axes=None, **options):
    def flipped(series):
        lazy = np.flip(series.lazy, series.layout.index("Y")).astype(dtype or series.dtype)
        return replace(series, lazy=lazy, dtype=lazy.dtype)

    with open_image(source, axes) as image:
        return image.write(output, [flipped(series) for series in image.series], **options)


def write_ome(path, array, version):
    axes = [{"name": "c", "type": "channel"}, {"name": "y", "type": "space"}, {"name": "x", "type": "space"}]
    ome = {"multiscales": [{"axes": axes, "datasets": [{"path": "0"}, {"path": "1"}]}]}
    root = zarr.create_group(path, zarr_format=version, attributes=ome if version == 2 else {"ome": ome})
    nested = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    options = nested if version == 2 else {"shards": (1, 16, 16), "dimension_names": list("cyx")}
    for name, data in (("0", array), ("1", array[:, ::2, ::2]), ("labels/cells/0", array % 3)):
        root.create_array(name, data=data, chunks=(1, 8, 8), **options)
    root["labels/cells"].attrs.update(root.attrs.asdict())


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_ome_zarr_keeps_metadata_and_labels_and_rebuilds_levels(tmp_path, pixels, layouts, version, dtype):
    source, output, array = tmp_path / "a.zarr", tmp_path / "b.zarr", pixels((2, 20, 35))
    write_ome(source, array, version)
    if version == 2:
        zarr.consolidate_metadata(source)
    flip(source, output, dtype)
    before, after = zarr.open(source, mode="r"), zarr.open(output, mode="r")
    assert layouts(output) == [("CYX", (2,))]
    assert after.attrs.asdict() == before.attrs.asdict()
    assert (after["0"].dtype, after["0"].shards) == (dtype, before["0"].shards)
    assert dtype != "uint8" or after["0"].metadata.to_dict() == before["0"].metadata.to_dict()
    assert np.array_equal(after["0"][:], array[:, ::-1])
    assert np.array_equal(after["labels/cells/0"][:], array % 3)
    means = np.pad(array[:, ::-1], ((0, 0), (0, 0), (0, 1)), "edge").reshape(2, 10, 2, 18, 2).mean((2, 4))
    assert np.abs(after["1"][:] - means).max() <= 0.5


def test_a_plain_stack_needs_its_axes(tmp_path, pixels):
    source, output, array = tmp_path / "a.zarr", tmp_path / "b.zarr", pixels((2, 9, 9), "int16")
    zarr.create_array(source, data=array, chunks=(1, 5, 5), attributes={"unit": "um"})
    with pytest.raises(DenoiseError, match="`axes`"):
        flip(source, output)
    flip(source, output, axes="ZYX")
    assert np.array_equal(zarr.open(output)[:], array[:, ::-1])
    assert zarr.open(output).attrs["unit"] == "um"


def test_a_damaged_chunk_leaves_no_output(tmp_path, pixels):
    source = tmp_path / "a.zarr"
    zarr.create_array(source, data=pixels((9, 9)), chunks=(9, 9))
    (source / "c/0/0").write_bytes(b"cut")
    with pytest.raises(DenoiseError, match=r"a\.zarr: damaged"):
        flip(source, tmp_path / "b.zarr")
    assert list(tmp_path.iterdir()) == [source]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(DenoiseError, match=r"\[dask\]"):
        flip(tmp_path / "a.zarr", tmp_path / "b.zarr")


def test_a_result_that_is_only_planes_is_stored(tmp_path, pixels, rewrite):
    array = pixels((2, 9, 9, 4))
    zarr.create_array(tmp_path / "a.zarr", data=array, chunks=(2, 5, 5, 2))
    output, _ = rewrite(tmp_path / "a.zarr", axes="TYXS")
    assert np.array_equal(zarr.open(output)[:], np.concatenate([array[:, ::-1, :, :3], array[..., 3:]], axis=3))


def test_a_label_image_outside_labels_is_copied(tmp_path, pixels):
    source, output, array = tmp_path / "a.zarr", tmp_path / "b.zarr", pixels((2, 20, 36))
    zarr.create_group(source, zarr_format=2)
    for name in ("raw", "nuclei"):
        write_ome(source / name, array, 2)
    zarr.open(source / "nuclei").attrs["image-label"] = {}
    assert "nuclei" in flip(source, output)[0]
    assert np.array_equal(zarr.open(output / "raw/0")[:], array[:, ::-1])
    assert np.array_equal(zarr.open(output / "nuclei/1")[:], array[:, ::2, ::2])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:Object at METADATA")
def test_a_new_type_reaches_every_summary_and_the_xml(tmp_path, pixels, version):
    source, output, array = tmp_path / "a.zarr", tmp_path / "b.zarr", pixels((1, 16, 16))
    zarr.create_group(source, zarr_format=version).create_group("OME")
    write_ome(source / "0", array, version)
    (source / "OME/METADATA.ome.xml").write_text('<OME><Pixels Type="uint8" SignificantBits="8"/></OME>')
    zarr.consolidate_metadata(source / "0")
    zarr.consolidate_metadata(source)
    flip(source, output, "float32", provenance="denoise 1")
    for group, name in ((output, "0/0"), (output / "0", "0")):
        assert np.array_equal(zarr.open_consolidated(group, mode="r")[name][:], array[:, ::-1])
    assert 'Type="float" SignificantBits="32"' in (output / "OME/METADATA.ome.xml").read_text()
    assert zarr.open(output, mode="r").attrs["denoise"] == "denoise 1"


def test_two_pyramids_may_share_their_full_resolution(tmp_path, pixels):
    source, output, array = tmp_path / "a.zarr", tmp_path / "b.zarr", pixels((1, 16, 16))
    write_ome(source, array, 2)
    root = zarr.open(source)
    root.create_array("other", data=array[:, ::2, ::2])
    [first] = root.attrs["multiscales"]
    root.attrs["multiscales"] = [first, first | {"datasets": [{"path": "0"}, {"path": "other"}]}]
    flip(source, output)
    means = array[:, ::-1].reshape(1, 8, 2, 8, 2).mean((2, 4))
    assert all(np.abs(zarr.open(output)[name][:] - means).max() <= 0.5 for name in ("1", "other"))


def test_a_filter_that_would_wrap_the_result_is_dropped(tmp_path, rewrite):
    narrow = pytest.importorskip("numcodecs").FixedScaleOffset(0, 1, "f4", "u1")
    zarr.create_array(tmp_path / "a.zarr", data=np.full((4, 4), 255, "f4"), zarr_format=2, filters=[narrow])
    output, notes = rewrite(tmp_path / "a.zarr", change=lambda plane: plane + 1.5)
    assert (zarr.open(output)[:] == 256.5).all()
    assert "FixedScaleOffset" in notes[0]
