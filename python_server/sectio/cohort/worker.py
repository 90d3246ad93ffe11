"""A process of its own for work that may crash or hang, as the slide readers' native code can.

It is a plain subprocess, because Dask's workers are daemons, which `multiprocessing` allows no children.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any, TypeVar

from sectio.cohort.failures import UnexpectedError, explain
from sectio.errors import SectioError
from sectio.progress import Progress

START_UP_S = 600.0

T = TypeVar("T")
Task = Callable[[Progress], T]


class Worker:
    """Runs one picklable task at a time. The process ends with its parent, however that ends."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._answers: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return not self._log.closed and self._process.poll() is None

    def run(self, task: Task[T], progress: Progress, patience_s: float) -> T:
        """Raises `SectioError` if the task fails, crashes, or reports no progress for `patience_s`."""
        assert self._process.stdin
        with suppress(OSError):
            _send(self._process.stdin, task)
        # Before its first progress, a task may be importing libraries from a slow disk.
        wait_s = max(patience_s, START_UP_S)
        while True:
            try:
                kind, value = self._answers.get(timeout=wait_s)
            except Empty:
                self.stop()
                raise SectioError(f"No progress for {wait_s / 60:g} minutes, so it was stopped (--timeout).") from None
            if kind == "progress":
                wait_s = patience_s
                progress(*value)
            elif kind == "result":
                return value
            elif kind == "error":
                if isinstance(value, UnexpectedError):
                    self.stop()
                raise value
            else:
                raise SectioError(self._cause_of_death())

    def stop(self) -> None:
        self._process.kill()
        # A read from a dead network disk can outlast even this signal.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._log.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as answers, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._answers.put(pickle.load(answers))
        self._answers.put(("died", None))

    def _cause_of_death(self) -> str:
        code = self._process.wait()
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 300, 0))
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        self.stop()
        if code == -9:
            return "The process that worked on it was killed, perhaps for lack of memory. Try fewer --jobs."
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return f"The process that worked on it crashed ({': '.join([str(cause), *last_words])})."


def _send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a library prints must not end up among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    tasks: SimpleQueue[Task[object]] = SimpleQueue()
    sending = Lock()

    def answer(kind: str, value: object) -> None:
        with sending:
            _send(answers, (kind, value))

    def work() -> None:
        while True:
            try:
                answer("result", tasks.get()(lambda stage, fraction: answer("progress", (stage, fraction))))
            except Exception as error:
                answer("error", explain(error))

    Thread(target=_receive, args=(tasks,), daemon=True).start()
    try:
        work()
    finally:
        # An orderly exit would wait for the readers' threads.
        os._exit(1)


def _receive(tasks: SimpleQueue[Task[object]]) -> None:
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    except Exception:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    _serve()
