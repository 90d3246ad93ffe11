"""The three calls: who may make them, and how each ends."""

import asyncio
import hmac
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import grpc
from grpc import StatusCode
from grpc.aio import ServicerContext

from sectio.models.devices import available_devices
from sectio.models.folder import BUNDLED
from sectio.rpc.catalog import describe_model, offered_models
from sectio.rpc.link import Link
from sectio.rpc.segmenting import segment_call
from sectio.rpc.settings import Settings
from sectio.rpc.status import CallError, status_of
from sectio.rpc.transport import TOKEN_VARIABLE, authorization
from sectio.rpc.turns import Turns
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.rpc.wire.sectio_pb2_grpc import SectioServicer
from sectio.version import __version__

HEALTH = "/grpc.health.v1.Health/"
TRAININGS_WAITING = 2

log = logging.getLogger(__name__)


class TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses every call but the health check that lacks the token, before any of its messages is read."""

    def __init__(self, token: str) -> None:
        self._expected = authorization(token).encode()

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any) -> Any:
        given = dict(handler_call_details.invocation_metadata).get("authorization", "")
        if handler_call_details.method.startswith(HEALTH) or hmac.compare_digest(given.encode(), self._expected):
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(self._refuse)

    async def _refuse(self, requests: object, context: ServicerContext) -> None:
        log.warning("Refused a call from %s: wrong or missing token", context.peer())
        await context.abort(
            StatusCode.UNAUTHENTICATED, f"The token is wrong or missing. It must equal the server's {TOKEN_VARIABLE}."
        )


class Service(SectioServicer):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._segmenting = Turns(settings.jobs, settings.queue)
        # Training has a line of its own, so that slides never wait for it.
        self._training = Turns(1, TRAININGS_WAITING)

    async def Describe(self, request: wire.DescribeRequest, context: ServicerContext) -> wire.DescribeResponse:
        async with self._ending("Describe", context):
            return await asyncio.to_thread(self._describe)

    async def Segment(self, request_iterator: object, context: ServicerContext) -> None:
        async with self._ending("Segment", context):
            with self._segmenting.admission():
                link = Link(context, wire.SegmentResponse, self._settings.patience_s)
                await segment_call(link, self._segmenting, self._settings.models)

    async def Train(self, request_iterator: object, context: ServicerContext) -> None:
        async with self._ending("Train", context):
            if not self._settings.allow_training or self._settings.models is None:
                raise CallError(StatusCode.PERMISSION_DENIED, "This server does not train. Use your own local engine.")
            # A server that only segments never loads the training code.
            from sectio.rpc.teaching import train_call

            with self._training.admission():
                link = Link(context, wire.TrainResponse, self._settings.patience_s)
                await train_call(link, self._training, self._settings.models)

    def _describe(self) -> wire.DescribeResponse:
        return wire.DescribeResponse(
            protocol=wire.PROTOCOL_VERSION,
            version=__version__,
            models=[describe_model(model) for model in offered_models(self._settings.models)],
            devices=available_devices(),
            can_train=self._settings.allow_training,
        )

    @asynccontextmanager
    async def _ending(self, call: str, context: ServicerContext) -> AsyncIterator[None]:
        """Gives an error its status, and logs the outcome, with nothing that the client sent."""
        started, peer, code = time.monotonic(), context.peer(), StatusCode.CANCELLED
        try:
            yield
            code = StatusCode.OK
        except Exception as error:
            code, description = status_of(error)
            context.set_code(code)
            context.set_details(self._without_paths(description))
        finally:
            log.info("%s from %s: %s after %.1f s", call, peer, code.name, time.monotonic() - started)

    def _without_paths(self, description: str) -> str:
        for folder in filter(None, (BUNDLED, self._settings.models)):
            description = description.replace(f"{folder.resolve()}{os.sep}", "")
        return description
