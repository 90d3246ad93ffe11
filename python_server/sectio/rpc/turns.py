"""The bounded queue that calls wait in, first come, first served."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from grpc import StatusCode

from sectio.rpc.status import CallError
from sectio.rpc.threads import JobThreads


class Turns:
    """Lets `jobs` calls work, and `queue` more wait. Only the event loop's thread uses it."""

    def __init__(self, jobs: int, queue: int, threads: JobThreads) -> None:
        self.threads = threads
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
