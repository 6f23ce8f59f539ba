"""The `denoise` command: the only code that prints or exits.

Commands import the library when they run, so that `--help` answers at once.
"""

import os
import signal
import sys

import click

from denoise.cli.apply import apply
from denoise.cli.calibrate import calibrate
from denoise.cli.console import fail, with_flags
from denoise.cli.evaluate import evaluate
from denoise.cli.measure import measure
from denoise.cli.preview import preview
from denoise.cli.report import report
from denoise.cli.simulate import simulate
from denoise.errors import DenoiseError, UsageError
from denoise.version import VERSION


@click.group(
    commands=[calibrate, apply, preview, measure, report, evaluate, simulate],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(VERSION, prog_name="denoise")
def command() -> None:
    """Learn one imaging device's noise, and remove it.

    \b
    denoise apply photo.jpg           denoise a picture, with no calibration
    denoise preview photo.jpg         look first, and choose the strength
    denoise calibrate clean/ noisy/   learn your own device from pairs
    denoise calibrate --burst shots/  or from several shots of a still scene
    """


def main() -> None:
    """Run the command. The exit status is 0 if done, 1 if failed, 2 for wrong usage and 130 if interrupted."""
    # Our own threads share out the work, and starting BLAS's would only cost time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = command.main(prog_name="denoise", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except DenoiseError as error:
        fail(with_flags(str(error), "[a-z_]+") if isinstance(error, UsageError) else str(error))
        status = 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        fail("out of memory")
        status = 1
    except (click.Abort, KeyboardInterrupt):
        fail("interrupted")
        sys.stdout.flush()
        os._exit(130)  # temporary files are gone by now, and a solver's thread cannot be stopped
    sys.exit(status)
