"""Listening for calls."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from sectio.demo import demo_image
from sectio.errors import SectioError
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.rpc.service import Service, TokenCheck
from sectio.rpc.settings import Settings
from sectio.rpc.transport import KEEPALIVE, join_address
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.rpc.wire.sectio_pb2_grpc import add_SectioServicer_to_server
from sectio.slides.memory import ArraySlide
from sectio.version import __version__

OPTIONS = [
    *KEEPALIVE,
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
    # Otherwise a second server would silently share the port.
    ("grpc.so_reuseport", 0),
]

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
