"""Which file is written for which input, all settled before any work starts."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from denoise.atomic import check_writable, identity
from denoise.errors import DenoiseError, UsageError
from denoise.io.names import (
    RESIDUAL,
    input_format,
    is_zarr,
    names_an_image,
    no_images,
    output_format,
    output_name,
    refusal,
    split_name,
    walk_files,
)

Job = tuple[Path, Path]


@dataclass
class Plan:
    """`jobs` are (input, output). `existing` are the outputs that --skip-existing leaves as they are."""

    jobs: list[Job] = field(default_factory=list)
    existing: list[Path] = field(default_factory=list)
    skipped: list[tuple[Path, str]] = field(default_factory=list)


def plan_outputs(
    inputs: Sequence[Path],
    output: Path | None,
    *,
    overwrite: bool,
    skip_existing: bool,
    tag: str = "denoised",
) -> Plan:
    """Name every output, and raise if one is an input, is shared, exists or cannot be written.

    A file that is named outright becomes a job even if it is missing or of no supported format, so that
    it fails in its turn while the rest of the batch goes on. One file of an OME-TIFF set brings the others.
    """
    if overwrite and skip_existing:
        raise UsageError("--overwrite and --skip-existing contradict each other")
    plan = Plan()
    jobs = _distinct(_name_outputs(inputs, output, tag, plan.skipped))
    if not jobs and inputs:
        raise no_images(inputs[0], [path for path, _ in plan.skipped])
    sources = {identity(source): source for source, _ in jobs if os.path.exists(source)}  # noqa: PTH110
    stores = {source.resolve() for source in sources.values() if is_zarr(source)}
    # A shell pattern such as *.png also matches what an interrupted run wrote.
    resumed = {target for _, target in jobs} if skip_existing and output is None else set()
    for source, target in jobs:
        if source in resumed or (resumed and source.name.endswith(RESIDUAL)):
            continue
        exists = os.path.exists(target)  # noqa: PTH110 (Path.exists raises where access is denied)
        same = sources.get(identity(target)) if exists and target not in resumed else None
        if skip_existing and exists and same is None:
            plan.existing.append(target)
            continue
        _check_nesting(source, target, stores)
        check_writable(target, overwrite, [same] if same else [])
        plan.jobs.append((source, target))
    return plan


def _name_outputs(inputs: Sequence[Path], output: Path | None, tag: str, skipped: list[tuple[Path, str]]) -> list[Job]:
    if output and len(inputs) == 1 and names_an_image(output) and not _is_folder(inputs[0]):
        output_format(output)
        return [(inputs[0], output)]
    places: dict[Job, None] = {}  # each source, and where it would lie among the outputs
    for path in inputs:
        if _is_folder(path):
            found = _folder_images(path, output, tag, skipped)
            places |= {(file, output / file.relative_to(path) if output else file): None for file in found}
        elif (path, output / path.name if output else path) not in places:
            places |= {(file, output / file.name if output else file): None for file in _with_its_set(path)}
    tag = "" if output else tag
    # A raw file and its export would have one output, so the raw file's keeps its extension.
    taken = Counter(output_name(place, tag) for _, place in places)
    return [(source, output_name(place, tag, taken[output_name(place, tag)] > 1)) for source, place in places]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def _folder_images(folder: Path, output: Path | None, tag: str, skipped: list[tuple[Path, str]]) -> Iterator[Path]:
    inside = output.resolve() if output and folder.resolve() in output.resolve().parents else None
    for path in walk_files(folder):
        if inside and inside in path.resolve().parents:
            skipped.append((path, "in the output folder"))
        elif reason := refusal(path):
            skipped.append((path, reason))
        elif split_name(path)[0].endswith(f".{tag}") or path.name.endswith(RESIDUAL):
            skipped.append((path, "an earlier run's output"))
        else:
            yield path


def _with_its_set(path: Path) -> list[Path]:
    if refusal(path) or input_format(path).name != "TIFF":
        return [path]
    from denoise.io.omeset import files_of_set

    return files_of_set(path)


def _distinct(jobs: list[Job]) -> list[Job]:
    """Drop inputs that were named twice, and refuse different inputs with one output."""
    by_target: dict[Path, Job] = {}
    by_spelling: dict[str, Path] = {}
    for source, target in jobs:
        real = target.parent.resolve() / target.name
        other = by_target.setdefault(real, (source, target))[0]
        # Names that differ only in case are one file on macOS, on Windows and on memory cards.
        alike = by_spelling.setdefault(unicodedata.normalize("NFC", str(real)).casefold(), source)
        if alike != source and _ignores_case(real):
            other = alike
        if other.resolve() != source.resolve():
            raise DenoiseError(
                f"{other} and {source} would both be written to {target}; "
                "give the folder that holds them both, or run them one at a time"
            )
    return list(by_target.values())


def _ignores_case(target: Path) -> bool:
    """Whether the disk that `target` will be on takes A and a for one name. Only trying it can tell."""
    from tempfile import NamedTemporaryFile

    check_writable(target, overwrite=True)
    folder = next(parent for parent in target.parents if parent.exists())
    with NamedTemporaryFile(prefix=".case", dir=folder) as probe:
        return (folder / Path(probe.name).name.upper()).exists()


def _check_nesting(source: Path, target: Path, stores: set[Path]) -> None:
    """A Zarr store is a folder, so an output can harm an input without having its name."""
    real = target.resolve()
    if stores.intersection(real.parents):
        raise DenoiseError(f"{target}: is inside a Zarr store that is an input")
    if is_zarr(target) and real in source.resolve().parents:
        raise DenoiseError(f"{target}: holds the input {source}, and inputs are never replaced")
