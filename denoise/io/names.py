"""What a file's name says about it."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from denoise.errors import DenoiseError

RESIDUAL = ".residual.tif"  # ends the name of a file of removed noise


class Format(NamedTuple):
    """A kind of file, and the module of this package that opens it."""

    name: str
    module: str
    extensions: str
    libraries: str = ""  # optional ones, which `extra` installs
    extra: str = "formats"
    written_as: str = ""  # the extension of its outputs, if it is only read


FORMATS = (
    Format("PNG", "png", "png"),
    Format("JPEG", "jpeg", "jpg jpeg jpe jfif"),
    Format("TIFF", "tiff", "tif tiff btf tf8"),
    Format("WebP", "webp", "webp"),
    Format("BMP", "bmp", "bmp"),
    Format("NumPy", "npy", "npy"),
    Format("Zarr", "zarrstore", "zarr", "zarr dask", extra="dask"),
    Format("FITS", "fits", "fits fit fts", "astropy"),
    Format("MRC", "mrc", "mrc mrcs", "mrcfile"),
    Format("ND2", "nd2", "nd2", "nd2", written_as=".ome.tif"),
    Format("CZI", "czi", "czi", "pylibCZIrw", written_as=".ome.tif"),
    Format("LIF", "lif", "lif", "liffile", written_as=".ome.tif"),
    Format("HEIC", "heic", "heic heif hif", "pi_heif", written_as=".png"),
    Format("AVIF", "avif", "avif", written_as=".png"),
    Format(
        "camera raw",
        "raw",
        "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw",
        "rawpy",
        written_as=".tif",
    ),
)
_BY_EXTENSION = {f".{extension}": format for format in FORMATS for extension in format.extensions.split()}

# Several of these are TIFF inside with a thumbnail first, so opening them would seem to work.
_REFUSED = {
    "dm3 dm4 dv ims lof lsm mrxs ndpi oib oif oir scn stk svs vsi zvi": (
        "this vendor's format is not read; export an OME-TIFF with Fiji or Bio-Formats' bfconvert"
    ),
    "dcm dicom nii": "DICOM and NIfTI files are not read; export a TIFF stack with Fiji",
    "pdf": "PDF files are not read; take the pictures out with `pdfimages -all`",
    "raw x3f": "this kind of raw file is not read; export a 16-bit TIFF from the program that goes with the camera",
    "gif": "GIF files are not read; export a PNG, or an animation's frames as a TIFF stack",
    "avi mov mp4 ser": "videos are not read; export the frames as a TIFF stack",
    "exr hdr jp2 jxl psd xcf xisf": "this format is not read; export a TIFF",
    "fz": "packed FITS files are not read; unpack it with funpack",
}
_ADVICE = {f".{extension}": advice for group, advice in _REFUSED.items() for extension in group.split()}


def is_zarr(path: Path) -> bool:
    """Whether `path` names a Zarr store: a folder that counts as one image."""
    return path.suffix.lower() == ".zarr"


def is_ome(path: Path) -> bool:
    """Whether the name is that of an OME-TIFF."""
    return split_name(path)[1].lower().startswith(".ome.")


def is_read_only(path: Path) -> bool:
    """Whether the format is one whose outputs are of another."""
    format = _BY_EXTENSION.get(path.suffix.lower())
    return bool(format and format.written_as)


def refusal(path: Path) -> str | None:
    """Why a file of this name is not read, or None if it is."""
    format = _BY_EXTENSION.get(path.suffix.lower())
    if format is None:
        known = ", ".join(format.name for format in FORMATS)
        return _ADVICE.get(path.suffix.lower(), f"not a supported image ({known})")
    if not all(map(find_spec, format.libraries.split())):
        return f'{format.name} needs the {format.extra} extra: pip install ".[{format.extra}]" in a copy of denoise'
    return None


def names_an_image(path: Path) -> bool:
    """Whether the extension is that of an image, supported or not."""
    return path.suffix.lower() in _BY_EXTENSION or path.suffix.lower() in _ADVICE


def input_format(path: Path) -> Format:
    """The format to read `path` as."""
    if reason := refusal(path):
        raise DenoiseError(f"{path}: {reason}")
    return _BY_EXTENSION[path.suffix.lower()]


def output_format(path: Path) -> Format:
    """The format to write `path` in."""
    if path.suffix.lower() not in _BY_EXTENSION or is_read_only(path):
        raise DenoiseError(f"{path}: cannot write this format; use .png, .jpg, .tif, .ome.tif, .webp, .bmp or .npy")
    return _BY_EXTENSION[path.suffix.lower()]


def split_name(path: Path) -> tuple[str, str]:
    """The stem and the extension. ".ome.tif" is one extension, since OME readers go by it."""
    inner = Path(path.stem)
    if inner.suffix.lower() == ".ome":
        return inner.stem, inner.suffix + path.suffix
    return path.stem, path.suffix


def walk_files(folder: Path) -> list[Path]:
    """Every file and Zarr store under `folder`, sorted, without hidden ones. Links are followed."""
    return _walk(folder, frozenset())


def _walk(folder: Path, above: frozenset[Path]) -> list[Path]:
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return []
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        return [
            path
            for entry in entries
            for path in (_walk(entry, above | {real}) if entry.is_dir() and not is_zarr(entry) else [entry])
        ]
    except OSError as error:
        raise DenoiseError(f"{folder}: cannot be listed: {error.strerror}") from error


def output_name(path: Path, tag: str = "", in_full: bool = False) -> Path:
    """What an input's output is called: image.png gives image.TAG.png, and image.nef gives image.TAG.tif.

    With `in_full`, the second gives image.nef.TAG.tif, which no other input does.
    """
    stem, extension = split_name(path)
    if is_read_only(path):
        stem, extension = path.name if in_full else stem, _BY_EXTENSION[path.suffix.lower()].written_as
    return path.with_name(f"{stem}.{tag}{extension}" if tag else stem + extension)


def no_images(folder: Path, files: list[Path]) -> DenoiseError:
    """The error for a folder with nothing to read, with advice if it holds images of other kinds."""
    refused = next((path for path in files if names_an_image(path) and refusal(path)), None)
    advice = f" ({refused.name}: {refusal(refused)})" if refused else ""
    return DenoiseError(f"{folder}: holds no images to read{advice}")
