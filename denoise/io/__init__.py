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
from denoise.errors import DenoiseError, UsageError
from denoise.io.checks import MAX_PIXELS
from denoise.io.contract import Contents, Target
from denoise.io.names import Format, input_format, is_zarr, output_format
from denoise.series import Series

__all__ = ["MAX_PIXELS", "ImageFile", "is_zarr", "open_image", "write_float_tiff"]

# Their headers and stores have no counterpart in other formats.
_ONLY_FROM_THEMSELVES = ("FITS", "MRC", "Zarr")


class ImageFile:
    """An open file. Its `series` can be read, and it can be written, until it is closed."""

    def __init__(self, path: Path, contents: Contents) -> None:
        self.path = path
        self.series = contents.series or [picture.series() for picture in contents.pictures]
        self.exif = contents.pictures[0].metadata.exif if contents.pictures else b""
        self._contents = contents
        for picture in contents.pictures[1:]:  # or a file of many series would keep some planes of each
            picture.cache = contents.pictures[0].cache

    def write(
        self, destination: Path, results: Sequence[Series], quality: int | None = None, provenance: str | None = None
    ) -> list[str]:
        """Write the file with `results` in place of its series, in the format of `destination`'s extension.

        Each plane of a result is read once, in the file's order. `quality` is for lossy formats, and
        `provenance` is a line of ASCII for the output to record. Returns notes on what could not be kept.
        """
        if [_size(result) for result in results] != [_size(series) for series in self.series]:
            raise ValueError("the results must have the shapes of the file's series")
        if quality is not None and not 1 <= quality <= 100:
            raise UsageError(f"`quality` must be between 1 and 100, not {quality}")
        read, written = input_format(self.path), output_format(destination)
        if read != written and read.name == "Zarr":
            raise DenoiseError(f"{destination}: the Zarr store {self.path} can only be written as .zarr")
        if read != written and written.name in _ONLY_FROM_THEMSELVES:
            raise DenoiseError(f"{destination}: {written.name} is only written from {written.name}; write a .tif")
        check_writable(destination, overwrite=True, inputs=[self.path])
        rewrite = self._contents.rewrite if read == written and not self._contents.converts(destination) else None
        with replacing(destination) as temporary:
            # Every format can hold printable ASCII, and none mistakes it for the end of a field.
            line = provenance and provenance.encode("unicode_escape").decode()
            notes = (rewrite or self._convert)(Target(temporary, destination, quality, line), list(results))
        return list(dict.fromkeys([note for picture in self._contents.pictures for note in picture.notes] + notes))

    def _convert(self, target: Target, results: list[Series]) -> list[str]:
        written, contents = output_format(target.destination), self._contents
        if len(results) > 1 and written.name != "TIFF":
            raise DenoiseError(f"{target.destination}: only a TIFF can hold the {len(results)} series of {self.path}")
        pairs = zip(contents.pictures, results, strict=True)
        pictures = [contents.develop(picture.with_planes(result), written.name) for picture, result in pairs]
        lost = _module(written).write_file(target, pictures)
        if contents.rewrite or pictures[0].format != written.name:
            lost += [name for picture in pictures for name in picture.metadata.native_names]
        return [f"not kept in {written.name}: {', '.join(dict.fromkeys(lost))}"] if lost else []


@contextmanager
def open_image(path: Path, axes: str | None = None) -> Iterator[ImageFile]:
    """Open a file from its header. Pixels are decoded when they are read, inside the block."""
    with _module(input_format(path)).open_file(path, axes) as contents:
        yield ImageFile(path, contents)


def write_float_tiff(destination: Path, *series: Series) -> None:
    """Write one or more series as a float32 TIFF with their axes, a plane at a time."""
    from denoise.io.tiff.write import write_series

    with replacing(destination) as temporary:
        write_series(Target(temporary, destination), *series)


def _module(format: Format) -> ModuleType:
    return import_module(f"denoise.io.{format.module}")


def _size(series: Series) -> tuple[object, ...]:
    return series.shape, series.height, series.width, series.colour
