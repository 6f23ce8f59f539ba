"""Work through many files, so that a bad one does not stop the rest."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from denoise.cli.console import count, fail, note, progress_bar, say
from denoise.errors import DenoiseError, UsageError

if TYPE_CHECKING:
    from denoise.io.batch import Plan

# Given a source, its destination, a number of threads and a function to tell of its progress, from
# 0 to 1 in all, this writes the file and returns its notes.
Work = Callable[[Path, Path, int, Callable[[float], None]], list[str]]

_SMALL_BYTES = 1_500_000  # a file that may have a core to itself; several large ones would fill the memory


class _Stopped(BaseException):
    """Unwinds a worker, which removes its temporary file."""


def run_batch(plan: "Plan", work: Work, jobs: int, side_by_side: bool = False) -> int:
    """Do every job of the plan, print a summary, and return the exit status.

    With `side_by_side`, `jobs` files run at once whatever their size.
    """
    failures: list[str] = []
    stop = Event()
    bar = progress_bar(total=len(plan.jobs), bar_format="{l_bar}{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]")

    def attempt(source: Path, destination: Path, threads: int) -> None:
        left = 1.0

        def advance(share: float) -> None:
            nonlocal left
            if stop.is_set():
                raise _Stopped
            bar.update(step := min(share, left))
            left -= step

        try:
            notes = work(source, destination, threads, advance)
        except (DenoiseError, MemoryError) as error:
            if isinstance(error, UsageError):
                raise
            reason = str(error) if isinstance(error, DenoiseError) else "out of memory"
            fail(reason if str(source) in reason else f"{source}: {reason}")
            failures.append(str(source))
        else:
            for line in notes:
                note(f"{source}: {line}")
            say(str(destination))
        advance(1)

    small = [job for job in plan.jobs if side_by_side or _is_small(job[0])]
    small = small if side_by_side or len(small) >= 2 * jobs else []
    with bar:
        try:
            _run(attempt, small, jobs, 1, stop)
            _run(attempt, sorted(set(plan.jobs) - set(small)), 1, jobs, stop)
        finally:
            stop.set()
    _summarise(plan, failures)
    return int(bool(failures))


def _is_small(source: Path) -> bool:
    return source.is_file() and source.stat().st_size < _SMALL_BYTES


def _run(
    attempt: Callable[[Path, Path, int], None],
    jobs: Sequence[tuple[Path, Path]],
    files: int,
    threads: int,
    stop: Event,
) -> None:
    if files == 1:
        for job in jobs:
            attempt(job[0], job[1], threads)
        return
    with ThreadPoolExecutor(files) as pool:
        try:
            list(pool.map(lambda job: attempt(job[0], job[1], threads), jobs))
        except BaseException:
            stop.set()
            pool.shutdown(cancel_futures=True)
            raise


def _summarise(plan: "Plan", failures: list[str]) -> None:
    if len(plan.jobs) == 1 and not plan.skipped and not plan.existing:
        return
    parts = [f"{count(len(plan.jobs) - len(failures), 'file')} written"]
    parts += [f"{len(plan.existing)} already there"] * bool(plan.existing)
    parts += [f"{len(plan.skipped)} skipped"] * bool(plan.skipped)
    parts += [f"{len(failures)} failed"] * bool(failures)
    note(", ".join(parts))
    examples = {reason: path for path, reason in reversed(plan.skipped)}
    for reason, number in Counter(reason for _, reason in plan.skipped).items():
        note(f"  skipped {examples[reason]}{f' and {number - 1} more' * (number > 1)}: {reason}")
    for source in sorted(failures):
        note(f"  failed: {source}")
