"""Outputs that appear whole or not at all."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

from denoise.errors import DenoiseError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden, unused name beside `path`, and rename it to `path` if the block succeeds.

    The caller creates a file or a folder under that name, so it gets ordinary permissions. The name
    keeps the extension, since some writers choose their format by it.
    """
    temporary = _hidden_beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if temporary.is_dir() and path.is_dir():
            _swap_folders(temporary, path)
        else:
            temporary.replace(path)
    except OSError as error:
        raise DenoiseError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        _remove(temporary)


def remove_leftovers(path: Path) -> None:
    """Remove the temporary files of writers of `path` that were killed before they could."""
    for leftover in path.parent.glob(glob.escape(_hidden_prefix(path)) + "*"):
        _remove(leftover)


def check_writable(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Raise now if writing `path` would later fail, or would replace something that must stay."""
    try:
        if os.path.lexists(path):
            _check_replaceable(path, overwrite, inputs)
        folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    except OSError as error:
        raise DenoiseError(f"{path}: cannot be written: {error.strerror or error}") from error
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises where access is denied)
        raise DenoiseError(f"{path}: cannot be written: {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise DenoiseError(f"{path}: cannot be written: no permission to write in {folder}")


def _check_replaceable(path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise DenoiseError(f"{path}: is an input, and inputs are never replaced; choose another output")
    if path.is_dir() and path.suffix.lower() != ".zarr":
        raise DenoiseError(f"{path}: is a folder, where a file is to be written")
    if not overwrite:
        raise DenoiseError(f"{path}: already exists; use --overwrite to replace it")


def _hidden_prefix(path: Path) -> str:
    # The stem is cut so that a name near the file system's limit still has a temporary one.
    return f".{path.stem[:40]}.{crc32(os.fsencode(path.name)):08x}-"


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f"{_hidden_prefix(path)}{os.urandom(6).hex()}{path.suffix}")


def _swap_folders(new: Path, path: Path) -> None:
    """A rename cannot replace a full folder, so the old one steps aside until the new one is in."""
    old = _hidden_beside(path)
    try:
        path.rename(old)
        new.rename(path)
    finally:
        if path.exists():
            _remove(old)
        else:
            old.rename(path)


def _remove(path: Path) -> None:
    # Cleaning up must not hide the error that made it necessary.
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
