import errno
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from denoise.atomic import check_writable, replacing
from denoise.errors import DenoiseError


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), DenoiseError)],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "a.png"
    path.write_text("old")
    with pytest.raises(raised), replacing(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_folder_replaces_a_folder(tmp_path):
    path = tmp_path / "a.zarr"
    for name in ("old", "new"):
        with replacing(path) as temporary:
            (temporary / name).mkdir(parents=True)
    assert sorted(tmp_path.rglob("*")) == [path, path / "new"]


def test_what_must_stay_is_found_before_the_work(tmp_path):
    source, link = tmp_path / "a.png", tmp_path / "link.png"
    source.touch()
    link.symlink_to(source)
    with pytest.raises(DenoiseError, match="--overwrite"):
        check_writable(source, False)
    with pytest.raises(DenoiseError, match="is an input"):
        check_writable(link, True, [source])
    with pytest.raises(DenoiseError, match="not a folder"):
        check_writable(source / "b.png", True)
    check_writable(tmp_path / "new" / "b.png", False, [source])


@pytest.mark.parametrize("missing", [1, 1000])
@pytest.mark.parametrize("name", ["b.jpg", "b.bmp", "b.png", "b.webp", "b.tif", "b.ome.tif", "b.npy", "z.tif"])
def test_a_disk_that_fills_at_the_last_write_leaves_the_old_file(tmp_path, pixels, rewrite, name, missing):
    source = tmp_path / ("a.tif" if name == "z.tif" else "a.npy")
    np.save(tmp_path / "a.npy", pixels((40, 50, 3)))
    tifffile.imwrite(tmp_path / "a.tif", pixels((40, 50, 3)), compression="zlib")
    output, _ = rewrite(source, name)
    good, limits = output.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(DenoiseError, match=f"{name}: cannot be written"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) - missing, limits[1]))
        try:
            rewrite(source, name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(output.parent.iterdir()) == [output]
    assert output.read_bytes() == good


def test_a_disk_that_only_fails_when_synced_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    path = tmp_path / "a.png"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DenoiseError, match="quota"), replacing(path) as temporary:
        temporary.write_text("new")
    assert path.read_text() == "old"


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "a.png"
    path.touch(0o600)
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert temporary.parent.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_the_next_run_removes_what_a_killed_one_left(tmp_path):
    path = tmp_path / "a.png"
    code = (
        "import os, pathlib, sys, denoise.atomic\n"
        "with denoise.atomic.replacing(pathlib.Path(sys.argv[1])) as temporary:\n"
        "    temporary.write_text('half')\n"
        "    os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -9
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(path) as temporary:
        temporary.write_text("whole")
    assert list(tmp_path.iterdir()) == [path]


def test_two_writers_of_one_path_do_not_harm_each_other(tmp_path):
    path = tmp_path / "a.png"
    with replacing(path) as slow:
        with replacing(path) as quick:
            quick.write_text("quick")
        slow.write_text("slow")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "slow")


def test_a_share_without_file_numbers_tells_files_apart(tmp_path, monkeypatch):
    source, output, stat = tmp_path / "a.png", tmp_path / "b.png", Path.stat
    source.touch()
    output.touch()
    monkeypatch.setattr(Path, "stat", lambda path, **k: os.stat_result((stat(path, **k)[0], 0, *stat(path, **k)[2:])))
    check_writable(output, True, [source])
    with pytest.raises(DenoiseError, match="is an input"):
        check_writable(source, True, [source])
