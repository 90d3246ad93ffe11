"""A model on disk: a folder with a JSON card and safetensors weights. Reading one runs no code from it."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from sectio.errors import ModelError
from sectio.models.card import ModelCard, first_fault
from sectio.result import ModelIdentity, Task

BUNDLED = Path(__file__).parent / "bundled"
CARD = "card.json"
WEIGHTS = "weights.safetensors"
_LONGEST_ZEROS = 8192
"""In a row. Training leaves no more than a few dead filters side by side."""


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: ModelCard

    @classmethod
    def open(cls, path: Path) -> Self:
        for name in (CARD, WEIGHTS):
            if not (path / name).is_file():
                raise ModelError(f"{path} is not a model folder: it has no {name}.")
        try:
            return cls(path, ModelCard.model_validate_json((path / CARD).read_text("utf-8-sig", "replace")))
        except ValidationError as error:
            raise ModelError(f"{path / CARD} is not a card that this Sectio reads ({first_fault(error)}).") from None

    def identity(self) -> ModelIdentity:
        return identify(self.card, self.path / WEIGHTS)

    def load_weights(self, network: nn.Module) -> None:
        path = self.path / WEIGHTS
        try:
            with safe_open(path, "pt") as file:
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                checksum = (file.metadata() or {}).get("sha256")
            network.load_state_dict(weights)
        except (SafetensorError, RuntimeError) as error:
            raise ModelError(f"{path} is damaged, or does not fit the architecture in {CARD}.") from error
        if checksum and checksum != _checksum(weights):
            raise ModelError(f"{path} is damaged: it has changed since it was written. Copy the model again.")
        check_weights(network, path, zeros_allowed=bool(checksum))


def check_weights(network: nn.Module, path: Path, zeros_allowed: bool = False) -> None:
    """Damaged weights would run, and find nothing. Without a checksum, a run of zeros betrays a broken copy."""
    for name, tensor in network.state_dict().items():
        if not tensor.isfinite().all():
            raise ModelError(f"{path} is damaged: the layer {name} holds values that are not numbers.")
        if not zeros_allowed and bytes(_LONGEST_ZEROS) in tensor.ne(0).cpu().numpy().tobytes():
            raise ModelError(f"{path} is damaged: a part of the layer {name} is wiped. Copy the model again.")


def _checksum(weights: dict[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(weights[name].numpy().tobytes() for name in sorted(weights))).hexdigest()


def identify(card: ModelCard, weights: Path) -> ModelIdentity:
    status = weights.stat()
    digest = _digest(card.model_dump_json(), weights, (status.st_size, status.st_ctime_ns, status.st_mtime_ns))
    return ModelIdentity(card.task, card.name, digest)


@lru_cache(maxsize=64)
def _digest(card: str, weights: Path, stamp: tuple[int, ...]) -> str:
    """Asked for with every slide. `stamp` tells the cache when the file has changed."""
    return hashlib.sha256(card.encode() + weights.read_bytes()).hexdigest()


def list_models() -> list[ModelFolder]:
    """The bundled ones."""
    return [ModelFolder.open(card.parent) for card in sorted(BUNDLED.glob(f"*/{CARD}"))]


def find_model(name_or_path: str, task: Task) -> ModelFolder:
    """A bundled model by name, or else a folder by path."""
    bundled = {folder.card.name: folder for folder in list_models() if folder.card.task == task}
    if name_or_path.lower() in bundled:
        return bundled[name_or_path.lower()]
    folder = ModelFolder.open(Path(name_or_path))
    if folder.card.task != task:
        raise ModelError(f"'{name_or_path}' is a {folder.card.task} model, but a {task} model is needed here.")
    return folder


def save_model(path: Path, card: ModelCard, network: nn.Module) -> ModelFolder:
    """Write the card last, so that a folder with a card is always whole. Never replaces a model."""
    if (path / CARD).exists():
        raise ModelError(f"{path} already holds a model. Choose another folder.")
    path.mkdir(parents=True, exist_ok=True)
    # Half precision halves the file; running statistics can leave its range.
    halved = {name for name, _ in network.named_parameters()}
    weights = {
        name: (tensor.half() if name in halved else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    (path / WEIGHTS).write_bytes(save(weights, {"sha256": _checksum(weights)}))
    save_card(path, card)
    return ModelFolder(path, card)


def save_card(path: Path, card: ModelCard) -> None:
    (path / CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
