"""What the server and the Python client agree on below the messages: addresses, the token, and keepalive."""

import ipaddress
import os
import re

from sectio.errors import SectioError

DEFAULT_PORT = 50551
TOKEN_VARIABLE = "SECTIO_TOKEN"
CA_FILE_VARIABLE = "SECTIO_CA_FILE"
KEEPALIVE = [("grpc.keepalive_time_ms", 30_000), ("grpc.http2.max_pings_without_data", 0)]


def is_loopback(host: str) -> bool:
    """Judged by the text alone: what a name resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def authorization(token: str) -> str:
    """The header's value for this token."""
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise SectioError(f"Set {TOKEN_VARIABLE} to the server's token: ASCII letters, digits and signs, no spaces.")
    return f"Bearer {token.strip()}"


def server_token() -> str:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token
    raise SectioError(
        f"The server needs a token. Set {TOKEN_VARIABLE} to a long random secret, and give clients the same one. "
        'This makes one: python -c "import secrets; print(secrets.token_urlsafe())"'
    )
