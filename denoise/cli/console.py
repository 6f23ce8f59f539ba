"""Results go to standard output. Notes, errors and progress go to standard error."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click


def printable(text: str) -> str:
    """Text that cannot steer a terminal, whatever file names it holds."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def say(text: str, err: bool = False) -> None:
    """Print a line, above the progress bar if one is showing."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.write(printable(text), sys.stderr if err else sys.stdout)
    else:
        click.echo(printable(text), err=err)


def note(text: str) -> None:
    """Say something that is not the result."""
    say(text, err=True)


def with_flags(message: str, keywords: str = "axes") -> str:
    """The library names its keywords between backquotes. Here those that match a pattern are options.

    Only a usage error can name any keyword. The others name files, which may have backquotes of their own.
    """
    return re.sub(f"`({keywords})`", lambda name: "--range" if name[1] == "full_scale" else f"--{name[1]}", message)


def fail(text: str) -> None:
    """Report an error."""
    note(f"error: {with_flags(text)}")


def fail_on(source: Path, error: Exception) -> None:
    """Report one file's error, with its name."""
    fail(str(error) if str(source) in str(error) else f"{source}: {error}")


@contextmanager
def progress_bar(total: int | None, layout: str | None = None, hidden: bool = False) -> Iterator[Callable[..., None]]:
    """A function that advances a bar by some steps, and may describe them.

    The bar appears on a terminal only, and only once the work has taken a moment.
    """
    if hidden or not sys.stderr.isatty():
        yield lambda steps=1, doing=None: None
        return
    from tqdm import tqdm

    with tqdm(total=total, bar_format=layout, leave=False, delay=0.5) as bar:

        def advance(steps: float = 1, doing: str | None = None) -> None:
            bar.set_description_str(doing, refresh=False)
            bar.update(steps)

        yield advance


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Aligned columns. The first `left` of them are text, and the rest are numbers."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(c.ljust(w) if k < left else c.rjust(w) for k, (c, w) in enumerate(zip(row, widths, strict=True)))
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def count(number: int, noun: str) -> str:
    """Such as "1 file" or "2 files"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
