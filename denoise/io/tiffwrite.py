"""Writing a TIFF from a picture of another format."""

import math
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from denoise.io.picture import Picture, Target
from denoise.io.tifftags import exif_tags, read_ifds, write_ifds
from denoise.series import Series, has_alpha

_CLASSIC_BYTES = 2**32 - 2**25  # leaves room for the tags


def write_series(target: Target, series: Series) -> None:
    """Write a series that comes from no file, as float32."""
    shape = (*series.shape, series.height, series.width, 3)[: len(series.layout)]
    indices, dtype = list(series.indices()), np.dtype(np.float32)

    def decode(number: int) -> NDArray[Any]:
        return series.read(indices[number]).astype(dtype, copy=False)

    write_file(target, [Picture(target.destination, "TIFF", shape, series.layout, dtype, decode, len(series.shape))])


def write_file(target: Target, pictures: list[Picture]) -> list[str]:
    """Write uncompressed pages, and return the names of the metadata that is lost."""
    [picture] = pictures
    path, blocks, dtype = target.path, picture.blocks(), picture.dtype
    if not picture.metadata.exif:
        _write_pages(path, picture, blocks, dtype)
        return []
    tags, damaged = exif_tags(picture.metadata.exif)
    # tifffile cannot write EXIF's nested directories, so tifftools adds them to a copy.
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        plain = Path(folder, "pixels.tif")
        _write_pages(plain, picture, blocks, dtype)
        with plain.open("rb") as file:
            ifds = read_ifds(file)
            ifds[0]["tags"] |= tags
            write_ifds(path, ifds, big_endian=ifds[0]["bigEndian"], bigtiff=ifds[0]["bigtiff"])
    return ["damaged parts of EXIF"] if damaged else []


def _write_pages(path: Path, picture: Picture, blocks: Iterator[NDArray[Any]], dtype: np.dtype[Any]) -> None:
    shape, axes, metadata = picture.shape, picture.axes, picture.metadata
    planar = axes.endswith("SYX") and shape[-3] > 1
    interleaved = axes.endswith(("YXS", "YXC")) and shape[-1] > 1
    has_samples = planar or interleaved
    rgb = has_samples and "S" in axes[-3:] and picture.series().colour
    one_page = len(shape) == (3 if has_samples else 2)
    page_shape = shape[-3:] if has_samples or (len(shape) > 2 and shape[-1] == 1) else shape[-2:]
    pages = (page for block in blocks for page in block.reshape(-1, *page_shape))
    # tifffile lays out planes that are one pixel thin in its own way, so it gets those all at once.
    thin = 1 in (shape[axes.index("Y")], shape[axes.index("X")])
    tifffile.imwrite(
        path,
        np.reshape(list(blocks), shape) if thin else pages,
        shape=shape,
        dtype=dtype,
        bigtiff=math.prod(shape) * dtype.itemsize > _CLASSIC_BYTES,
        photometric="separated" if picture.cmyk else "rgb" if rgb else "minisblack",
        planarconfig="separate" if planar else "contig" if interleaved else None,
        extrasamples=["unassalpha"] if "S" in axes[-3:] and has_samples and has_alpha(shape, axes) else None,
        iccprofile=metadata.icc or None,
        resolution=metadata.dpi,
        resolutionunit="inch" if metadata.dpi else None,
        extratags=[(700, "B", len(metadata.xmp), metadata.xmp, True)] if metadata.xmp else None,
        metadata=None if one_page and axes in ("YX", "YXS", "SYX", "YXC") else {"axes": axes},
        ome=False,
    )
