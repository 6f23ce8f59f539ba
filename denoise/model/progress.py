"""What `progress=` asks for: nothing, a bar, or calls of the user's function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from denoise.errors import UsageError

Progress = bool | Callable[[float], object]


@contextmanager
def reporting(progress: Progress | None, total: int) -> Iterator[Callable[[int], object]]:
    """A function that any thread tells of the steps that it has done, of `total` in all."""
    if callable(progress):
        done, lock = 0, Lock()

        def advance(steps: int) -> None:
            nonlocal done
            with lock:
                done += steps
                progress(done / total)

        yield advance
    elif progress not in (True, False, None):
        raise UsageError(f"`progress` must be True, False or a function, not {progress!r}")
    elif progress:
        from tqdm.auto import tqdm

        with tqdm(total=total, desc="denoising", bar_format="{l_bar}{bar}| [{elapsed}<{remaining}]") as bar:
            yield bar.update
    else:
        yield lambda steps: None
