from dataclasses import replace

import numpy as np
import pytest

from denoise.io import open_image


@pytest.fixture
def pixels():
    """Makes seeded random pixels that span their type."""

    def make(shape, dtype="uint8"):
        rng = np.random.default_rng(0)
        if np.dtype(dtype).kind == "f":
            return rng.normal(size=shape).astype(dtype)
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    return make


@pytest.fixture
def rewrite():
    """Rewrites a file, and returns the output and the notes.

    Planes are turned upside down unless told otherwise, which a mere copy of the file cannot pass for.
    """

    def run(source, name=None, change=np.flipud, dtype=None, axes=None, **options):
        output = source.parent / "out" / (name or source.name)

        def changed(series):
            new = np.dtype(dtype or series.dtype)
            return replace(series, read=lambda index: change(series.read(index)).astype(new), dtype=new)

        with open_image(source, axes) as image:
            return output, image.write(output, [changed(series) for series in image.series], **options)

    return run


@pytest.fixture
def layouts():
    """Gives the layout and leading shape of each series in a file."""

    def read(path, axes=None):
        with open_image(path, axes) as image:
            return [(series.layout, series.shape) for series in image.series]

    return read
