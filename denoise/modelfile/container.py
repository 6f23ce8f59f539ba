"""The .npz file that every format uses: a JSON header with a tree of values, and one entry for each array."""

import json
from math import isfinite, prod
from pathlib import Path
from tokenize import TokenError
from typing import Any, Self, TypeVar
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from denoise.atomic import replacing
from denoise.errors import DenoiseError

Value = TypeVar("Value")

FORMAT = "denoise model"
MOST_BYTES = 256_000_000
_MOST_ARRAYS = 20_000


def write(path: Path, version: int, root: dict[str, Any]) -> None:
    """Save a tree of JSON values and arrays."""
    arrays: dict[str, Any] = {}

    def stored(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := f"a{len(arrays)}"] = np.ascontiguousarray(value)
        return {"array": name}

    header = json.dumps({"format": FORMAT, "version": version, "root": root}, allow_nan=False, default=stored)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays, header=np.frombuffer(header.encode(), np.uint8))


def read(path: Path) -> tuple[int, "Node"]:
    """The format's version, and the root of the tree."""
    with ZipFile(path) as archive:
        arrays = _read_arrays(archive)
    header = Node(json.loads(arrays["header"].tobytes()), arrays)
    if header.get("format", str) != FORMAT:
        raise ValueError("it has another format")
    return header.get("version", int), header.node("root")


def _read_arrays(archive: ZipFile) -> dict[str, NDArray[Any]]:
    entries = archive.infolist()
    too_large = DenoiseError(f"is larger than a model may be ({MOST_BYTES // 10**6} MB of arrays)")
    if len(entries) > _MOST_ARRAYS or sum(entry.file_size for entry in entries) > MOST_BYTES:
        raise too_large
    arrays = {}
    for entry in entries:
        with archive.open(entry) as file:
            npy.read_magic(file)
            try:
                shape, fortran, dtype = npy.read_array_header_1_0(file)
            except (SyntaxError, TokenError) as error:
                raise ValueError("an array's header cannot be read") from error
            if prod(shape) * dtype.itemsize > MOST_BYTES:
                raise too_large
            values = np.frombuffer(file.read(), dtype).reshape(shape, order="F" if fortran else "C")
            arrays[entry.filename.removesuffix(".npy")] = values.copy()
    return arrays


class Node:
    """An object or a list of the tree, whose members are checked as they are taken.

    As a context manager, it refuses members that were not taken.
    """

    def __init__(self, members: Any, arrays: dict[str, NDArray[Any]]) -> None:
        if not isinstance(members, dict | list):
            raise ValueError(f"{str(members)[:40]} does not belong where it is")
        self._members = dict(enumerate(members)) if isinstance(members, list) else dict(members)
        self._arrays = arrays

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *details: object) -> None:
        if kind is None and self._members:
            raise ValueError(f"it has an unknown field, {str(next(iter(self._members)))[:40]!r}")

    def keys(self) -> list[Any]:
        """The names or positions of the members that are left."""
        return list(self._members)

    def get(self, key: str | int, kind: type[Value]) -> Value:
        """A JSON value. A float is finite, and may be written as a whole number."""
        value = self._members.pop(key)
        value = float(value) if kind is float and type(value) is int else value
        if type(value) is not kind or (isinstance(value, float) and not isfinite(value)):
            raise ValueError(f"{str(value)[:40]} does not belong in {key}")
        return value

    def values(self, key: str, kind: type[Value]) -> tuple[Value, ...]:
        """A list of JSON values."""
        items = self.node(key)
        return tuple(items.get(position, kind) for position in items.keys())  # noqa: SIM118

    def has(self, key: str | int) -> bool:
        """Whether a member is not null. A null one is taken."""
        return self._members[key] is not None or bool(self._members.pop(key))

    def node(self, key: str | int) -> "Node":
        return Node(self._members.pop(key), self._arrays)

    def nodes(self, key: str) -> list["Node"]:
        items = self.node(key)
        return [items.node(position) for position in items.keys()]  # noqa: SIM118

    def array(self, key: str | int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """An array of finite numbers."""
        with self.node(key) as reference:
            array = self._arrays[reference.get("array", str)]
        if array.dtype != dtype or not array.ndim or not np.isfinite(array).all():
            raise ValueError(f"its {key} is not an array of finite {np.dtype(dtype)}")
        return array

    def arrays(self, key: str) -> tuple[NDArray[np.float32], ...]:
        items = self.node(key)
        return tuple(items.array(position) for position in items.keys())  # noqa: SIM118
