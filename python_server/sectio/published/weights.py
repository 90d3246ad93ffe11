"""A file of PyTorch weights as its authors saved it. Only tensors and plain values are read, so it runs no code."""

import hashlib
import pickle
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor, nn

from sectio.errors import ModelError
from sectio.models.card import ModelCard, ModelIdentity

_DAMAGE = (RuntimeError, EOFError, ValueError, LookupError, TypeError, AssertionError, OSError, struct.error)


@dataclass(frozen=True)
class PublishedWeights:
    """Stands where a `ModelFolder` would."""

    path: Path
    card: ModelCard
    entry: str
    """The key that holds the weights, in a file that holds more."""
    renames: Mapping[str, str]
    """Regular expressions that, in order, turn the authors' names of layers into ours."""

    def identity(self) -> ModelIdentity:
        stat = self.path.stat()
        weights = _digest(self.path.resolve(), stat.st_size, stat.st_mtime_ns)
        digest = hashlib.sha256(self.card.model_dump_json().encode() + weights)
        return ModelIdentity(self.card.task, self.card.name, digest.hexdigest())

    def load_weights(self, network: nn.Module) -> None:
        try:
            network.load_state_dict({self._renamed(name): tensor for name, tensor in self._tensors().items()})
        except RuntimeError as error:
            raise ModelError(f"The weights in {self.path} do not fit the network of '{self.card.name}'.") from error

    def _tensors(self) -> dict[str, Tensor]:
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise ModelError(
                f"{self.path} is damaged, or holds objects that could run code, so it is not loaded."
            ) from error
        except _DAMAGE as error:
            raise ModelError(f"{self.path} is damaged, or not a file of weights. Download it again.") from error
        weights = saved.get(self.entry, saved) if isinstance(saved, dict) else None
        if not isinstance(weights, dict):
            raise ModelError(f"{self.path} holds no weights.")
        return weights

    def _renamed(self, name: object) -> str:
        name = str(name)
        for pattern, replacement in self.renames.items():
            name = re.sub(pattern, replacement, name)
        return name


@lru_cache(maxsize=8)
def _digest(path: Path, size: int, modified_ns: int) -> bytes:
    """Asked for with every slide, and slow for 160 MB."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
