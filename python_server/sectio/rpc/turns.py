"""The bounded queue that calls wait in, first come, first served."""

import asyncio
import ctypes
import platform
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from grpc import StatusCode

from sectio.rpc.messages import CallError

TRIM_DELAY_S = 5
T = TypeVar("T")


class Turns:
    """Lets `jobs` calls work, and `queue` more wait. Only the event loop's thread uses it."""

    def __init__(self, jobs: int, queue: int) -> None:
        self._workers = ThreadPoolExecutor(jobs, "sectio-job")
        self._jobs = jobs
        self._capacity = jobs + queue
        self._admitted = 0
        self._line: list[asyncio.Event] = []
        self._trim_is_due = False

    @contextmanager
    def admission(self) -> Iterator[None]:
        """Counts a call from its first message on, so that what clients upload is bounded too."""
        if self._admitted >= self._capacity:
            raise CallError(StatusCode.RESOURCE_EXHAUSTED, "The server is busy, and its queue is full. Try again soon.")
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    @asynccontextmanager
    async def turn(self, show_place: Callable[[int], Awaitable[None]]) -> AsyncIterator[None]:
        moved = asyncio.Event()
        self._line.append(moved)
        try:
            while (place := self._line.index(moved) - self._jobs + 1) > 0:
                moved.clear()
                await show_place(place)
                await moved.wait()
            yield
        finally:
            position = self._line.index(moved)
            del self._line[position]
            for behind in self._line[position:]:
                behind.set()

    def start(self, job: Callable[[], T]) -> asyncio.Future[T]:
        """Run the job of a call that has its turn."""
        result = asyncio.wrap_future(self._workers.submit(job))
        result.add_done_callback(lambda _: self._trim_soon())
        return result

    def _trim_soon(self) -> None:
        """Not at once, since a project's next slide would only have to get the same memory back."""
        if not self._trim_is_due:
            self._trim_is_due = True
            asyncio.get_running_loop().call_later(TRIM_DELAY_S, self._trim)

    def _trim(self) -> None:
        """glibc keeps what slides of many sizes have freed, and the process would creep up by hundreds of megabytes."""
        self._trim_is_due = False
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
