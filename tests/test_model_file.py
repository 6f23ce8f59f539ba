"""Model files: what they hold, what is refused, and that released ones go on opening."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenery import load, noisy, picture

import denoise
from denoise.cli.report import summary
from denoise.model import builtin

KEPT = Path(__file__).parent / "models"
MODELS = sorted(path for path in KEPT.glob("format-*/*.npz") if not path.stem.endswith("-pixels"))
IMAGE = noisy(picture())


def altered(source, target, change):
    arrays = dict(np.load(source))
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(target, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return target


def recorded(path):
    if (pixels := path.with_name(f"{path.stem}-pixels.npz")).exists():
        return np.load(pixels)["input"], np.load(pixels)["output"]
    return (load(path.with_name(f"{path.stem}-{side}.png")) for side in ("input", "output"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_kept_models_open_save_again_and_give_their_recorded_output(path, tmp_path):
    first, (image, output) = denoise.load(path), recorded(path)
    first.save(tmp_path / "again.npz")
    for model in (first, denoise.load(tmp_path / "again.npz")):
        result = model.apply(image, adapt=False, axes={"channels": "CYX", "stack": "TYX"}.get(path.stem))
        difference = np.nan_to_num(np.abs(result.astype(float) - output))
        assert np.array_equal(np.isnan(result), np.isnan(output))
        # Another processor's last bit can turn one of the pilot's bytes, which is a sixteenth of the level.
        assert difference.max() <= (1 if path.parent.name == "format-1" else 4)
        assert difference.mean() < (0.01 if path.parent.name == "format-1" else 0.1)
        assert model.report == json.loads(np.load(path)["header"].tobytes())["root"]["record"]
        assert "Chosen" in summary(model)


def test_the_kept_models_have_stages_to_run():
    mlp, stack = (denoise.load(KEPT / f"format-2/{name}.npz").calibration.channels[0] for name in ("mlp", "stack"))
    assert [type(each.stages[0].regressors[0]).__name__ for each in (mlp.filter, stack.for_stacks)] == [
        "Perceptron",
        "GatedLinear",
    ]


def test_a_model_keeps_its_own_pilot_when_the_shipped_one_changes(model_file, monkeypatch):
    expected = denoise.load(model_file).apply(IMAGE)
    monkeypatch.setattr(builtin, "pilot", None)
    np.testing.assert_array_equal(denoise.load(model_file).apply(IMAGE), expected)


def test_format_1_models_stay_plane_by_plane():
    model, stack = denoise.load(KEPT / "format-1/rbf.npz"), np.stack([noisy(picture(), seed=k) for k in range(3)])
    np.testing.assert_array_equal(model.apply(stack, axes="TYX", adapt=False)[1], model.apply(stack[1], adapt=False))


def test_saving_changes_nothing(grey_model, model_file):
    loaded = denoise.load(model_file)
    np.testing.assert_array_equal(loaded.apply(IMAGE / 255), grey_model.apply(IMAGE / 255))
    assert loaded.report == grey_model.report


def test_applying_does_not_import_scikit_learn(model_file):
    script = (
        "import sys, numpy, denoise; denoise.load(sys.argv[1]).apply(numpy.random.rand(99, 99)); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, model_file], text=True).split()
    assert "denoise.stages.cascade" in modules
    assert not {"sklearn", "skimage", "matplotlib", "dask", "numba", "scipy", "torch", "onnx"} & set(modules)


def first_stage(header):
    return header["root"]["channels"][0]["filter"]["stages"][0]


def first_regressor(header):
    return first_stage(header)["regressors"][0]


def weights(header):
    return first_regressor(header)["weights"]["array"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, a: h.update(version=3), "newer denoise"),
        (lambda h, a: h.update(format="other"), "not a denoise model"),
        (lambda h, a: a.update({weights(h): a[weights(h)][:, 1:]}), "do not fit"),
        (lambda h, a: a.update({weights(h): a[weights(h)] * np.nan}), "damaged"),
        (lambda h, a: a.update({weights(h): np.array([{}])}), "damaged"),
        (lambda h, a: a.pop(weights(h)), "damaged"),
        (lambda h, a: first_regressor(h).update(kind="Popen"), "unknown kind"),
        (lambda h, a: first_regressor(h).update(sigma="wide"), "damaged"),
        (lambda h, a: first_regressor(h).update(graph="Add"), "unknown field"),
        (lambda h, a: first_stage(h).update(blocks=["tomorrow's"]), "unknown kind"),
        (lambda h, a: first_stage(h).update(scale=2), "do not fit"),
        (lambda h, a: h["root"].update(pilot=None), "do not fit"),
        (lambda h, a: h["root"]["pilot"]["layers"].pop("exit.bias"), "do not fit"),
    ],
)
def test_altered_files_are_refused_by_name(tmp_path, change, message):
    with pytest.raises(denoise.DenoiseError, match=rf"odd\.npz.*{message}"):
        denoise.load(altered(KEPT / "format-2/colour.npz", tmp_path / "odd.npz", change))


def test_cut_off_foreign_and_missing_files_are_refused_by_name(model_file, tmp_path):
    (tmp_path / "cut.npz").write_bytes(model_file.read_bytes()[:5000])
    np.savez(tmp_path / "foreign.npz", x=np.ones(3))
    for name in ("cut.npz", "foreign.npz", "missing.npz"):
        with pytest.raises(denoise.DenoiseError, match=name):
            denoise.load(tmp_path / name)


def test_a_huge_array_is_refused_from_its_header(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("a0.npy", header.getvalue())
    with pytest.raises(denoise.DenoiseError, match="larger than a model may be"):
        denoise.load(tmp_path / "huge.npz")


def places(tree):
    """Every member of the header's tree, as its container and key. The record is only ever shown."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list) and key not in ("record", "layers"):
            yield from places(value)


def works_or_is_refused(path):
    try:
        result = denoise.load(path).apply(IMAGE[:40, :40], adapt=False)
    except denoise.DenoiseError as error:
        assert str(error)
    else:
        assert result.shape == (40, 40)


ODD = st.sampled_from(
    [None, True, -1, 0, 3, 10**400, 1e-320, 1e308, "", "x", [], [0], {}, {"array": "a1"}, {"array": "header"}]
)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("released", [False, True])
@settings(max_examples=100)
@given(st.integers(0, 10**6), ODD, st.booleans())
def test_any_changed_member_works_or_is_refused(tmp_path_factory, released, place, value, reshape):
    def change(header, arrays):
        container, key = (members := list(places(header)))[place % len(members)]
        if reshape and key == "array":
            arrays[container[key]] = [np.ravel, np.transpose, lambda a: a[:0], lambda a: a[0]][place % 4](
                arrays[container[key]]
            )
        else:
            container[key] = value

    source = KEPT / ("format-1/svr.npz" if released else "format-2/mlp.npz")
    works_or_is_refused(altered(source, tmp_path_factory.getbasetemp() / "fuzzed.npz", change))


@given(st.integers(0, 10**6), st.binary(min_size=1, max_size=8))
def test_any_changed_bytes_work_or_are_refused(tmp_path_factory, place, garbage):
    content, path = (
        bytearray((KEPT / "format-1/book-rbf.npz").read_bytes()),
        tmp_path_factory.getbasetemp() / "bytes.npz",
    )
    content[place % len(content) : place % len(content) + len(garbage)] = garbage
    path.write_bytes(content)
    works_or_is_refused(path)
