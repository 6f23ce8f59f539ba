"""NumPy's .npy files, a plane at a time where their layout allows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from denoise.io.checks import choose_axes, reading
from denoise.io.contract import Contents, Target
from denoise.io.picture import Picture, first_plane_axis


@contextmanager
def open_file(path: Path, axes: str | None) -> Iterator[Contents]:
    """Mapping the file reads only its header, never unpickles, and fails if the file is cut off."""
    with reading(path):
        array = npy_format.open_memmap(path, mode="r")
        shape, dtype = array.shape, array.dtype.newbyteorder("=")
        axes = choose_axes(shape, None, axes)
        outer = first_plane_axis(axes) if array.flags.c_contiguous else 0

        def decode(number: int) -> NDArray[Any]:
            # Mapped afresh, because pages count as this process's memory for as long as a map lives.
            blocks = npy_format.open_memmap(path, mode="r").reshape(-1, *shape[outer:])
            return np.array(blocks[number], dtype, order="C")

        picture = Picture(path, "NumPy", shape, axes, dtype, decode, outer)
    yield Contents([picture])


def write_file(target: Target, pictures: list[Picture]) -> list[str]:
    """Write the blocks, and return the names of the metadata that is lost: all of it."""
    [picture] = pictures
    with target.path.open("wb") as file:
        header = {"descr": picture.dtype.str, "fortran_order": False, "shape": picture.shape}
        npy_format.write_array_header_1_0(file, header)
        for block in picture.blocks():
            file.write(np.ascontiguousarray(block).data)
    return picture.metadata.lost()
