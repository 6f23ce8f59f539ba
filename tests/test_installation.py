"""What the program needs of the place where it runs, and what it leaves alone there."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from scenery import ROOT, noisy, picture, run, save
from threadpoolctl import threadpool_info, threadpool_limits

from denoise import parallel

LOOP = """import numpy
from denoise.stages.smoothing import pad
print(pad(numpy.ones((2, 2), "f4"), 1).sum(), len(pad.stats.cache_hits))"""


def loop(environment, before=""):
    """The sum that a compiled loop gives, and whether it came from the cache."""
    return subprocess.check_output(
        [sys.executable, "-c", before + LOOP], env=os.environ | environment, text=True
    ).split()


def test_compiled_loops_survive_a_damaged_cache_and_an_upgrade(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert loop(cache) == ["16.0", "0"]
    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(b"")
    assert loop(cache) == ["16.0", "0"]
    assert loop(cache) == ["16.0", "1"]
    assert loop(cache, "from denoise import compiled; compiled._shared_code = lambda: 1; ") == ["16.0", "0"]


def test_compiled_loops_run_with_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()  # nothing can be made under a file, even by root
    nowhere = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file/cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert loop(nowhere) == ["16.0", "0"]


def test_applying_stores_no_identifier_and_nothing_else_in_the_home(tmp_path):
    save(tmp_path / "a.png", noisy(picture()))
    (home := tmp_path / "home").mkdir()
    run(
        "apply",
        "a.png",
        cwd=tmp_path,
        env={"HOME": str(home), "XDG_CACHE_HOME": str(home), "ORT_DISABLE_TELEMETRY": "0", "CI": ""},
    )
    assert not list(home.iterdir())


def test_the_callers_blas_limits_are_left_alone(builtin):
    def threads(_=None):
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(3, "blas"), ThreadPoolExecutor(3) as pool:
        before = threads()
        list(pool.map(builtin.apply, [noisy(picture())] * 4))
        assert threads() == before != {1}


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_containers_quota_limits_the_threads(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(parallel, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    assert parallel.cores() == cores


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_worker_can_denoise_after_its_parent_has():
    script = """import multiprocessing, numpy as np, denoise
def work(seed):
    return denoise.apply(np.random.default_rng(seed).normal(100, 9, (400, 400)), jobs=2).sum()
first = work(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map(work, [0]) == [first]
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True, timeout=60)


def test_the_docstrings_examples_run():
    names = ("model/model.py", "calibration/calibrate.py", "calls.py", "estimator.py")
    modules = [ROOT / "denoise" / name for name in names]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--doctest-modules", *modules]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
