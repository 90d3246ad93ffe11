"""Worker processes on this machine."""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from functools import partial
from threading import Lock
from typing import Protocol, TypeVar

from sectio.cohort.capacity import fitting_jobs, usable_cores
from sectio.cohort.worker import Task, Worker
from sectio.errors import SectioError
from sectio.progress import Progress, ignore_progress

T = TypeVar("T")


class Pool(Protocol):
    def call(self, task: Task[T]) -> T:
        """Run one task and wait for it."""

    def run_all(
        self, tasks: Sequence[Task[T]], most_jobs: int, progress: Progress
    ) -> Iterator[tuple[int, T | SectioError]]:
        """Each task's index and outcome, as it finishes."""

    def close(self) -> None: ...


class Workers:
    """Keeps idle workers for the next task, so that each imports torch and loads the models once."""

    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._lock = Lock()
        self._closed = False

    def attempt(self, task: Task[T], patience_s: float, progress: Progress = ignore_progress) -> T | SectioError:
        with self._lock:
            if self._closed:
                return SectioError("The run was stopped.")
            self._idle = [worker for worker in self._idle if worker.alive]
            worker = self._idle.pop() if self._idle else Worker()
            self._busy.add(worker)
        try:
            return worker.run(task, progress, patience_s)
        except SectioError as error:
            return error
        finally:
            with self._lock:
                self._busy.remove(worker)
                self._idle.append(worker)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in (*self._idle, *self._busy):
                worker.stop()


class LocalPool:
    def __init__(self, jobs: int | None, patience_s: float) -> None:
        self._jobs = jobs
        self._patience_s = patience_s
        self._workers = Workers()

    def call(self, task: Task[T]) -> T:
        return value_of(self._workers.attempt(task, self._patience_s))

    def run_all(
        self, tasks: Sequence[Task[T]], most_jobs: int, progress: Progress
    ) -> Iterator[tuple[int, T | SectioError]]:
        jobs = fitting_jobs(min(self._jobs or most_jobs, len(tasks)))
        threads = max(usable_cores() // jobs, 1) if jobs > 1 else None
        executor = ThreadPoolExecutor(jobs, "sectio-job")
        try:
            futures: dict[Future[T | SectioError], int] = {}
            for index, task in enumerate(tasks):
                limited = partial(with_threads, threads, task)
                futures[executor.submit(self._workers.attempt, limited, self._patience_s, progress)] = index
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self._workers.close()


def value_of(outcome: T | SectioError) -> T:
    if isinstance(outcome, SectioError):
        raise outcome
    return outcome


def with_threads(threads: int | None, task: Task[T], progress: Progress) -> T:
    """Run the task on its share of the cores, unless the user has set a smaller one."""
    if threads:
        import cv2

        cv2.setNumThreads(threads)
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))
        # The process that checked the options has imported torch already.
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(min(threads, torch.get_num_threads()))
    return task(progress)
