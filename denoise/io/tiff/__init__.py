"""TIFF, ImageJ and OME-TIFF.

`pages` accounts for every page, `groups` sorts them into images, and `stack` decodes those. `rewrite`
patches a copy where it can, and otherwise has `encode` lay the file out again. `write` needs no source.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from denoise.io.contract import Contents
from denoise.io.names import is_ome
from denoise.io.tiff.rewrite import rewrite
from denoise.io.tiff.source import Source, open_source
from denoise.io.tiff.write import write_file

__all__ = ["open_file", "write_file"]

# tifffile only logs damage and carries on. The survey of pages raises instead, naming the file.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """Every image in the file, without its thumbnails, masks and lower resolutions."""
    with open_source(path, axes) as source:
        pictures = [stack.picture for stack in source.stacks]
        yield Contents(pictures, partial(rewrite, source), partial(_needs_new_xml, source))


def _needs_new_xml(source: Source, destination: Path) -> bool:
    """An OME-TIFF is asked for from another kind of TIFF, or a file is to stand alone without its set."""
    if source.member:
        return source.member.renaming(destination) is None
    return is_ome(destination) and not is_ome(source.path)
