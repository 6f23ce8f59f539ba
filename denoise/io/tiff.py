"""TIFF, ImageJ and OME-TIFF."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from denoise.io.picture import Contents, Target
from denoise.io.tiffread import open_tiff
from denoise.io.tiffrewrite import rewrite_tiff
from denoise.io.tifftags import portable_metadata
from denoise.io.tiffwrite import write_file
from denoise.series import Series

__all__ = ["open_file", "write_file"]


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """Every series but thumbnails, which are no pictures of their own."""
    with open_tiff(path, axes) as (tiff, stacks):
        shown = [stack for stack in stacks if not stack.page.is_reduced] or stacks
        shown[0].picture.metadata = portable_metadata(path, tiff)

        def rewrite(target: Target, results: list[Series]) -> list[str]:
            return rewrite_tiff(path, target, tiff, stacks, dict(zip(shown, results, strict=True)))

        yield Contents([stack.picture for stack in shown], rewrite)
