"""A model on disk: a folder with a JSON card and safetensors weights. Reading one runs no code from it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from sectio.errors import ModelError
from sectio.models.card import ModelCard, ModelIdentity, Task

if TYPE_CHECKING:
    from torch import nn

BUNDLED = Path(__file__).parent / "bundled"
CARD = "card.json"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: ModelCard

    @classmethod
    def open(cls, path: Path) -> ModelFolder:
        for name in (CARD, WEIGHTS):
            if not (path / name).is_file():
                raise ModelError(f"{path} is not a model folder: it has no {name}.")
        try:
            return cls(path, ModelCard.model_validate_json((path / CARD).read_bytes()))
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "the file"
            raise ModelError(f"{path / CARD} is not a card that this Sectio reads ({field}: {first['msg']}).") from None

    def identity(self) -> ModelIdentity:
        status = (self.path / WEIGHTS).stat()
        digest = _digest(
            self.card.model_dump_json(), self.path / WEIGHTS, (status.st_size, status.st_ctime_ns, status.st_mtime_ns)
        )
        return ModelIdentity(self.card.task, self.card.name, digest)

    def load_weights(self, network: nn.Module) -> None:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            network.load_state_dict(load_file(self.path / WEIGHTS))
        except (SafetensorError, RuntimeError) as error:
            raise ModelError(
                f"{self.path / WEIGHTS} is damaged, or does not fit the architecture in {CARD}."
            ) from error


@lru_cache(maxsize=64)
def _digest(card: str, weights: Path, stamp: tuple[int, ...]) -> str:
    """`stamp` tells the cache when the file has changed."""
    return hashlib.sha256(card.encode() + weights.read_bytes()).hexdigest()


def list_models(parent: Path = BUNDLED) -> list[ModelFolder]:
    """The models directly under `parent`."""
    return [ModelFolder.open(card.parent) for card in sorted(parent.glob(f"*/{CARD}"))]


def find_model(name_or_path: str, task: Task) -> ModelFolder:
    """A bundled model by name, or else a folder by path."""
    bundled = {folder.card.name: folder for folder in list_models() if folder.card.task == task}
    if name_or_path.lower() in bundled:
        return bundled[name_or_path.lower()]
    if not Path(name_or_path).is_dir():
        raise ModelError(f"No {task} model '{name_or_path}': give a model's folder, or one of: {', '.join(bundled)}.")
    folder = ModelFolder.open(Path(name_or_path))
    if folder.card.task != task:
        raise ModelError(f"'{name_or_path}' is a {folder.card.task} model, but a {task} model is needed here.")
    return folder


def save_model(path: Path, card: ModelCard, network: nn.Module) -> ModelFolder:
    """Write the card last, so that a folder with a card is always whole. Never replaces a model."""
    from safetensors.torch import save

    if (path / CARD).exists():
        raise ModelError(f"{path} already holds a model. Choose another folder.")
    path.mkdir(parents=True, exist_ok=True)
    # Half precision halves the file; running statistics can leave its range.
    halved = {name for name, _ in network.named_parameters()}
    weights = {
        name: (tensor.half() if name in halved else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    (path / WEIGHTS).write_bytes(save(weights))
    (path / CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return ModelFolder(path, card)
