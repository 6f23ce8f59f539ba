"""Show the progress and the outcome of a run over many files."""

from collections import Counter
from typing import TYPE_CHECKING

from denoise.cli.console import count, fail, note, progress_bar, say
from denoise.errors import DenoiseError

if TYPE_CHECKING:
    from denoise.batch.files import Done
    from denoise.batch.schedule import Job, Work
    from denoise.io.batch import Plan as Outputs


def run_batch(outputs: "Outputs", work: "Work", threads: int, side_by_side: bool = False) -> int:
    """Do every job, print what became of it and a summary, and return the exit status."""
    from denoise.batch.schedule import run_all

    failures: list[str] = []

    def finished(job: "Job", outcome: "Done | DenoiseError") -> None:
        source, destination = map(str, job)
        if isinstance(outcome, DenoiseError):
            fail(str(outcome) if source in str(outcome) else f"{source}: {outcome}")
            failures.append(source)
            return
        for line in outcome.notes:
            note(f"{source}: {line}")
        say(destination)

    with progress_bar(len(outputs.jobs), "{l_bar}{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]") as advance:
        run_all(outputs.jobs, work, threads, finished, advance, side_by_side)
    if len(outputs.jobs) != 1 or outputs.skipped or outputs.existing:
        _summarise(outputs, failures)
    return int(bool(failures))


def _summarise(outputs: "Outputs", failures: list[str]) -> None:
    others = {"already there": len(outputs.existing), "skipped": len(outputs.skipped), "failed": len(failures)}
    written = f"{count(len(outputs.jobs) - len(failures), 'file')} written"
    note(", ".join([written, *(f"{number} {what}" for what, number in others.items() if number)]))
    examples = {reason: path for path, reason in reversed(outputs.skipped)}
    for reason, number in Counter(reason for _, reason in outputs.skipped).items():
        more = f" and {number - 1} more" if number > 1 else ""
        note(f"  skipped {examples[reason]}{more}: {reason}")
    for source in sorted(failures):
        note(f"  failed: {source}")
