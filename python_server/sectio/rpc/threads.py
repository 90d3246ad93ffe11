"""The threads that jobs run in."""

import asyncio
import ctypes
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

TRIM_DELAY_S = 5
T = TypeVar("T")


class JobThreads:
    """One thread stays warm, and any other ends with its job. Only the event loop's thread uses this.

    Each thread that has run torch keeps a team of OpenMP threads. While those outnumber the cores, even idle ones,
    OpenMP sleeps between layers instead of spinning, and a slide takes far longer.
    """

    def __init__(self) -> None:
        self._idle: ThreadPoolExecutor | None = None
        self._trim_is_due = False

    def start(self, job: Callable[[], T]) -> asyncio.Future[T]:
        thread, self._idle = self._idle or ThreadPoolExecutor(1, "sectio-job"), None
        result = asyncio.wrap_future(thread.submit(job))
        result.add_done_callback(lambda _: self._finished(thread))
        return result

    def _finished(self, thread: ThreadPoolExecutor) -> None:
        if self._idle:
            thread.shutdown(wait=False)
        else:
            self._idle = thread
        # Not at once, since a project's next slide would only have to get the same memory back.
        if not self._trim_is_due:
            self._trim_is_due = True
            asyncio.get_running_loop().call_later(TRIM_DELAY_S, self._trim)

    def _trim(self) -> None:
        """glibc keeps what slides of many sizes have freed, and the process would creep up by hundreds of megabytes."""
        self._trim_is_due = False
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
