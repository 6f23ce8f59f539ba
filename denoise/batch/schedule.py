"""Share the cores among many files, so that a bad one does not stop the rest."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from denoise.batch.files import Done
from denoise.errors import DenoiseError, UsageError

Job = tuple[Path, Path]  # a source and its destination
# Given those, a number of threads and a function to tell of its progress, from 0 to 1 in all, this writes the file.
Work = Callable[[Path, Path, int, Callable[[float], None]], Done]

_SMALL_BYTES = 1_500_000  # a file that may have a core to itself; several large ones would fill the memory


class _Stopped(BaseException):
    """Unwinds a worker, which removes its temporary file."""


def run_all(
    jobs: Sequence[Job],
    work: Work,
    threads: int,
    finished: Callable[[Job, Done | DenoiseError], object],
    advanced: Callable[[float], object] = lambda files: None,
    side_by_side: bool = False,
) -> None:
    """Do every job, and tell `finished` how each ended. Small files go side by side, and large ones get all threads.

    With `side_by_side`, as many files as `threads` run at once whatever their size.
    """
    stop = Event()

    def attempt(job: Job, own_threads: int = 1) -> None:
        left = 1.0

        def advance(share: float) -> None:
            nonlocal left
            if stop.is_set():
                raise _Stopped
            advanced(step := min(share, left))
            left -= step

        finished(job, _outcome(lambda: work(*job, own_threads, advance)))
        advance(1)

    small = [job for job in jobs if side_by_side or _is_small(job[0])]
    small = small if side_by_side or len(small) >= 2 * threads > 2 else []
    with ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(attempt, small))
            for job in sorted(set(jobs) - set(small)):
                attempt(job, threads)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _outcome(work: Callable[[], Done]) -> Done | DenoiseError:
    try:
        return work()
    except UsageError:
        raise
    except DenoiseError as error:
        return error
    except MemoryError:
        return DenoiseError("out of memory")


def _is_small(source: Path) -> bool:
    return source.is_file() and source.stat().st_size < _SMALL_BYTES
