"""A process of its own for work that may crash or hang, as the slide readers' native code can."""

import errno
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Lock, Thread
from typing import NamedTuple, TypeVar

from sectio.errors import ResourceError, SectioError
from sectio.progress import Progress

START_UP_S = 600.0
_SPAWN = multiprocessing.get_context("spawn")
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


class Worker:
    """Does one piece of picklable work at a time. The process ends with its parent, however that ends."""

    def __init__(self) -> None:
        # Dask's workers are daemons, which may have no children lest they leave orphans. These leave none.
        multiprocessing.current_process().daemon = False
        self._pipe, theirs = _SPAWN.Pipe()
        self._process = _SPAWN.Process(target=_serve, args=(theirs,), daemon=True)
        # Or else a file in the working folder, such as pickle.py, would be imported in place of Python's own.
        was_set = bool(os.environ.get("PYTHONSAFEPATH"))
        os.environ["PYTHONSAFEPATH"] = "1"
        with theirs:
            self._process.start()
        if not was_set:
            del os.environ["PYTHONSAFEPATH"]

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def run(self, work: Work[T], supervisor: Supervisor, patience_s: float) -> T | SectioError:
        """An error if the work fails, crashes, or reports no progress for `patience_s`."""
        # Before its first progress, it may be importing libraries from a slow disk.
        wait_s = max(patience_s, START_UP_S)
        try:
            self._pipe.send(work)
            while self._pipe.poll(wait_s):
                match self._pipe.recv():
                    case "progress", stage, fraction:
                        wait_s = patience_s
                        supervisor.progress(stage, fraction)
                    case "reserve", size:
                        self._pipe.send(supervisor.reserve(size))
                    case "outcome", outcome:
                        if isinstance(outcome, UnexpectedError):
                            self.stop()
                        return outcome
        except (EOFError, OSError):
            return SectioError(f"The process that worked on it {self._cause_of_death()}.")
        self.stop()
        return SectioError(f"No progress for {wait_s / 60:g} minutes, so it was stopped (--timeout).")

    def stop(self) -> None:
        self._process.kill()
        # A read from a dead network disk can outlast even this signal.
        self._process.join(5)

    def _cause_of_death(self) -> str:
        self._process.join(5)
        self.stop()
        code = self._process.exitcode or 0
        if code == -9:
            return "was killed, perhaps for lack of memory. Try fewer --jobs"
        return f"crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code:#x}'})"


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What the readers' libraries print would garble the progress bar, and may quote a URL.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    sending = Lock()

    def send(*message: object) -> None:
        with sending:
            pipe.send(message)

    def reserve(size: int) -> None:
        send("reserve", size)
        pipe.recv()

    def end_with(parent: BaseProcess) -> None:
        parent.join()
        # An orderly exit would wait for the readers' threads.
        os._exit(1)

    Thread(target=end_with, args=(multiprocessing.parent_process(),), daemon=True).start()
    while work := pipe.recv():
        try:
            send("outcome", work(Supervisor(partial(send, "progress"), reserve)))
        except Exception as error:
            send("outcome", explain(error))
