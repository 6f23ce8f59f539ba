"""Matching clean files with noisy ones by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from denoise.atomic import identity
from denoise.errors import DenoiseError
from denoise.io.names import (
    RESIDUAL,
    input_format,
    is_read_only,
    is_zarr,
    no_images,
    output_name,
    refusal,
    split_name,
    walk_files,
)

_ROLES = frozenset(
    {"clean", "gt", "groundtruth", "mean", "avg", "ref", "reference", "target", "high"}
    | {"noisy", "noise", "raw", "real", "input", "low", "denoised"}
)
_MOST_NAMED = 5


def list_images(folder: Path) -> list[Path]:
    """The images under `folder`, sorted, without hidden files, sidecars, or outputs beside their inputs.

    Of a camera's or microscope's own file and an export with its name, only the export counts.
    """
    files = walk_files(folder)
    images = [path for path in files if not refusal(path)]
    if not images:
        raise no_images(folder, files)
    outputs = {output_name(path, "denoised", in_full) for path in images for in_full in (False, True)}
    outputs |= {path for path in images if path.name.endswith(RESIDUAL)}
    exports = {_stem(path) for path in images if not is_read_only(path)}
    return [path for path in images if path not in outputs and not (is_read_only(path) and _stem(path) in exports)]


def pair_files(clean: Path, noisy: Path) -> list[tuple[Path, Path]]:
    """The (clean, noisy) pairs of two folders, sorted, or the one pair of two files."""
    for path in (clean, noisy):
        if not path.exists():
            raise DenoiseError(f"{path}: no such file or folder")
    if identity(clean) == identity(noisy):
        raise DenoiseError(f"{clean} and {noisy} are the same, so there is no noise to learn from")
    folders = [path.is_dir() and not is_zarr(path) for path in (clean, noisy)]
    if all(folders):
        return _pair_folders(clean, noisy)
    if any(folders):
        raise DenoiseError(f"{clean} and {noisy} must be two folders or two files")
    input_format(clean)
    input_format(noisy)
    return [(clean, noisy)]


def _pair_folders(clean: Path, noisy: Path) -> list[tuple[Path, Path]]:
    cleans, noisies = _names(clean, without=noisy), _names(noisy, without=clean)
    pairs = []
    # Strict rules go first, so that a looser one cannot confuse names that already match.
    for rule in (str, _stem, _spelling, _without_ending, _without_roles):
        left, right = _grouped(cleans, rule), _grouped(noisies, rule)
        for key in left.keys() & right.keys():
            if len(left[key]) == len(right[key]) == 1:
                pairs.append((clean / left[key][0], noisy / right[key][0]))
                cleans.remove(left[key][0])
                noisies.remove(right[key][0])
    if cleans or noisies:
        raise _unpaired(clean, _grouped(cleans, _without_roles), noisy, _grouped(noisies, _without_roles))
    return sorted(pairs)


def _names(folder: Path, without: Path) -> set[Path]:
    """The images' names within `folder`, leaving out the other side's if it is a subfolder."""
    nested = without.resolve() if folder.resolve() in without.resolve().parents else None
    return {path.relative_to(folder) for path in list_images(folder) if nested not in path.resolve().parents}


def _grouped(names: set[Path], rule: Callable[[Path], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for name in sorted(names):
        groups[rule(name)].append(name)
    return dict(groups)


def _unpaired(clean: Path, left: dict[str, list[Path]], noisy: Path, right: dict[str, list[Path]]) -> DenoiseError:
    problems = []
    for key in sorted(left.keys() | right.keys()):
        paths = [clean / name for name in left.get(key, [])] + [noisy / name for name in right.get(key, [])]
        if key in left and key in right:
            problems.append(f"{', '.join(map(str, paths))}: ambiguous, as their names pair in more than one way")
        else:
            problems += [f"{path}: no partner in {noisy if key in left else clean}" for path in paths]
    if len(problems) > _MOST_NAMED:
        problems[_MOST_NAMED:] = [f"and {len(problems) - _MOST_NAMED} more"]
    return DenoiseError("\n".join(problems))


def _stem(name: Path) -> str:
    return str(name.parent / split_name(name)[0])


def _words(name: Path) -> list[str]:
    """The runs of letters and of digits, without case or accents."""
    letters = unicodedata.normalize("NFKD", _stem(name).casefold())
    return re.findall(r"\d+|[^\W\d_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def _joined(words: list[str]) -> str:
    # Numbers stay apart, or 1_11 would pair with 11_1.
    return "".join(f"<{word}>" if word.isdigit() else word for word in words)


def _spelling(name: Path) -> str:
    return _joined(_words(name))


def _without_ending(name: Path) -> str:
    words = _words(name)
    return _joined(words[:-1] if words and words[-1] in _ROLES else words)


def _without_roles(name: Path) -> str:
    return _joined([word for word in _words(name) if word not in _ROLES])
