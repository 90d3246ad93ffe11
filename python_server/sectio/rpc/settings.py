"""How a server is set up, and the set-ups that it refuses."""

from dataclasses import dataclass, field
from pathlib import Path

from sectio.errors import SectioError
from sectio.rpc.transport import DEFAULT_PORT, TOKEN_VARIABLE, authorization, is_loopback

SHORTEST_SHARED_TOKEN = 16


@dataclass(frozen=True)
class Settings:
    token: str = field(repr=False)
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    """0 takes any free port."""
    models: Path | None = None
    """A folder of model folders, offered besides the bundled ones."""
    allow_training: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    jobs: int = 2
    """How many slides are segmented at once."""
    queue: int = 16
    """How many more may wait."""
    patience_s: float = 60
    """How long a client may keep the server waiting."""

    def __post_init__(self) -> None:
        authorization(self.token)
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
