import errno

import pytest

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
