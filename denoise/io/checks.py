"""What every reader checks of a header, and how it reports a bad file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from denoise.errors import DenoiseError, UsageError
from denoise.series import resolve_axes

MAX_PIXELS = 500_000_000
"""The most pixels in one plane. What is decoded at once may hold four times as many samples."""

_LONGEST_DETAIL = 120  # characters of a library's message, which may go on to quote the bytes that it met
CUT_OFF = "is cut off or damaged: some of its planes or tags are missing"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put the file's name on whatever goes wrong. Decoders raise errors of every class on bad data."""
    try:
        yield
    except (UsageError, MemoryError):
        raise
    except DenoiseError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise DenoiseError(f"{path}: {error}") from error
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise DenoiseError(f"{path}: cannot be read: {error.strerror or error}") from error
    except Exception as error:
        detail = " ".join(str(error).split())[:_LONGEST_DETAIL]
        raise DenoiseError(f"{path}: damaged, cut off, or not what its name says ({detail})") from error


def check_size(height: int, width: int) -> None:
    """Refuse a plane over the limit, before anything is allocated for it."""
    if height * width > MAX_PIXELS:
        raise DenoiseError(f"{width}×{height} pixels is over the limit of {MAX_PIXELS // 10**6} MP a plane")


def choose_axes(shape: tuple[int, ...], own: str | None, given: str | None) -> str:
    """The user's axes if there are any, else the file's own."""
    # Files leave out axes of length 1, so a ZYX stack is a TZCYX stack too.
    if not given or (own and "".join(axis for axis in given.upper() if axis in own) == own):
        if own and not ("Y" in own and "X" in own):
            raise DenoiseError(f"its axes {own} have no Y and X; name them with `axes`")
        return resolve_axes(shape, own)
    return resolve_axes(shape, given)
