"""Write what was removed: the input less the result, as a float32 TIFF beside the output."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from denoise.atomic import check_writable, replacing
from denoise.errors import DenoiseError
from denoise.io import open_image, write_float_tiff
from denoise.io.names import RESIDUAL, is_zarr, split_name
from denoise.series import Index, Series


def plan_residuals(jobs: Sequence[tuple[Path, Path]], overwrite: bool) -> dict[Path, Path]:
    """Each output's residual. Raises if one is an input or an output, exists, or cannot be written."""

    def named(output: Path, in_full: bool) -> Path:
        stem, extension = split_name(output)
        return output.with_name(stem.removesuffix(".denoised") + (extension if in_full else "") + RESIDUAL)

    def spelling(path: Path) -> str:
        return str(path.parent.resolve() / path.name).casefold()

    # a.png and a.jpg would have one residual, so theirs keep the extension.
    taken = Counter(spelling(named(output, False)) for _, output in jobs)
    residuals = {output: named(output, taken[spelling(named(output, False))] > 1) for _, output in jobs}
    written = Counter(path.parent.resolve() / path.name for pair in residuals.items() for path in pair)
    for path in residuals.values():
        check_writable(path, overwrite, (source for source, _ in jobs))
        if written[path.parent.resolve() / path.name] > 1:
            raise DenoiseError(f"{path}: would be written twice; run the inputs of that name one at a time")
    return residuals


@contextmanager
def recording(
    path: Path, output: Path, axes: str | None, sources: Sequence[Series], results: Sequence[Series], gains: list[float]
) -> Iterator[list[Series]]:
    """Yield the results to write to `output`, and then write their residual to `path`. Nothing is denoised twice.

    Each of `gains` is from a source's units to its result's. The residual has the source's.
    """
    with replacing(path) as temporary, TemporaryFile(dir=temporary.parent) as file:
        if is_zarr(output):  # its chunks are computed elsewhere, and stored without loss
            yield list(results)
            with open_image(output, axes) as written:
                write_float_tiff(temporary, *map(_difference, sources, written.series, gains))
        else:
            spool = _Spool(file)
            kept = [spool.keeping(result) for result in results]
            yield [first for first, _ in kept]
            write_float_tiff(temporary, *map(_difference, sources, (again for _, again in kept), gains))


def _difference(source: Series, result: Series, gain: float) -> Series:
    def read(index: Index) -> NDArray[Any]:
        noisy = source.read(index)
        removed = np.divide(result.read(index), -gain, dtype=np.result_type(np.float32, noisy.dtype, result.dtype))
        with np.errstate(invalid="ignore"):  # infinite pixels stay as they are, and their residual is NaN
            removed += noisy
        plane: NDArray[Any] = removed.astype(np.float32, copy=False)
        return plane

    return replace(source, read=read, dtype=np.dtype(np.float32), lazy=None)


class _Spool:
    """Keeps planes in a file, since a stack may not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, Lock()

    def keeping(self, series: Series) -> tuple[Series, Series]:
        """The series that keeps each plane as it is read, and the one that reads them back."""
        starts: dict[Index, int] = {}
        shape = (series.height, series.width, 3) if series.colour else (series.height, series.width)

        def read(index: Index) -> NDArray[Any]:
            plane = series.read(index)
            with self._lock:
                starts[index] = self._file.seek(0, 2)
                self._file.write(np.ascontiguousarray(plane, series.dtype).data)
            return plane

        def read_back(index: Index) -> NDArray[Any]:
            with self._lock:
                self._file.seek(starts[index])
                return np.frombuffer(self._file.read(prod(shape) * series.dtype.itemsize), series.dtype).reshape(shape)

        return replace(series, read=read), replace(series, read=read_back)
