"""The bounded queue that calls wait in, first come, first served."""

import asyncio
import ctypes
import platform
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from grpc import StatusCode

from sectio.rpc.status import CallError

T = TypeVar("T")


class Turns:
    """Lets `jobs` calls work, and `queue` more wait. Only the event loop's thread uses it."""

    def __init__(self, jobs: int, queue: int) -> None:
        self._workers = ThreadPoolExecutor(jobs, "sectio-job")
        self._jobs = jobs
        self._capacity = jobs + queue
        self._admitted = 0
        self._line: list[asyncio.Event] = []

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
        work = self._workers.submit(job)
        result = asyncio.wrap_future(work)
        work.add_done_callback(lambda _: _return_freed_memory())
        return result


def _return_freed_memory() -> None:
    """glibc keeps what slides of many sizes have freed, and the process would creep up by hundreds of megabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
