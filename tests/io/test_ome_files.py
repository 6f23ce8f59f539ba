import re

import numpy as np
import pytest
import tifffile
from filemakers import noisy, write_ome_set

from denoise.io import open_image
from denoise.io.batch import plan_outputs

pytestmark = pytest.mark.filterwarnings("ignore:.*reading array from closed file")  # tifffile, on any set


def flip_all(rewrite, source, output=None, **options):
    jobs = plan_outputs([source], output, overwrite=False, skip_existing=False).jobs
    notes = [note for path, target in jobs for note in rewrite(path, target, **options)[1]]
    return sorted(target for _, target in jobs), notes


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}])
def test_each_file_of_a_set_gets_its_own_picture(tmp_path, rewrite, options):
    planes = [noisy((16, 16)), noisy((16, 16), 2000), noisy((12, 12), 3000)]
    first, *_ = write_ome_set(tmp_path, planes, one_image=False, **options)
    outputs, notes = flip_all(rewrite, first)
    assert ([path.name for path in outputs], notes) == ([f"s{n}.denoised.ome.tif" for n in range(3)], [])
    for n, plane in enumerate(planes):
        assert np.array_equal(tifffile.imread(outputs[n], key=0), plane[::-1])
        assert np.array_equal(tifffile.imread(outputs[n], series=n), plane[::-1])
        assert re.findall('FileName="(.*?)"', tifffile.tiffcomment(outputs[n])) == [path.name for path in outputs]


@pytest.mark.parametrize("dtype", [None, "float32"])
@pytest.mark.parametrize("folder", [None, "out"])
@pytest.mark.parametrize("holder", [None, "s0.ome.tif", "s.companion.ome"])
def test_a_set_still_opens_as_one_from_any_of_its_files(tmp_path, rewrite, holder, folder, dtype):
    planes = noisy((3, 8, 9))
    sources = write_ome_set(tmp_path / "in", planes, holder)
    outputs, _ = flip_all(rewrite, sources[1], folder and tmp_path / folder, dtype=dtype, provenance="denoise")
    xml = None
    if holder == "s.companion.ome":
        companion = holder if folder else "s.denoised.companion.ome"
        assert f'MetadataFile="{companion}"' in tifffile.tiffcomment(outputs[2])
        xml = outputs[0].with_name(companion).read_text()
        assert ('Type="float"' in xml) == bool(dtype)
    with tifffile.TiffFile(outputs[0], omexml=xml) as after:
        assert (after.series[0].axes, after.series[0].dtype) == ("ZYX", dtype or "uint16")
        assert np.array_equal(after.asarray(), planes[:, ::-1])


def test_a_missing_file_of_a_set_is_named(tmp_path, rewrite):
    first, second = write_ome_set(tmp_path, noisy((2, 8, 9)))
    second.unlink()
    [output], [note] = flip_all(rewrite, first)
    assert np.array_equal(tifffile.imread(output, key=0), noisy((2, 8, 9))[0, ::-1])
    assert "s1.ome.tif" in note


def test_one_file_of_a_set_stands_alone_under_another_name(tmp_path, rewrite):
    _, second = write_ome_set(tmp_path, noisy((2, 8, 9)), "s0.ome.tif")
    with tifffile.TiffFile(rewrite(second, "b.ome.tif")[0]) as after:
        assert np.array_equal(after.asarray(), noisy((2, 8, 9))[1, ::-1])
        assert [part in after.ome_metadata for part in ('SizeX="0.25"', 'Name="GFP"', "s0.ome")] == [True, True, False]


def test_a_file_that_was_renamed_points_at_its_new_name(tmp_path, rewrite):
    [source] = write_ome_set(tmp_path, [noisy((8, 9))])
    output, notes = rewrite(source.rename(tmp_path / "renamed.ome.tif"), "b & c.ome.tif")
    assert ('FileName="b &amp; c.ome.tif"' in tifffile.tiffcomment(output), notes) == (True, [])
    assert np.array_equal(tifffile.imread(output), noisy((8, 9))[::-1])


def test_an_acquisition_that_was_stopped_early_keeps_its_channels_apart(tmp_path, rewrite, layouts):
    xml = tifffile.OmeXml()
    xml.addimage("u2", (4, 2, 8, 9), (8, 1, 1, 8, 9, 1), axes="TCYX")
    frames = noisy((5, 8, 9))
    tifffile.imwrite(tmp_path / "a.ome.tif", frames, description=xml.tostring(), metadata=None)
    assert layouts(tmp_path / "a.ome.tif") == [("ICYX", (2, 2)), ("YX", ())]
    assert np.array_equal(tifffile.imread(rewrite(tmp_path / "a.ome.tif")[0], key=range(5)), frames[:, ::-1])


@pytest.mark.parametrize(
    ("axes", "expected"),
    [("YX", "YX"), ("YXS", "YXS"), ("TZYXC", "TZCYX"), ("ZSYX", "ZYXS"), ("ICYX", "QCYX"), ("ETZYX", "ETZYX")],
)
def test_the_name_ome_tif_gets_valid_ome(tmp_path, pixels, rewrite, axes, expected):
    ome_types = pytest.importorskip("ome_types")
    array = pixels([{"Y": 5, "X": 6, "S": 4}.get(axis, 2) for axis in axes])
    np.save(tmp_path / "a.npy", array)
    with tifffile.TiffFile(rewrite(tmp_path / "a.npy", "b.ome.tif", change=np.copy, axes=axes)[0]) as after:
        assert (after.series[0].kind, after.series[0].axes) == ("ome", expected)
        assert np.array_equal(after.asarray(), array.transpose([axes.replace("I", "Q").index(a) for a in expected]))
        assert ome_types.from_xml(after.ome_metadata).images[0].pixels.size_x == 6


def test_an_imagej_stack_takes_its_voxel_size_into_ome(tmp_path, rewrite):
    metadata = {"axes": "ZYX", "unit": "nm", "spacing": 500}
    tifffile.imwrite(tmp_path / "a.tif", noisy((3, 8, 9)), imagej=True, resolution=(0.004, 0.004), metadata=metadata)
    xml = tifffile.tiffcomment(rewrite(tmp_path / "a.tif", "b.ome.tif")[0])
    assert ('PhysicalSizeX="0.25"' in xml, 'PhysicalSizeZ="0.5"' in xml) == (True, True)


def test_significant_bits_give_white(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", noisy((8, 9)), metadata={"SignificantBits": 12})
    with open_image(tmp_path / "a.ome.tif") as image:
        assert image.series[0].white == 4095
