"""What servers and clients agree on below the messages, and how a server is set up. It loads no gRPC."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from sectio.errors import SectioError

DEFAULT_PORT = 50551
TOKEN_VARIABLE = "SECTIO_TOKEN"
CA_FILE_VARIABLE = "SECTIO_CA_FILE"
KEEPALIVE = [("grpc.keepalive_time_ms", 30_000), ("grpc.http2.max_pings_without_data", 0)]
SHORTEST_SHARED_TOKEN = 16


def is_loopback(host: str) -> bool:
    """Judged by the text alone: what a name resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def authorization(token: str) -> tuple[str, str]:
    """The header for this token."""
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise SectioError(f"Set {TOKEN_VARIABLE} to the server's token: ASCII letters, digits and signs, no spaces.")
    return "authorization", f"Bearer {token.strip()}"


def server_token() -> str:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token
    raise SectioError(
        f"The server needs a token. Set {TOKEN_VARIABLE} to a long random secret, and give clients the same one. "
        'This makes one: python -c "import secrets; print(secrets.token_urlsafe())"'
    )


@dataclass(frozen=True)
class Settings:
    token: str = field(default_factory=server_token, repr=False)
    host: Annotated[str, "The address to listen on. Beyond loopback, TLS is needed."] = "127.0.0.1"
    port: Annotated[int, "0 takes any free port."] = DEFAULT_PORT
    models: Annotated[Path | None, "Also offer the models in this folder."] = None
    tls_cert: Annotated[Path | None, "The server's certificate chain, as PEM."] = None
    tls_key: Annotated[Path | None, "The certificate's private key, as PEM."] = None
    jobs: Annotated[int, "How many slides to segment at once."] = 2
    queue: Annotated[int, "How many more may wait."] = 16
    allow_training: Annotated[bool, "Let clients train new models into --models. Loopback only."] = False

    def __post_init__(self) -> None:
        authorization(self.token)
        object.__setattr__(self, "host", self.host.strip().strip("[]"))
        if not 0 <= self.port < 65536 or self.jobs < 1 or self.queue < 0:
            raise SectioError("--port takes 0 to 65535, --jobs 1 or more, and --queue 0 or more.")
        if (self.tls_cert is None) != (self.tls_key is None):
            raise SectioError("--tls-cert and --tls-key go together: give both.")
        if self.allow_training and self.models is None:
            raise SectioError("--allow-training needs --models, the folder that new models go to.")
        if not is_loopback(self.host):
            self._check_shared()
        # A server that trains makes the folder with its first model.
        if self.models is not None and not self.models.is_dir() and (self.models.exists() or not self.allow_training):
            raise SectioError(f"--models needs a folder, and {self.models} is not one.")

    def _check_shared(self) -> None:
        if self.allow_training:
            raise SectioError(f"--allow-training is for a server on loopback only, not on {self.host}.")
        if self.tls_cert is None:
            raise SectioError(f"Other machines can reach {self.host}, so TLS is needed: give --tls-cert and --tls-key.")
        if len(self.token) < SHORTEST_SHARED_TOKEN:
            raise SectioError(f"Beyond loopback, {TOKEN_VARIABLE} needs at least {SHORTEST_SHARED_TOKEN} characters.")
