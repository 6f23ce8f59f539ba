"""Model files: what they hold, what is refused, and that released ones go on opening."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scenery import load, noisy, picture

import denoise

KEPT = Path(__file__).parent / "models"
IMAGE = noisy(picture())


def altered(source, target, change):
    arrays = dict(np.load(source))
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(target, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return target


@pytest.mark.parametrize("name", ["svr", "mlp", "rbf", "best", "colour", "book-svr", "book-mlp", "book-rbf"])
def test_format_1_models_give_their_recorded_output(name):
    folder = KEPT / "format-1"
    model = denoise.load(folder / f"{name}.npz")
    result = model.apply(load(folder / f"{name}-input.png"), adapt=False)
    difference = np.abs(result.astype(int) - load(folder / f"{name}-output.png"))
    assert difference.max() <= 1
    assert difference.mean() < 0.01
    assert model.report["chosen"] in model.report["trials"]


def test_saving_changes_nothing(grey_model, model_file):
    loaded = denoise.load(model_file)
    np.testing.assert_array_equal(loaded.apply(IMAGE / 255), grey_model.apply(IMAGE / 255))
    assert loaded.report == grey_model.report


def test_applying_does_not_import_scikit_learn(model_file):
    script = "import sys, numpy, denoise; denoise.load(sys.argv[1]).apply(numpy.eye(99)); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, model_file], text=True).split()
    assert "denoise.model.cascade" in modules
    assert not {"sklearn", "skimage", "matplotlib", "dask"} & set(modules)


def first_regressor(header):
    return header["root"]["channels"][0]["filter"]["stages"][0]["regressors"][0]


def weights(header):
    return first_regressor(header)["weights"]["array"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, a: h.update(version=2), "newer denoise"),
        (lambda h, a: h.update(format="other"), "not a denoise model"),
        (lambda h, a: a.update({weights(h): a[weights(h)][:, 1:]}), "do not fit"),
        (lambda h, a: a.update({weights(h): a[weights(h)] * np.nan}), "damaged"),
        (lambda h, a: a.update({weights(h): np.array([{}])}), "damaged"),
        (lambda h, a: a.pop(weights(h)), "damaged"),
        (lambda h, a: first_regressor(h).update(type="Popen"), "damaged"),
        (lambda h, a: first_regressor(h).update(sigma="wide"), "damaged"),
        (lambda h, a: h["root"]["channels"][0]["filter"]["stages"].reverse(), "do not fit"),
    ],
)
def test_altered_files_are_refused_by_name(model_file, tmp_path, change, message):
    with pytest.raises(denoise.DenoiseError, match=rf"odd\.npz.*{message}"):
        denoise.load(altered(model_file, tmp_path / "odd.npz", change))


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
