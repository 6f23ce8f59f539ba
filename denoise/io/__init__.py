"""Image files to series of planes, and back.

    with open_image(path) as image:
        notes = image.write(destination, [denoised(series) for series in image.series])

Each format has one module, which is imported when that format is met. Its `open_file(path, axes)` is a
context manager that gives `Contents`. If it can be written from other formats, its
`write_file(target, pictures)` does so, and returns the names of the metadata that is lost.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from denoise.atomic import check_writable, replacing
from denoise.errors import DenoiseError
from denoise.io.names import input_format, is_zarr, output_format
from denoise.io.picture import MAX_PIXELS, Contents, Target
from denoise.series import Series

__all__ = ["MAX_PIXELS", "ImageFile", "is_zarr", "open_image", "write_float_tiff"]

_MODULES = {"TIFF": "tiff", "NumPy": "npy", "Zarr": "zarrstore"}


class ImageFile:
    """An open file. Its `series` can be read, and it can be written, until it is closed."""

    def __init__(self, path: Path, contents: Contents) -> None:
        self.path = path
        self.series = contents.series or [picture.series() for picture in contents.pictures]
        self._contents = contents

    def write(
        self, destination: Path, results: Sequence[Series], quality: int | None = None, provenance: str | None = None
    ) -> list[str]:
        """Write the file with `results` in place of its series, in the format of `destination`'s extension.

        Each plane of a result is read once, in the file's order. `quality` is for lossy formats, and
        `provenance` is a line of ASCII for the output to record. Returns notes on what could not be kept.
        """
        if [_size(result) for result in results] != [_size(series) for series in self.series]:
            raise ValueError("the results must have the shapes of the file's series")
        written = output_format(destination)
        rewrite = self._contents.rewrite if input_format(self.path) == written else None
        if not rewrite and "Zarr" in (input_format(self.path), written):
            raise DenoiseError(f"{self.path}: cannot become {destination}: Zarr is only written from and to Zarr")
        check_writable(destination, overwrite=True, inputs=[self.path])
        with replacing(destination) as temporary:
            target = Target(temporary, destination, quality, provenance)
            notes = (rewrite or self._convert)(target, list(results))
        return list(dict.fromkeys(notes))

    def _convert(self, target: Target, results: list[Series]) -> list[str]:
        written = output_format(target.destination)
        if len(results) > 1:
            raise DenoiseError(f"{target.destination}: only a TIFF can hold the {len(results)} series of {self.path}")
        picture = self._contents.pictures[0].with_planes(results[0])
        lost = _module(written).write_file(target, [picture])
        if picture.format != written:
            lost += picture.metadata.native_names
        return picture.notes + ([f"not kept in {written}: {', '.join(dict.fromkeys(lost))}"] if lost else [])


@contextmanager
def open_image(path: Path, axes: str | None = None) -> Iterator[ImageFile]:
    """Open a file from its header. Pixels are decoded when they are read, inside the block."""
    with _module(input_format(path)).open_file(path, axes) as contents:
        yield ImageFile(path, contents)


def write_float_tiff(destination: Path, series: Series) -> None:
    """Write a series as a float32 TIFF with its axes, a plane at a time."""
    from denoise.io.tiffwrite import write_series

    with replacing(destination) as temporary:
        write_series(Target(temporary, destination), series)


def _module(format: str) -> ModuleType:
    return import_module(f"denoise.io.{_MODULES.get(format, 'photos')}")


def _size(series: Series) -> tuple[object, ...]:
    return series.shape, series.height, series.width, series.colour
