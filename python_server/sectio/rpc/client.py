"""The Python client: a slide is read here, and segmented on a server."""

import os
import re
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

import grpc
from grpc import StatusCode

from sectio.errors import ModelError, ResourceError, SectioError
from sectio.geometry.frames import Frame, Region
from sectio.options import Options
from sectio.progress import Progress, ignore_progress
from sectio.result import Result
from sectio.rpc.messages import read_result
from sectio.rpc.transport import CA_FILE_VARIABLE, DEFAULT_PORT, KEEPALIVE, authorization, is_loopback, join_address
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.rpc.wire.sectio_pb2_grpc import SectioStub
from sectio.slides.slide import Slide

READERS = 4
DESCRIBE_TIMEOUT_S = 30
ERRORS = {StatusCode.NOT_FOUND: ModelError, StatusCode.RESOURCE_EXHAUSTED: ResourceError}
ADDRESS = re.compile(r"(?:(?P<name>[\w.-]+)|\[(?P<ipv6>[\da-fA-F:.]+)\])(?::(?P<port>\d{1,5}))?")
OPTIONS = [
    *KEEPALIVE,
    # A proxy variable would otherwise capture loopback too, token and all.
    ("grpc.enable_http_proxy", 0),
    # A server that has just come back is tried at once, not after another channel's back-off.
    ("grpc.use_local_subchannel_pool", 1),
]


def segment_remote(
    slide: Slide, options: Options, address: str, token: str, progress: Progress = ignore_progress
) -> Result:
    """What `segment_slide` returns on the server's machine. Models go by the names that the server lists."""
    outbox: SimpleQueue[wire.SegmentRequest | None] = SimpleQueue()
    outbox.put(wire.SegmentRequest(start=_start(slide.frame, options)))
    with _stub(address) as stub, ThreadPoolExecutor(READERS, "sectio-reader") as readers:
        call = stub.Segment(iter(outbox.get, None), metadata=[authorization(token)])
        unreadable: list[Exception] = []

        def answer(request: wire.PixelRequest) -> None:
            try:
                outbox.put(wire.SegmentRequest(pixels=_read(slide, request)))
            except Exception as error:
                unreadable.append(error)
                call.cancel()

        received: list[wire.SegmentResponse] = []
        try:
            for response in call:
                match response.WhichOneof("kind"):
                    case "pixel_request":
                        readers.submit(answer, response.pixel_request)
                    case "progress":
                        stage, place = response.progress.stage, response.progress.queue_place
                        progress(stage + f" (place {place} in its queue)" * bool(place), response.progress.fraction)
                    case "object" | "probabilities" | "summary":
                        received.append(response)
        except grpc.RpcError:
            if unreadable:
                raise unreadable[0] from None
            raise
        finally:
            call.cancel()
            outbox.put(None)
    if not received or not received[-1].HasField("summary"):
        raise SectioError(f"The server at {address} ended the call before the result was whole.")
    return read_result(received, slide.frame, options)


def describe_server(address: str, token: str) -> wire.DescribeResponse:
    """The server's version, models and devices."""
    with _stub(address) as stub:
        server = stub.Describe(wire.DescribeRequest(), metadata=[authorization(token)], timeout=DESCRIBE_TIMEOUT_S)
    if server.protocol != wire.PROTOCOL_VERSION:
        raise SectioError(f"{address} runs Sectio {server.version}, which cannot work with this one. Update the older.")
    return server


@contextmanager
def _stub(address: str) -> Iterator[SectioStub]:
    try:
        with open_channel(address) as channel:
            yield SectioStub(channel)
    except grpc.RpcError as error:
        if error.code() == StatusCode.UNAVAILABLE:
            raise SectioError(
                f"No connection to the server at {address}. Check that it runs, and, if it uses TLS, "
                f"that {CA_FILE_VARIABLE} holds its certificate. ({error.details()})"
            ) from None
        if error.code() == StatusCode.UNIMPLEMENTED:
            raise SectioError(f"What answers at {address} is not a Sectio server of this version.") from None
        raise ERRORS.get(error.code(), SectioError)(f"{address}: {error.details()}") from None


def _start(frame: Frame, options: Options) -> wire.Start:
    sizes = {name: getattr(frame, name) for name in ("width", "height", "um_per_px_x", "um_per_px_y")}
    image = wire.Image(**sizes, reads_regions=True)
    return wire.Start(protocol=wire.PROTOCOL_VERSION, image=image, options=vars(options), want_pictures=True)


def _read(slide: Slide, request: wire.PixelRequest) -> wire.Pixels:
    asked = request.region
    (rgb,) = slide.read([Region(asked.x, asked.y, asked.width, asked.height, asked.um_per_px)])
    return wire.Pixels(id=request.id, width=asked.width, height=asked.height, rgb=rgb.tobytes())


def open_channel(address: str) -> grpc.Channel:
    """Uses TLS beyond loopback, and on loopback too if SECTIO_CA_FILE is set."""
    parts = ADDRESS.fullmatch(address.strip())
    if not parts or not 0 < (port := int(parts["port"] or DEFAULT_PORT)) < 65536:
        raise SectioError(f"'{address}' is not a server's address. Write HOST:PORT, as in localhost:{DEFAULT_PORT}.")
    host = parts["name"] or parts["ipv6"]
    target = f"dns:///{join_address(host, port)}"
    trusted = os.environ.get(CA_FILE_VARIABLE) or None
    if is_loopback(host) and not trusted:
        return grpc.insecure_channel(target, OPTIONS)
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(_roots(trusted)), OPTIONS)


def _roots(ca_file: str | None) -> bytes | None:
    """The file's certificates, or else the system's. None leaves it to gRPC's own list."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise SectioError(f"{ca_file} is not a readable PEM file of certificates to trust.") from None
    if ca_file:
        return Path(ca_file).read_bytes()
    return "".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))).encode() or None
