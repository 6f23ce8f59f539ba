"""Model files: plain arrays and JSON, in a format that is written down apart from the classes."""

import zlib
from pathlib import Path
from zipfile import BadZipFile

from denoise.errors import DenoiseError
from denoise.modelfile import container, format1, format2
from denoise.modelfile.contents import Calibration, check

_READERS = {1: format1.read, 2: format2.read}
VERSION = 2


def write(path: Path, calibration: Calibration) -> None:
    """Save a calibration in the current format. The file appears whole or not at all."""
    container.write(path, VERSION, format2.tree(calibration))


def read(path: Path) -> Calibration:
    """Load a calibration of any released format."""
    try:
        version, root = container.read(path)
        if version > VERSION:
            raise DenoiseError(f"has format version {version}, from a newer denoise; upgrade to use it")
        calibration = _READERS[version](root)
        check(calibration)
    except DenoiseError as error:
        raise DenoiseError(f"{path}: {error}") from None
    except OSError as error:
        raise DenoiseError(f"{path}: cannot read the model: {error.strerror or error}") from error
    except (
        ArithmeticError,
        BadZipFile,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
        zlib.error,
    ) as error:
        raise DenoiseError(f"{path}: is not a denoise model, or is damaged ({error})") from error
    return calibration
