"""Threads for work that releases the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_lock = Lock()
_users = 0
_limit: Any = None


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(work: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None) -> list[Result]:
    """Do `work` on every item, on `jobs` threads (default: all cores). Results keep the items' order.

    After an error or Ctrl-C, work that has not begun is dropped, and the rest is not waited for.
    """
    pool = ThreadPoolExecutor(jobs or cores())
    try:
        with single_threaded_blas():
            return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS's own threads from fighting ours. The setting is global, so the last user restores it."""
    global _users, _limit
    with _lock:
        if not _users:
            _limit = _libraries().limit(limits=1, user_api="blas")
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.restore_original_limits()


@cache
def _libraries() -> ThreadpoolController:
    # Compiled loops multiply with SciPy's BLAS, and only loaded libraries can be limited.
    import scipy.linalg.cython_blas  # noqa: F401

    return ThreadpoolController()
