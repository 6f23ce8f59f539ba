"""Dask arrays, Zarr stores, and a real cluster on loopback."""

import socket
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client
from scenery import COMMAND, load, noisy, picture, run, save

import denoise

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import the tests

PLANE = noisy(np.tile(picture(), (7, 7))[:1301, :1300])


@pytest.mark.parametrize("chunks", [(333, 97), (1301, 600), (40, 1300)])
def test_any_chunking_equals_the_array_in_memory(grey_model, builtin, chunks):
    for model in (grey_model, builtin):
        lazy = da.from_array(PLANE.astype(np.float32), chunks)
        result = model.apply(lazy)
        assert result.chunks == lazy.chunks
        np.testing.assert_allclose(result.compute(), model.apply(PLANE.astype(np.float32)), atol=0.01)


def test_other_layouts_equal_the_array_in_memory(builtin):
    stack = np.array([[noisy(picture(), level, t) for level in (5, 30)] for t in range(3)])
    rgba = np.dstack([noisy(picture(colour=True)), PLANE[:192, :192]])
    for array, axes in ((stack, "TCYX"), (stack.transpose(3, 1, 2, 0), "XCYT"), (rgba, None)):
        result = builtin.apply(
            da.from_array(array, [2 if n < 5 else 70 for n in array.shape]), axes=axes, dtype="uint16"
        )
        expected = builtin.apply(array, axes=axes, dtype="uint16")
        assert result.dtype == np.uint16
        assert np.abs(result.compute().astype(int) - expected).max() <= 2


@pytest.mark.parametrize(
    ("axes", "shape", "chunks"),
    [
        ("TYX", (70, 64, 80), (1, 64, 33)),
        ("TYX", (5, 60, 800), (2, 60, 100)),
        ("TZYX", (4, 3, 64, 64), 2 * (1,) + 2 * (64,)),
    ],
)
def test_stacks_equal_the_array_in_memory(builtin, axes, shape, chunks):
    scene = np.tile(picture(), (1, 6))
    planes = [scene[9 : 9 + shape[-2], k // 2 : k // 2 + shape[-1]] for k in range(np.prod(shape[:-2]))]
    stack = noisy(np.reshape(planes, (-1, shape[-1]))).reshape(shape).astype(np.float32)
    assert builtin.plan(stack, axes=axes)[0].links
    result = builtin.apply(da.from_array(stack, chunks), axes=axes).compute()
    np.testing.assert_allclose(result, builtin.apply(stack, axes=axes), atol=0.01)


def test_unknown_chunk_sizes_are_a_clear_error(builtin):
    lazy = da.from_array(PLANE, 500)
    with pytest.raises(denoise.DenoiseError, match="compute_chunk_sizes"):
        builtin.apply(lazy[lazy[:, 0] > 9])


def test_nothing_is_computed_until_asked_for(builtin):
    def refuse(*arguments, **options):
        raise AssertionError("computed too early")

    with dask.config.set(scheduler=refuse):
        assert builtin.apply(da.from_array(PLANE, 500)).shape == PLANE.shape


def test_a_zarr_array_keeps_its_chunks_and_attributes(tmp_path, builtin):
    zarr.create_array(tmp_path / "a.zarr", data=PLANE, chunks=(300, 300), attributes={"unit": "nm"})
    assert "measured noise level" in run("apply", "a.zarr", cwd=tmp_path).stderr
    result = zarr.open_array(tmp_path / "a.denoised.zarr")
    assert (result.chunks, result.attrs["unit"]) == ((300, 300), "nm")
    assert np.abs(result[:].astype(int) - builtin.apply(PLANE)).max() <= 1


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


@contextmanager
def cluster(folder):
    address, processes = free_address(), []

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", address.rpartition(":")[2])
        for name in ("doomed", "survivor"):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--name", name)
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield address, client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def is_denoising(dask_worker):
    """Whether the worker has finished some denoising, and is in the middle of more."""
    calls = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    busy = any(frame.f_globals.get("__name__") == "denoise.model.denoising" for frame in calls)
    return dask_worker.name == "doomed" and busy and dask_worker.state.executed_count > 1


@pytest.mark.parametrize("source", ["files", "big.zarr"])
def test_a_worker_killed_part_way_changes_nothing(tmp_path, builtin, source):
    big = np.tile(PLANE, (4, 3))
    if source == "files":
        for k in range(12):
            save(tmp_path / f"files/{k}.png", PLANE)
    else:
        zarr.create_array(tmp_path / source, data=big, chunks=(512, 512))
    output = "out" + source[source.find(".") :] * ("." in source)
    with cluster(tmp_path) as (address, client, doomed):
        command = [COMMAND, "apply", source, "-o", output, "--scheduler", address]
        process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        while process.poll() is None and not any(client.run(is_denoising).values()):
            time.sleep(0.02)
        assert process.poll() is None, process.stderr.read()
        doomed.kill()
        doomed.wait()
        message = process.communicate(timeout=120)[1]
    assert process.returncode == 0, message
    if source == "files":
        written, expected = list((tmp_path / output).iterdir()), builtin.apply(PLANE, jobs=1)
        assert len(written) == 12
        assert all(np.array_equal(load(path), expected) for path in written)
    else:
        assert np.abs(zarr.open_array(tmp_path / output)[:].astype(int) - builtin.apply(big)).max() <= 1


def test_an_unreachable_scheduler_is_a_clear_error(tmp_path):
    save(tmp_path / "a.png", PLANE[:64, :64])
    assert "cannot reach" in run("apply", "a.png", "--scheduler", free_address(), cwd=tmp_path, status=1).stderr


def test_a_missing_extra_is_a_clear_error(tmp_path):
    save(tmp_path / "a.png", PLANE[:64, :64])
    (tmp_path / "distributed.py").write_text("raise ImportError")
    arguments = ("apply", "a.png", "--scheduler", free_address())
    assert ".[dask]" in run(*arguments, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}, status=1).stderr
