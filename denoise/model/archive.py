"""A tree of dataclasses and arrays as an .npz file: JSON for the tree, and one entry for each array."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from math import isfinite, prod
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from denoise.atomic import replacing
from denoise.errors import DenoiseError

FORMAT, VERSION = "denoise model", 1
MOST_BYTES = 256_000_000
_MOST_ARRAYS = 20_000


def write(path: Path, root: Any) -> None:
    """Save a dataclass. The file appears whole or not at all."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "root": _encode(root, arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"a{len(arrays)}"] = value
        return {"array": name}
    if is_dataclass(value):
        members = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value)}
        return {"type": type(value).__name__, **members}
    return [_encode(item, arrays) for item in value] if isinstance(value, tuple) else value


def read(path: Path, kind: type) -> Any:
    """Load a dataclass of `kind`. Only the types that its annotations name are ever built."""
    try:
        with ZipFile(path) as archive:
            arrays = _read_arrays(archive)
        header = json.loads(arrays["header"].tobytes())
        if header["format"] != FORMAT:
            raise ValueError("it has another format")
        if header["version"] > VERSION:
            raise DenoiseError(f"has format version {header['version']}, from a newer denoise; upgrade to use it")
        return _decode(header["root"], kind, arrays)
    except DenoiseError as error:
        raise DenoiseError(f"{path}: {error}") from None
    except OSError as error:
        raise DenoiseError(f"{path}: cannot read the model: {error.strerror or error}") from error
    except (BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError, zlib.error) as error:
        raise DenoiseError(f"{path}: is not a denoise model, or is damaged ({error})") from error


def _read_arrays(archive: ZipFile) -> dict[str, NDArray[Any]]:
    entries = archive.infolist()
    too_large = DenoiseError(f"is larger than a model may be ({MOST_BYTES // 10**6} MB of arrays)")
    if len(entries) > _MOST_ARRAYS or sum(entry.file_size for entry in entries) > MOST_BYTES:
        raise too_large
    arrays = {}
    for entry in entries:
        with archive.open(entry) as file:
            npy.read_magic(file)
            shape, fortran, dtype = npy.read_array_header_1_0(file)
            if prod(shape) * dtype.itemsize > MOST_BYTES:
                raise too_large
            values = np.frombuffer(file.read(), dtype).reshape(shape, order="F" if fortran else "C")
            arrays[entry.filename.removesuffix(".npy")] = values.copy()
    return arrays


def _decode(value: Any, kind: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    options: Iterable[Any] = get_args(kind) if isinstance(kind, UnionType) else (kind,)
    for option in options:
        origin = get_origin(option) or option
        if is_dataclass(option) and isinstance(value, dict) and value.get("type") == origin.__name__:
            hints = get_type_hints(option)
            return origin(**{name: _decode(value[name], hint, arrays) for name, hint in hints.items()})
        if origin is tuple and isinstance(value, list):
            return tuple(_decode(item, get_args(option)[0], arrays) for item in value)
        if isinstance(value, dict) and "array" in value and origin.__name__.lower() == "ndarray":
            array = arrays[value["array"]]
            if array.dtype == (np.int32 if "int32" in str(option) else np.float32) and np.isfinite(array).all():
                return array
        if origin is float and type(value) in (int, float) and isfinite(value):
            return float(value)
        if origin is not float and type(value) is origin:
            return value
    raise ValueError(f"{str(value)[:40]} does not belong where it is")
