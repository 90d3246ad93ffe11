"""Listening for calls: who may make them, and how each ends."""

import asyncio
import errno
import hmac
import logging
import os
import ssl
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import grpc
import torch
from grpc import StatusCode
from grpc.aio import ServicerContext
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from sectio.demo import demo_image
from sectio.errors import ResourceError, SectioError
from sectio.models.devices import available_devices
from sectio.models.folder import BUNDLED
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.rpc.calls import describe_model, offered_models, segment_call, train_call
from sectio.rpc.link import Link
from sectio.rpc.messages import CallError
from sectio.rpc.transport import KEEPALIVE, TOKEN_VARIABLE, Settings, authorization, join_address
from sectio.rpc.turns import Turns
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.rpc.wire.sectio_pb2_grpc import SectioServicer, add_SectioServicer_to_server
from sectio.slides.pyramid import ArraySlide
from sectio.version import __version__

OPTIONS = [
    *KEEPALIVE,
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
    # Otherwise a second server would silently share the port.
    ("grpc.so_reuseport", 0),
]

HEALTH = "/grpc.health.v1.Health/"
TRAININGS_WAITING = 2

# Statuses travel in a header, and gRPC drops a long one.
LONGEST_DESCRIPTION = 600

log = logging.getLogger(__name__)


async def serve_forever(settings: Settings) -> None:
    try:
        async with listening(settings) as address:
            print(f"Sectio {__version__} listening on {address}", flush=True)
            await asyncio.to_thread(_warm_up)
            await asyncio.Event().wait()
    finally:
        # Let the cancelled calls wind down, or closing the loop would cancel them again and gRPC would log tracebacks.
        if calls := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(calls, timeout=5)


@asynccontextmanager
async def listening(settings: Settings) -> AsyncIterator[str]:
    """A running server's address. Leaving the block cancels its calls."""
    server = grpc.aio.server(interceptors=[TokenCheck(settings.token)], options=OPTIONS)
    add_SectioServicer_to_server(Service(settings), server)
    checks = health.aio.HealthServicer()
    await checks.set(wire.DESCRIPTOR.services_by_name["Sectio"].full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    port = _bind(server, settings)
    await server.start()
    try:
        yield join_address(settings.host, port)
    finally:
        await server.stop(None)


def _bind(server: grpc.aio.Server, settings: Settings) -> int:
    address = join_address(settings.host, settings.port)
    try:
        if settings.tls_cert and settings.tls_key:
            return server.add_secure_port(address, _credentials(settings.tls_cert, settings.tls_key))
        return server.add_insecure_port(address)
    except RuntimeError:
        raise SectioError(
            f"Cannot listen on {address}: the port is taken, or the host is not this machine. Choose another --port."
        ) from None


def _credentials(certificate: Path, key: Path) -> grpc.ServerCredentials:
    pair = key.read_bytes(), certificate.read_bytes()
    try:
        # gRPC would report a bad pair as a port that cannot be bound.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise SectioError(f"{certificate} and {key} are not a PEM certificate and its unencrypted key.") from None
    return grpc.ssl_server_credentials([pair])


def _warm_up() -> None:
    """Loads the tissue model and runs it once, so that the first slide is as fast as the rest."""
    try:
        segment_slide(ArraySlide(demo_image(32.0), 8.0), Options())
    except Exception:
        log.exception("The default tissue model does not run on the default device. Others may.")


class TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses every call but the health check that lacks the token, before any of its messages is read."""

    def __init__(self, token: str) -> None:
        self._expected = authorization(token)[1].encode()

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
                link = Link(context, wire.SegmentResponse)
                await segment_call(link, self._segmenting, self._settings.models)

    async def Train(self, request_iterator: object, context: ServicerContext) -> None:
        async with self._ending("Train", context):
            if not self._settings.allow_training or self._settings.models is None:
                raise CallError(StatusCode.PERMISSION_DENIED, "This server does not train. Use your own local engine.")
            with self._training.admission():
                link = Link(context, wire.TrainResponse)
                await train_call(link, self._training, self._settings.models)

    def _describe(self) -> wire.DescribeResponse:
        return wire.DescribeResponse(
            protocol=wire.PROTOCOL_VERSION,
            version=__version__,
            models=[describe_model(*offer) for offer in offered_models(self._settings.models)],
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
            code, description = _status_of(error)
            for folder in filter(None, (BUNDLED, self._settings.models)):
                description = description.replace(f"{folder.resolve()}{os.sep}", "")
            context.set_code(code)
            context.set_details(" ".join(description.split())[:LONGEST_DESCRIPTION])
        finally:
            log.info("%s from %s: %s after %.1f s", call, peer, code.name, time.monotonic() - started)


def _status_of(error: Exception) -> tuple[StatusCode, str]:
    if isinstance(error, CallError):
        return error.code, str(error)
    if isinstance(error, ResourceError):
        return StatusCode.RESOURCE_EXHAUSTED, str(error)
    if isinstance(error, SectioError):
        return StatusCode.INVALID_ARGUMENT, str(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return StatusCode.RESOURCE_EXHAUSTED, "The server ran out of memory. Try again, or choose another device."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return StatusCode.RESOURCE_EXHAUSTED, "The server's disk is full. Free some space, and try again."
    # The error's own text could quote a client's data, so the log gets only its type and place.
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)).rstrip())
    return StatusCode.INTERNAL, f"The server failed with {type(error).__name__}. Its log says where."
