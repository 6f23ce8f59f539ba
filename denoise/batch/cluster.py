"""Spread files, or the chunks of a Zarr array, over an existing Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from denoise.atomic import remove_leftovers
from denoise.batch.files import Done, FileJob
from denoise.errors import DenoiseError
from denoise.io import is_zarr

_PATIENCE = 4  # seconds, for the scheduler to answer and for a worker to appear


@dataclass(frozen=True)
class Cluster:
    """A connection to a scheduler whose workers have denoise installed and see the same files."""

    client: Any

    @property
    def slots(self) -> int:
        """How many files to have under way, so that no worker's thread waits."""
        return 2 * int(sum(self.client.nthreads().values()))

    def run(self, job: FileJob, source: Path, destination: Path, advance: Callable[[float], None]) -> Done:
        """Do one file. The scheduler gives the work of a worker that dies to another."""
        from distributed import KilledWorker

        source, destination = source.absolute(), destination.absolute()
        try:
            if is_zarr(source):
                return job.run(source, destination, None)
            future = self.client.submit(job.run, source, destination, 1, pure=False)
            while True:
                with suppress(TimeoutError):
                    done: Done = future.result(timeout=0.5)
                    remove_leftovers(destination)
                    return done
                advance(0)
        except (KilledWorker, CancelledError, OSError) as error:
            raise DenoiseError(f"the cluster could not finish it: {error}") from error


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect, or say quickly why not."""
    try:
        from distributed import Client
    except ImportError as error:
        raise DenoiseError('--scheduler needs the Dask extra: pip install ".[dask]" in a copy of denoise') from error
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise DenoiseError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError as error:
            raise DenoiseError(f"the Dask scheduler at {address} has no workers") from error
        yield Cluster(client)
