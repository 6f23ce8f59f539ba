import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from denoise.io import open_image

IMAGEJ = "/usr/share/java/ij.jar"  # from Debian's libij-java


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


@pytest.fixture(scope="session")
def tool():
    """Runs another program and gives its output. Without the program the test is skipped, except in CI."""

    def run(name, *arguments, needs=None):
        if not os.environ.get("CI") and not (shutil.which(name) and (needs is None or Path(needs).exists())):
            pytest.skip(f"needs {needs or name}, which .ci/tools installs")
        return subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, check=True).stdout

    return run


@pytest.fixture(scope="session")
def imagej(tool):
    """Gives ImageJ's view of each file: depth, planes, mean, its unit, pixel width and the table's top colour."""

    def measure(*paths):
        program = Path(__file__).with_name("Measure.java")
        options = "-Djava.awt.headless=true", "-XX:TieredStopAtLevel=1", "-cp", IMAGEJ
        rows = (line.split("\t") for line in tool("java", *options, program, *paths, needs=IMAGEJ).splitlines())
        return [(int(a), int(b), round(float(c), 2), d, float(e), f) for a, b, c, d, e, f in rows]

    return measure
