"""Threads for work that releases the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 256
_GROUPS = Path("/sys/fs/cgroup")
_QUOTAS = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # versions 2 and 1 of control groups


def cores() -> int:
    """How many cores this process may use, in a container too. joblib can say so, but is slow to import."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _QUOTAS:
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in files for word in (_GROUPS / name).read_text().split())
            count = min(count, ceil(quota / period)) if quota > 0 else count
    return count


def thread_map(work: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None) -> list[Result]:
    """Do `work` on every item, on `jobs` threads (default: all cores). Results keep the items' order.

    After an error or Ctrl-C, work that has not begun is dropped, and the rest is not waited for.
    """
    waiting, results = deque(enumerate(items)), dict[int, Result]()

    def take_turns() -> None:
        try:
            while taken := _next(waiting):
                results[taken[0]] = work(taken[1])
        finally:
            waiting.clear()

    helpers = [_pool().submit(take_turns) for _ in range(min(jobs or cores(), len(waiting)) - 1)]
    take_turns()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[k] for k in range(len(results))]


def _next(waiting: deque[tuple[int, Item]]) -> tuple[int, Item] | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


@cache
def _pool() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle. Starting new ones each time would cost a small picture a tenth."""
    return ThreadPoolExecutor(_MOST_THREADS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
