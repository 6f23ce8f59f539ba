"""Outputs that appear whole or not at all."""

import errno
import os
import shutil
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

from denoise.errors import DenoiseError

# Tells this process's work folders from those of an earlier one with its number, as in a container.
_RUN = os.urandom(4).hex()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an unused path in a hidden folder beside `path`, and rename it to `path` if the block succeeds.

    The caller creates a file or a folder there, which has the name of `path`. It gets the permissions of
    what it replaces, and is on the disk before the rename.
    """
    folder = _hidden_folder(path) / f"{_RUN}-{os.getpid()}-{os.urandom(4).hex()}"
    temporary = folder / path.name
    try:
        remove_leftovers(path)
        folder.mkdir(0o700 if path.is_file() else 0o777, parents=True)  # what it replaces may be private
        yield temporary
        _sync(temporary)
        if path.exists():
            with suppress(OSError):  # FAT and some shares have no permissions to set
                shutil.copymode(path, temporary)
        if temporary.is_dir() and path.is_dir():
            _swap_folders(temporary, path)
        else:
            temporary.replace(path)
    except OSError as error:
        raise DenoiseError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            folder.parent.rmdir()


def remove_leftovers(path: Path) -> None:
    """Remove the temporary files of writers of `path` that were killed before they could."""
    with suppress(OSError):
        for folder in _hidden_folder(path).iterdir():
            if not _is_running(folder.name):
                shutil.rmtree(folder, ignore_errors=True)
        _hidden_folder(path).rmdir()


def identity(path: Path) -> Hashable:
    """What all the names of one existing file have in common."""
    status = path.stat()
    # Some network shares give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else str(path.resolve()).casefold()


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
    if path.exists() and any(source.exists() and identity(path) == identity(source) for source in inputs):
        raise DenoiseError(f"{path}: is an input, and inputs are never replaced; choose another output")
    if path.is_dir() and path.suffix.lower() != ".zarr":
        raise DenoiseError(f"{path}: is a folder, where a file is to be written")
    if not overwrite:
        raise DenoiseError(f"{path}: already exists; use --overwrite to replace it")


def _hidden_folder(path: Path) -> Path:
    # The stem is cut so that a name near the file system's limit still has a temporary one.
    return path.with_name(f".{path.stem[:40]}.{crc32(os.fsencode(path.name)):08x}.partial")


def _is_running(folder_name: str) -> bool:
    """Whether the process that made a work folder may still be writing there."""
    run, _, rest = folder_name.partition("-")
    process = rest.partition("-")[0]
    if process == str(os.getpid()):
        return run == _RUN
    # On Windows this signal would stop the process, and a file that is open cannot be removed anyway.
    if os.name != "posix" or not process.isdecimal():
        return False
    try:
        os.kill(int(process), 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _sync(path: Path) -> None:
    """Some disks only report that they are full when asked to keep what was written."""
    for part in path.rglob("*") if path.is_dir() else [path]:
        if part.is_file():
            try:
                with part.open("r+b") as file:
                    os.fsync(file.fileno())
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some mounts cannot be asked
                    raise


def _swap_folders(new: Path, path: Path) -> None:
    """A rename cannot replace a full folder, so the old one steps aside until the new one is in."""
    old = new.with_name("old")
    try:
        path.rename(old)
        new.rename(path)
    finally:
        if not path.exists():
            old.rename(path)
