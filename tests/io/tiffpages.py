"""What the tests of TIFF pages, tags and samples share."""

import numpy as np
import pytest
import tifffile

BOTH_WAYS = pytest.mark.parametrize("dtype", [None, "float32"])  # patched in a copy, and encoded again


def all_pages(path):
    with tifffile.TiffFile(path, is_scanimage=False) as tiff:
        return [page.asarray() for page in tiff.pages]


def assert_flipped(path, frames):
    after = all_pages(path)
    assert len(after) == len(frames)
    assert all(np.array_equal(page, frame[::-1]) for page, frame in zip(after, frames, strict=True))
