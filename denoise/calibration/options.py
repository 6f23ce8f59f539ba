"""The options of a calibration, checked together before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import isfinite
from typing import Any

from denoise.choices import EFFORTS, KERNELS, METHODS
from denoise.errors import UsageError

_APPLIES_TO = {
    "kernel": ("svr",),
    "sigma": ("svr", "rbf"),
    "epsilon": ("svr",),
    "c": ("svr",),
    "hidden": ("mlp",),
    "centres": ("svr", "rbf"),
}
_RANGES = {
    "sigma": (1e-9, 1e9),
    "epsilon": (0, 1e3),
    "c": (1e-9, 1e9),
    "centres": (1, 2000),
    "hidden": (1, 1024),
    "samples": (200, 5_000_000),
    "seed": (0, 2**32 - 1),
}
_MOST_GATED_CENTRES = 256
_MOST_BOOK_SAMPLES = 100_000


@dataclass(frozen=True)
class Options:
    """An empty tuple leaves a hyperparameter to the search; values replace those that it would try."""

    method: str = "svr"
    effort: str = "normal"
    book: bool = False
    pilot: bool = True
    kernel: tuple[str, ...] = ()
    sigma: tuple[float, ...] = ()
    epsilon: tuple[float, ...] = ()
    c: tuple[float, ...] = ()
    hidden: tuple[tuple[int, ...], ...] = ()
    centres: tuple[int, ...] = ()
    samples: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """From keywords, where a list of one value may be just that value, and None means not given."""
        values = {name: _plain(value) for name, value in given.items() if value is not None}
        for name in _APPLIES_TO.keys() & values.keys():
            listed = _listed(values[name])
            if name == "hidden" and listed:
                listed = tuple(map(_listed, listed)) if hasattr(listed[0], "__len__") else (listed,)
            values[name] = tuple(dict.fromkeys(listed))
        return cls(**values)

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods to try."""
        return METHODS if self.method == "auto" else (self.method,)

    def __post_init__(self) -> None:
        _choice("method", [self.method], (*METHODS, "auto"))
        _choice("effort", [self.effort], EFFORTS)
        _choice("kernel", self.kernel, KERNELS)
        for name, methods in _APPLIES_TO.items():
            if getattr(self, name) and not set(methods) & set(self.methods):
                raise UsageError(f"`{name}` applies to {' and '.join(methods)}, not to {self.method}")
        self._check_ranges()
        self._check_combinations()

    def _check_ranges(self) -> None:
        nested = {"hidden": sum(self.hidden, ()), "samples": () if self.samples is None else self.samples}
        for name, (low, high) in _RANGES.items():
            whole = name not in ("sigma", "epsilon", "c")
            for value in _listed(nested.get(name, getattr(self, name))):
                if not (isfinite(value) and low <= value <= high) or (whole and not isinstance(value, int)):
                    kind = "a whole number" if whole else "a number"
                    raise UsageError(f"`{name}` must be {kind} from {low:g} to {high:.10g}, not {value}")

    def _check_combinations(self) -> None:
        gaussian = not self.kernel or "gaussian" in self.kernel or "rbf" in self.methods
        if not gaussian and (self.sigma or self.centres):
            raise UsageError("`sigma` and `centres` belong to the Gaussian kernel, which `kernel` leaves out")
        if not self.book:
            if set(self.kernel) - {"gaussian", "linear"}:
                raise UsageError("the polynomial and sigmoid kernels need `book`")
            if max(self.centres, default=0) > _MOST_GATED_CENTRES:
                raise UsageError(f"`centres` can be at most {_MOST_GATED_CENTRES} without `book`")
        elif self.effort != "normal":
            raise UsageError("`book` is the experiment as printed, so `effort` does not apply")
        elif self.centres and self.method == "svr":
            raise UsageError("`centres` does not apply to the book's SVR, which finds its own support vectors")
        elif (self.samples or 0) > _MOST_BOOK_SAMPLES:
            raise UsageError(f"`samples` can be at most {_MOST_BOOK_SAMPLES} with `book`")

    def arguments(self) -> list[str]:
        """The command-line options that give these."""
        words = []
        for field in fields(self):
            value, flag = getattr(self, field.name), f"--{field.name}"
            if value == field.default and field.name != "seed":
                continue
            if field.name == "pilot":
                words.append("--no-pilot")
            elif field.name in ("kernel", "hidden"):
                words += [word for item in value for word in (flag, ",".join(map(str, _listed(item))))]
            else:
                words += [flag] if value is True else [flag, ",".join(map(str, _listed(value)))]
        return words


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else (value,)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _choice(name: str, values: Sequence[str], allowed: Sequence[str]) -> None:
    for value in values:
        if value not in allowed:
            raise UsageError(f"`{name}` must be one of {', '.join(allowed)}, not {value!r}")
