"""What a file's name says about it."""

from pathlib import Path

from denoise.errors import DenoiseError

FORMATS = {
    ".png": "PNG",
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8"), "TIFF"),
    ".webp": "WebP",
    ".bmp": "BMP",
    ".npy": "NumPy",
    ".zarr": "Zarr",
}

RAW_ADVICE = "camera raw files are not read; export a 16-bit TIFF from a raw developer such as darktable"

# Several of these are TIFF inside with a thumbnail first, so opening them would seem to work.
_REFUSED = {
    "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f": (RAW_ADVICE),
    "avif heic heif hif": "HEIC and AVIF files are not read; export a PNG, TIFF or JPEG",
    "czi dm3 dm4 dv ims lif lof lsm mrxs nd2 ndpi oib oif oir scn stk svs vsi zvi": (
        "vendor microscope formats are not read; export an OME-TIFF with Fiji or Bio-Formats' bfconvert"
    ),
    "gif": "GIF files are not read; export a PNG, or an animation's frames as a TIFF stack",
}
_ADVICE = {f".{extension}": advice for group, advice in _REFUSED.items() for extension in group.split()}


def is_zarr(path: Path) -> bool:
    """Whether `path` names a Zarr store: a folder that counts as one image."""
    return path.suffix.lower() == ".zarr"


def refusal(path: Path) -> str | None:
    """Why a file of this name is not read, or None if it is."""
    extension = path.suffix.lower()
    if extension in FORMATS:
        return None
    return _ADVICE.get(extension, "not a supported image (PNG, JPEG, TIFF, WebP, BMP, .npy or .zarr)")


def names_an_image(path: Path) -> bool:
    """Whether the extension is that of an image, supported or not."""
    return path.suffix.lower() in FORMATS or path.suffix.lower() in _ADVICE


def input_format(path: Path) -> str:
    """The format to read `path` as."""
    if reason := refusal(path):
        raise DenoiseError(f"{path}: {reason}")
    return FORMATS[path.suffix.lower()]


def output_format(path: Path) -> str:
    """The format to write `path` in."""
    if refusal(path):
        raise DenoiseError(f"{path}: cannot write this format; use .png, .jpg, .tif, .webp, .bmp or .npy")
    return FORMATS[path.suffix.lower()]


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


def tagged(path: Path, tag: str) -> Path:
    """The name of the output that goes beside `path`: image.png becomes image.TAG.png."""
    stem, extension = split_name(path)
    return path.with_name(f"{stem}.{tag}{extension}")


def no_images(folder: Path, files: list[Path]) -> DenoiseError:
    """The error for a folder with nothing to read, with advice if it holds images of other kinds."""
    refused = next((path for path in files if path.suffix.lower() in _ADVICE), None)
    advice = f" ({refused.name}: {refusal(refused)})" if refused else ""
    return DenoiseError(f"{folder}: holds no images to read{advice}")
