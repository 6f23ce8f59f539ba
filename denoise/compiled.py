"""How inner loops are compiled, and the arithmetic that they need in vector form."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba widens to float64 at any Python float, which halves the lanes of a loop.
ZERO, HALF, ONE, TWO = np.array([0, 0.5, 1, 2], np.float32)
_LN2 = np.float32(np.log(2))
_LOG2_E = np.float32(1 / np.log(2))
_EXP_SERIES = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_ATANH_SERIES = tuple(np.float32(2 / power) for power in (9, 7, 5, 3, 1))
_NEGLIGIBLE = np.float32(-40)
# No reordering and no approximate division: with those, a loop's vector and scalar forms round differently,
# and which of them runs can depend on where its arrays lie in memory.
_LIBERTIES = {"contract", "ninf", "nnan", "nsz"}


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. The code releases the GIL and needs finite inputs."""
    dispatcher: Any = numba.njit(nogil=True, fastmath=_LIBERTIES, error_model="numpy")(function)
    with suppress(RuntimeError):  # there is nowhere to write, as in a read-only container
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _Cache(FunctionCache):
    """Numba's own cache misses changes to the files that a function calls into, and fails if it is damaged."""

    def _index_key(self, signature: Any, generator: Any) -> tuple[Any, ...]:
        return *super()._index_key(signature, generator), _shared_code()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


@cache
def _shared_code() -> int:
    here = Path(__file__)
    return crc32(here.read_bytes() + (here.parent / "stages" / "smoothing.py").read_bytes())


@compiled
def exp(x: np.float32) -> np.float32:
    """e^x for x <= 0, to float32 precision. Unlike the C library's, it lets a loop be vectorised.

    It stops at e^-40, since products of smaller numbers are denormal, and those are slow.
    """
    x = max(x, _NEGLIGIBLE)
    power = np.floor(x * _LOG2_E + HALF)
    rest = x - power * _LN2
    total = ZERO
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    result: np.float32 = total * np.int32((np.int32(power) + 127) << 23).view(np.float32)
    return result


@compiled
def log(x: np.float32) -> np.float32:
    """The natural logarithm of a positive x, to within 2e-6, in a form that can be vectorised."""
    bits = np.float32(x).view(np.int32)
    mantissa = np.int32((bits & 0x7FFFFF) | 0x3F800000).view(np.float32)
    ratio = (mantissa - ONE) / (mantissa + ONE)
    total = ZERO
    for coefficient in _ATANH_SERIES:
        total = total * ratio * ratio + coefficient
    result: np.float32 = total * ratio + np.float32(np.int32((bits >> 23) - 127)) * _LN2
    return result
