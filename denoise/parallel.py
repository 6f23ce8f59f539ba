"""Threads for work that releases the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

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
    items = list(items)
    if jobs == 1 or (jobs and len(items) == 1):
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(jobs or cores())
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
