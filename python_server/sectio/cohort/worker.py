"""A process of its own for work that may crash or hang, as the slide readers' native code can.

It is a plain subprocess, because Dask's workers are daemons, which `multiprocessing` allows no children.
"""

import errno
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any, NamedTuple, TypeVar

from sectio.errors import ResourceError, SectioError
from sectio.progress import Progress

START_UP_S = 600.0
T = TypeVar("T")


class Supervisor(NamedTuple):
    """What work can ask of the process that handed it out."""

    progress: Progress
    reserve: Callable[[int], None]
    """Waits until the machine can spare this many bytes, which are then the work's until it ends."""


Work = Callable[[Supervisor], T]


class DiskFullError(ResourceError):
    """Ends the run, since every later slide would fail too."""


class UnexpectedError(SectioError):
    """May have spoilt its process, as a CUDA error does."""


def explain(error: Exception) -> SectioError:
    """Any failure on a slide, as one line for its row in the tables."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, DiskFullError) or getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return DiskFullError("The disk is full. Finished slides are kept: free some space, and run this again.")
        cause = cause.__cause__
    text = " ".join(str(error).splitlines())
    if isinstance(error, OSError) and error.filename and error.strerror:
        return SectioError(f"{error.filename}: {error.strerror}.")
    if isinstance(error, SectioError | OSError):
        return SectioError(text)
    if isinstance(error, MemoryError):
        return SectioError("Memory ran out. Try fewer --jobs.")
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}, line {place.lineno}"
    return UnexpectedError(f"Unexpected {type(error).__name__} in {where}: {text}")


def wait_for(queue: SimpleQueue[T], seconds: float = float("inf")) -> T:
    """`queue.get` in short steps, because on Windows Ctrl+C cannot interrupt a wait."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(Empty):
            return queue.get(timeout=0.2)
    return queue.get_nowait()


class Worker:
    """Does one piece of picklable work at a time. The process ends with its parent, however that ends."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}._serve()"],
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

    def run(self, work: Work[T], supervisor: Supervisor, patience_s: float) -> T:
        """Raises `SectioError` if the work fails, crashes, or reports no progress for `patience_s`."""
        self._tell(work)
        # Before its first progress, it may be importing libraries from a slow disk.
        wait_s = max(patience_s, START_UP_S)
        while True:
            try:
                kind, value = wait_for(self._answers, wait_s)
            except Empty:
                self.stop()
                raise SectioError(f"No progress for {wait_s / 60:g} minutes, so it was stopped (--timeout).") from None
            if kind == "progress":
                wait_s = patience_s
                supervisor.progress(*value)
            elif kind == "reserve":
                supervisor.reserve(value)
                self._tell("granted")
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

    def _tell(self, message: object) -> None:
        assert self._process.stdin
        # If the process is dead, its last answer says so.
        with suppress(OSError, ValueError):
            _send(self._process.stdin, message)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as answers, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._answers.put(pickle.load(answers))
        self._answers.put(("died", None))

    def _cause_of_death(self) -> str:
        code = self._process.wait()
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 2000, 0))
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        self.stop()
        if code == -9:
            return "The process that worked on it was killed, perhaps for lack of memory. Try fewer --jobs."
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code:#x}"
        return f"The process that worked on it crashed ({': '.join([str(cause), *last_words])})."


def _send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Both pipes move to descriptors that nothing else knows. What a library prints must not end up among the answers.
    # And on Windows, a DLL that loads inspects standard input, and hangs while a thread is reading it.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    received: SimpleQueue[Any] = SimpleQueue()
    sending = Lock()

    def receive() -> None:
        try:
            while True:
                received.put(pickle.load(orders))
        except Exception:
            traceback.print_exc()
            os._exit(1)

    def answer(kind: str, value: object) -> None:
        with sending:
            _send(answers, (kind, value))

    def reserve(size: int) -> None:
        answer("reserve", size)
        received.get()

    supervisor = Supervisor(lambda stage, fraction: answer("progress", (stage, fraction)), reserve)
    Thread(target=receive, daemon=True).start()
    try:
        while True:
            try:
                answer("result", received.get()(supervisor))
            except Exception as error:
                answer("error", explain(error))
    finally:
        # An orderly exit would wait for the readers' threads.
        os._exit(1)
