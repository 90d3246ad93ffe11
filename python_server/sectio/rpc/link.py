"""One streaming call, as the thread that works for it sees it: pixels come in, and progress goes out.

All waiting on the network happens in the event loop, so no client can tie up a thread beyond its own turn.
"""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import grpc
import numpy as np
from google.protobuf.message import DecodeError
from grpc import StatusCode
from numpy.typing import DTypeLike

from sectio.errors import SectioError
from sectio.rpc.messages import CallError
from sectio.rpc.turns import Turns
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.slides.brightfield import Samples

MOST_IN_FLIGHT = 6
PATIENCE_S = 60
"""How long a client may keep the server waiting."""
PROGRESS_INTERVAL_S = 0.1
Answer = Future[Samples | None]
Response = wire.SegmentResponse | wire.TrainResponse
T = TypeVar("T")


class Link:
    """The coroutines are for the event loop; `ask`, `collect` and `progress` are for the job's threads."""

    def __init__(self, context: grpc.aio.ServicerContext, response: type[Response]) -> None:
        self._context = context
        self._response = response
        self._loop = asyncio.get_running_loop()
        self._writing = asyncio.Lock()
        self._in_flight = asyncio.Semaphore(MOST_IN_FLIGHT)
        self._ids = itertools.count(1)
        self._unanswered: dict[int, tuple[wire.PixelRequest, DTypeLike, Answer]] = {}
        self._failure: tuple[StatusCode, str] | None = None
        self._reported = ("", 0.0)

    async def receive(self, kind: str) -> Any:
        """The content of the client's next message, which must be of this kind."""
        try:
            message = await self._context.read()
        except DecodeError:
            raise SectioError("The client sent a message that is not part of Sectio's protocol.") from None
        if message is grpc.aio.EOF:
            raise CallError(StatusCode.CANCELLED, "The client closed its side of the call too early.")
        if (found := message.WhichOneof("kind")) != kind:
            raise SectioError(f"The server expected {kind} from the client, but got {found or 'an empty message'}.")
        return getattr(message, kind)

    async def send(self, response: Response) -> None:
        async with self.patience(), self._writing:
            self._check()
            try:
                await self._context.write(response)
            except grpc.aio.BaseError:
                raise CallError(StatusCode.CANCELLED, "The client has gone.") from None

    @asynccontextmanager
    async def patience(self) -> AsyncIterator[None]:
        """Fails the call if the client draws the block out."""
        try:
            async with asyncio.timeout(PATIENCE_S):
                yield
        except TimeoutError:
            raise self._stalled() from None

    async def run(self, job: Callable[[], T], turns: Turns) -> T:
        """Run `job` in a thread when its turn comes. The turn lasts until that thread has stopped."""
        listener = asyncio.create_task(self._listen())
        try:
            async with turns.turn(self._show_place):
                self._check()
                work = turns.start(job)
                try:
                    result = await asyncio.shield(work)
                except asyncio.CancelledError:
                    self._fail(StatusCode.CANCELLED, "The client has gone.")
                    await asyncio.gather(work, return_exceptions=True)
                    raise
            self._check()
            return result
        finally:
            listener.cancel()

    def ask(self, request: wire.PixelRequest, dtype: DTypeLike = np.uint8) -> Answer:
        """Send a request for pixels, without waiting for them."""
        self._check()
        answer: Answer = Future()

        async def register_and_send() -> None:
            async with self.patience():
                await self._in_flight.acquire()
            request.id = next(self._ids)
            self._unanswered[request.id] = request, dtype, answer
            await self.send(self._response(pixel_request=request))

        self._in_loop(register_and_send())
        return answer

    def collect(self, answer: Answer) -> Samples:
        try:
            pixels = answer.result(PATIENCE_S)
        except TimeoutError:
            raise self._stalled() from None
        self._check()
        assert pixels is not None, "only a failure leaves a request without pixels"
        return pixels

    def progress(self, stage: str, fraction: float) -> None:
        """A `Progress` that stops the job once the call has failed."""
        self._check()
        last_stage, last_time = self._reported
        if stage != last_stage or fraction >= 1 or time.monotonic() - last_time > PROGRESS_INTERVAL_S:
            self._reported = stage, time.monotonic()
            self._in_loop(self.send(self._response(progress=wire.Progress(stage=stage, fraction=fraction))))

    def _stalled(self) -> CallError:
        """Also wakes the job's other threads, which would each wait as long again."""
        failure = StatusCode.DEADLINE_EXCEEDED, f"The client kept the server waiting for {PATIENCE_S:g} s."
        self._loop.call_soon_threadsafe(self._fail, *failure)
        return CallError(*failure)

    async def _show_place(self, place: int) -> None:
        await self.send(self._response(progress=wire.Progress(stage="Waiting for the server", queue_place=place)))

    async def _listen(self) -> None:
        try:
            while True:
                self._deliver(await self.receive("pixels"))
        except SectioError as error:
            self._fail(error.code if isinstance(error, CallError) else StatusCode.INVALID_ARGUMENT, str(error))

    def _deliver(self, pixels: wire.Pixels) -> None:
        if pixels.id not in self._unanswered:
            raise SectioError(f"The client answered request {pixels.id} twice, or without being asked.")
        request, dtype, answer = self._unanswered[pixels.id]
        answer.set_result(_checked(pixels, request, dtype))
        del self._unanswered[pixels.id]
        self._in_flight.release()

    def _fail(self, code: StatusCode, message: str) -> None:
        self._failure = self._failure or (code, message)
        while self._unanswered:
            _, (*_, answer) = self._unanswered.popitem()
            answer.set_result(None)
            self._in_flight.release()

    def _check(self) -> None:
        # A new exception each time: a stored one would keep the job's frames, and so its pixels, alive.
        if self._failure:
            raise CallError(*self._failure)

    def _in_loop(self, coroutine: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


def _checked(pixels: wire.Pixels, request: wire.PixelRequest, dtype: DTypeLike) -> Samples:
    width, height, rgb = pixels.width, pixels.height, pixels.rgb
    wanted: tuple[float, float]
    if request.HasField("region"):
        wanted, slack = (request.region.width, request.region.height), 0.0
    else:
        wanted, slack = (request.width / request.downsample, request.height / request.downsample), 1.0
    if min(width, height) < 1 or max(abs(width - wanted[0]), abs(height - wanted[1])) > slack:
        raise SectioError(f"The client sent {width} x {height} pixels in place of {wanted[0]:.0f} x {wanted[1]:.0f}.")
    if len(rgb) != width * height * 3 * np.dtype(dtype).itemsize:
        raise SectioError(f"The client sent {len(rgb)} bytes for {width} x {height} pixels of three samples each.")
    return np.frombuffer(rgb, dtype).reshape(height, width, 3)
