"""Graphs for ONNX Runtime, built in memory. No graph is ever read from a file.

The few protocol buffer fields that are needed are written here, since importing the `onnx` package
takes longer than denoising a picture. Their numbers are those of onnx.proto.
"""

import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

# Unless it is told this before it loads, ONNX Runtime stores an identifier and reports its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()  # for a program that had loaded it already

_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
_IR_VERSION = 8
_OPERATOR_SETS = {"": 17, "com.microsoft": 1}
_INT, _STRING, _INTS = 2, 3, 7  # types of attribute
_sessions: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()


def session_of(owner: object, build: Callable[[], Any], variant: Hashable = None) -> Any:
    """A session that is built once and lives as long as its owner, which stays free to be pickled."""
    known = _sessions.setdefault(owner, {})
    if variant not in known:
        known[variant] = build()
    return known[variant]


class Graph:
    """Operators in the order in which they run. A value is known by its name."""

    def __init__(self) -> None:
        self._fields: list[bytes] = []

    def input(self, name: str, dtype: DTypeLike) -> str:
        """Declare an input of any shape."""
        self._fields.append(_field(11, _value_info(name, dtype)))
        return name

    def add(self, operator: str, *inputs: Any, **attributes: int | str | Sequence[int]) -> str:
        """Add an operator such as "Relu" or "com.microsoft.QLinearAdd". Inputs are names or NumPy constants."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        domain, _, kind = operator.rpartition(".")
        output = f"v{len(self._fields)}"
        node = [*(_field(1, name) for name in names), _field(2, output), _field(4, kind), _field(7, domain)]
        node += [_field(5, _attribute(name, value)) for name, value in attributes.items()]
        self._fields.append(_field(1, b"".join(node)))
        return output

    def session(self, outputs: Sequence[str], dtype: DTypeLike, threads: int = 1, large: bool = False) -> Any:
        """A session that computes `outputs`. Several of our threads may run it at once.

        Only for `large` values does it keep its memory. Small ones would pass from one core's cache to another's.
        """
        declared = [_field(12, _value_info(output, dtype)) for output in outputs]
        graph = b"".join([*self._fields, _field(2, "denoise"), *declared])
        imports = [_field(8, _field(1, domain) + _field(2, version)) for domain, version in _OPERATOR_SETS.items()]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # so that they rest between runs
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would plan and keep memory anew for each size of tile
        options.enable_cpu_mem_arena = large
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        model = b"".join([_field(1, _IR_VERSION), _field(7, graph), *imports])
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"v{len(self._fields)}"
        tensor = [*(_field(1, size) for size in array.shape), _field(2, _ELEMENT_TYPES[array.dtype.name])]
        self._fields.append(_field(5, b"".join([*tensor, _field(8, name), _field(9, array.tobytes())])))
        return name


def _value_info(name: str, dtype: DTypeLike) -> bytes:
    return _field(1, name) + _field(2, _field(1, _field(1, _ELEMENT_TYPES[np.dtype(dtype).name])))


def _attribute(name: str, value: int | str | Sequence[int]) -> bytes:
    if isinstance(value, int):
        return _field(1, name) + _field(3, value) + _field(20, _INT)
    if isinstance(value, str):
        return _field(1, name) + _field(4, value) + _field(20, _STRING)
    return _field(1, name) + b"".join(_field(8, item) for item in value) + _field(20, _INTS)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    groups = bytearray()
    while value > 127:
        groups.append(value & 127 | 128)
        value >>= 7
    return bytes([*groups, value])
