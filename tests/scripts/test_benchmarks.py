"""Each benchmark runs, on small inputs. Nothing is timed here."""

import subprocess
import sys

import pytest
from scenery import ROOT


@pytest.mark.parametrize(
    ("arguments", "last_row"),
    [
        ("quality.py --quick --noise correlated --methods noisy builtin svr peers", "BM3D"),
        ("speed.py --quick arrays formats", "deflate16.tif"),
        ("stacks.py --quick", "false speck"),
        ("calls.py --quick", "Denoiser.score"),
    ],
)
def test_a_benchmark_runs(arguments, last_row):
    done = subprocess.run([sys.executable, *arguments.split()], cwd=ROOT / "benchmarks", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert last_row in done.stdout.splitlines()[-1]
