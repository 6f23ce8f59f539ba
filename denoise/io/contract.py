"""What a format's module gives when it opens a file, and what it is given to write one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from denoise.io.picture import Picture
from denoise.series import Series


@dataclass(frozen=True)
class Target:
    """An output. It is written to `path`, and renamed to `destination` once it is whole."""

    path: Path
    destination: Path
    quality: int | None = None
    provenance: str | None = None


@dataclass(frozen=True)
class Contents:
    """What is in a file.

    `rewrite` writes results in the file's own format, around everything else that it holds, and returns
    notes. Without it, for another format, or for a destination that it `converts` to, the pictures go to
    that format's `write_file`. On the way, `develop` may turn each into what that format should show.
    """

    pictures: list[Picture]
    rewrite: Callable[[Target, list[Series]], list[str]] | None = None
    converts: Callable[[Path], bool] = lambda destination: False
    develop: Callable[[Picture, str], Picture] = lambda picture, format: picture
    series: list[Series] = field(default_factory=list)  # of a format that has no pictures to give
