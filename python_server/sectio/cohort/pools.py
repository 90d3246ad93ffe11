"""Worker processes on this machine or on a Dask cluster, as many as its cores and its memory allow."""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Condition
from typing import TypeVar

import psutil

from sectio.cohort.worker import Supervisor, Work, Worker
from sectio.errors import SectioError
from sectio.models.memory import free_memory
from sectio.progress import Progress, ignore_progress

T = TypeVar("T")
BYTES_PER_JOB = 1_500_000_000
"""For a worker and an ordinary slide."""
BYTES_PER_WORKER = 800_000_000
"""For torch and the models, without a slide."""
CONNECT_TIMEOUT_S = 15
Outcomes = Iterator[tuple[int, T | SectioError]]
"""The index and the outcome of each piece of work, as it finishes."""
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/cpu.max")


class _Machine:
    """One machine's workers. Idle ones wait for the next slide, so that each imports torch and loads the models once.

    The memory that the workers themselves leave is shared among their slides. A slide that does not fit in waits for
    others to finish, so that large slides run fewer at a time.
    """

    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._reserved: dict[Worker, int] = {}
        """The bytes of each busy worker's slide."""
        self._changed = Condition()
        self._closed = False
        self.memory = free_memory()

    def attempt(self, work: Work[T], threads: int | None, patience_s: float, progress: Progress) -> T | SectioError:
        with self._changed:
            if self._closed:
                return SectioError("The run was stopped.")
            self._idle = [worker for worker in self._idle if worker.alive]
            if not self._idle and not self._reserved:
                self.memory = free_memory()
            worker = self._idle.pop() if self._idle else Worker()
            self._reserved[worker] = 0
        try:
            supervisor = Supervisor(progress, partial(self._reserve, worker))
            return worker.run(partial(_with_threads, threads, work), supervisor, patience_s)
        finally:
            with self._changed:
                del self._reserved[worker]
                self._idle.append(worker)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for worker in (*self._idle, *self._reserved):
                worker.stop()

    def _reserve(self, worker: Worker, size: int) -> None:
        def fits() -> bool:
            slides, workers = sum(self._reserved.values()), len(self._idle) + len(self._reserved)
            return not slides or workers * BYTES_PER_WORKER + slides + size <= self.memory

        with self._changed:
            self._changed.wait_for(fits)
            self._reserved[worker] = size


class LocalPool:
    def __init__(self, jobs: int | None, patience_s: float) -> None:
        self._jobs = jobs
        self._patience_s = patience_s
        self._machine = _Machine()

    def run_all(self, works: Sequence[Work[T]], most_jobs: int, progress: Progress) -> Outcomes[T]:
        cores = usable_cores()
        jobs = max(min(self._jobs or most_jobs, len(works), cores, self._machine.memory // BYTES_PER_JOB), 1)
        threads = cores // jobs if jobs > 1 else None
        executor = ThreadPoolExecutor(jobs, "sectio-job")
        attempt = partial(self._machine.attempt, threads=threads, patience_s=self._patience_s, progress=progress)
        try:
            indices = {executor.submit(attempt, work): index for index, work in enumerate(works)}
            while indices:
                # In short steps, because on Windows Ctrl+C cannot interrupt a wait.
                for future in wait(indices, 0.2, FIRST_COMPLETED).done:
                    yield indices.pop(future), future.result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self._machine.close()


class DaskPool:
    """Each of a Dask worker's threads works on one slide, with one core. All see the files under the same paths."""

    def __init__(self, address: str, patience_s: float) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SectioError("--scheduler needs Dask. In Sectio's source folder, run: pip install '.[dask]'") from None
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SectioError(f"No connection to a Dask scheduler at {address}: {error}") from None
        self._patience_s = patience_s

    def run_all(self, works: Sequence[Work[T]], most_jobs: int, progress: Progress) -> Outcomes[T]:
        from distributed import KilledWorker, as_completed

        submit = partial(self._client.submit, _attempt_here, patience_s=self._patience_s, pure=False)
        futures = {submit(work): index for index, work in enumerate(works)}
        for future in as_completed(futures, loop=self._client.loop):
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = SectioError("Every Dask worker that took this slide was lost.")
            except (CancelledError, OSError):
                raise SectioError("The Dask scheduler was lost. Run this again to resume.") from None
            yield futures.pop(future), outcome
            # Or else Dask would compute it again on losing the worker that holds it.
            future.release()

    def close(self) -> None:
        self._client.close()


Pool = LocalPool | DaskPool
_this_machine = _Machine()


def _attempt_here(work: Work[T], patience_s: float) -> T | SectioError:
    # A reader that crashed Dask's own process would take that process's other slides with it, and none could be timed.
    return _this_machine.attempt(work, 1, patience_s, ignore_progress)


def usable_cores() -> int:
    """Those that this process may use, which under SLURM or in a container are fewer than the machine's."""
    process = psutil.Process()
    cores: int = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, _CONTAINER_LIMIT.read_text().split())
        cores = min(cores, max(quota // period, 1))
    return cores


def _with_threads(threads: int | None, work: Work[T], supervisor: Supervisor) -> T:
    """Do the work on its share of the cores, unless the user has set a smaller one."""
    if threads:
        import cv2

        cv2.setNumThreads(threads)
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))
        # The process that checked the options has imported torch already.
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(min(threads, torch.get_num_threads()))
    return work(supervisor)
