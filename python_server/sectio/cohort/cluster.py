"""Worker processes on a Dask cluster, whose machines see the slides and the output under the same paths."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

from sectio.cohort.pool import Workers, value_of, with_threads
from sectio.cohort.worker import Task
from sectio.errors import SectioError
from sectio.progress import Progress

T = TypeVar("T")
CONNECT_TIMEOUT_S = 15

# A reader that crashed Dask's own process would take that process's other slides with it, and none could be timed.
_workers_of_this_machine = Workers()


class DaskPool:
    """Each of a Dask worker's threads works on one slide, with one core."""

    def __init__(self, address: str, patience_s: float) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SectioError("--scheduler needs Dask. In Sectio's source folder, run: pip install '.[dask]'") from None
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SectioError(f"No connection to a Dask scheduler at {address}: {error}") from None
        self._address = address
        self._patience_s = patience_s

    def call(self, task: Task[T]) -> T:
        return value_of(self._outcome(self._client.submit(_attempt, task, patience_s=self._patience_s, pure=False)))

    def run_all(
        self, tasks: Sequence[Task[T]], most_jobs: int, progress: Progress
    ) -> Iterator[tuple[int, T | SectioError]]:
        from distributed import as_completed

        submit = partial(self._client.submit, _attempt, patience_s=self._patience_s, pure=False)
        futures = {submit(task): index for index, task in enumerate(tasks)}
        # A future is dropped once it is read, or else Dask would compute it again on losing the worker that holds it.
        for future in as_completed(futures, loop=self._client.loop):
            outcome = self._outcome(future)
            yield futures.pop(future), outcome
            future.release()

    def close(self) -> None:
        self._client.close()

    def _outcome(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return SectioError("Every Dask worker that took this slide was lost.")
        except (CancelledError, OSError):
            raise SectioError(f"The Dask scheduler at {self._address} was lost. Run this again to resume.") from None


def _attempt(task: Task[T], patience_s: float) -> T | SectioError:
    return _workers_of_this_machine.attempt(partial(with_threads, 1, task), patience_s)
