"""Reaching a server from Python."""

import os
import re
import ssl
from pathlib import Path

import grpc

from sectio.errors import SectioError
from sectio.rpc.transport import CA_FILE_VARIABLE, DEFAULT_PORT, KEEPALIVE, is_loopback, join_address

ADDRESS = re.compile(r"(?:(?P<name>[\w.-]+)|\[(?P<ipv6>[\da-fA-F:.]+)\])(?::(?P<port>\d{1,5}))?")
OPTIONS = [
    *KEEPALIVE,
    # A proxy variable would otherwise capture loopback too, token and all.
    ("grpc.enable_http_proxy", 0),
    # A server that has just come back is tried at once, not after another channel's back-off.
    ("grpc.use_local_subchannel_pool", 1),
]


def open_channel(address: str, ca_file: Path | None = None) -> grpc.Channel:
    """Uses TLS beyond loopback, and on loopback too if there is a `ca_file` or SECTIO_CA_FILE."""
    parts = ADDRESS.fullmatch(address.strip())
    if not parts or not 0 < (port := int(parts["port"] or DEFAULT_PORT)) < 65536:
        raise SectioError(f"'{address}' is not a server's address. Write HOST:PORT, as in localhost:{DEFAULT_PORT}.")
    host = parts["name"] or parts["ipv6"]
    target = f"dns:///{join_address(host, port)}"
    trusted = ca_file or os.environ.get(CA_FILE_VARIABLE)
    if is_loopback(host) and not trusted:
        return grpc.insecure_channel(target, OPTIONS)
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(_roots(trusted)), OPTIONS)


def _roots(ca_file: Path | str | None) -> bytes | None:
    """The file's certificates, or else the system's. None leaves it to gRPC's own list."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise SectioError(f"{ca_file} is not a readable PEM file of certificates to trust.") from None
    if ca_file:
        return Path(ca_file).read_bytes()
    return "".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))).encode() or None
