"""Show the progress and the outcome of a run over many files."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from denoise.cli.console import count, fail_on, note, progress_bar, say
from denoise.errors import DenoiseError

if TYPE_CHECKING:
    from denoise.batch.files import Done
    from denoise.batch.schedule import Job, Work
    from denoise.io.batch import Plan as Outputs

    Outcomes = dict[Job, Done | DenoiseError]

_LAYOUT = "{l_bar}{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]"


def run_batch(
    outputs: "Outputs",
    work: "Work",
    threads: int,
    *,
    side_by_side: bool = False,
    beside: dict[Path, Path] | None = None,
    quiet: bool = False,
    names: bool = True,
) -> "Outcomes":
    """Do every job, and print what became of it and a summary. The outcomes are in the order of the jobs.

    `beside` has a further file that is written with an output. Without `names`, the written files are not listed.
    """
    from denoise.batch.schedule import run_all

    outcomes: Outcomes = {}

    def finished(job: "Job", outcome: "Done | DenoiseError") -> None:
        outcomes[job], (source, destination) = outcome, job
        if isinstance(outcome, DenoiseError):
            fail_on(source, outcome)
        elif not quiet:
            for line in outcome.notes:
                note(f"{source}: {line}")
            if names:
                say(f"{destination}\n{beside[destination]}" if beside else str(destination))

    with progress_bar(len(outputs.jobs), _LAYOUT, hidden=quiet) as advance:
        run_all(outputs.jobs, work, threads, finished, advance, side_by_side)
    if not quiet and (len(outputs.jobs) != 1 or outputs.skipped or outputs.existing):
        _summarise(outputs, [str(job[0]) for job, outcome in outcomes.items() if isinstance(outcome, DenoiseError)])
    return {job: outcomes[job] for job in outputs.jobs}


def exit_status(outcomes: "Outcomes") -> int:
    """1 if any file failed."""
    return int(any(isinstance(outcome, DenoiseError) for outcome in outcomes.values()))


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
