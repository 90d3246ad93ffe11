"""A tumor network with its card, ready to classify pixels."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sectio.errors import ModelError
from sectio.geometry.frames import RGB
from sectio.models.card import ModelCard, ModelIdentity
from sectio.models.devices import fastest_dtype
from sectio.models.tumor_network import CompactUNet, TumorNetwork
from sectio.result.classes import TUMOR
from sectio.tumor.decision import call_classes, settle_foci

ARCHITECTURES: dict[str, Callable[..., TumorNetwork]] = {"compact-unet": CompactUNet}
"""Each is called with the number of classes, and then the card's settings."""
CELL_UM = 8.0
MAX_CLASSES = 254


def build_network(card: ModelCard, known: Mapping[str, Callable[..., TumorNetwork]] = ARCHITECTURES) -> TumorNetwork:
    """The card's architecture, with random weights."""
    if card.architecture not in known:
        raise ModelError(f"The model '{card.name}' has an unknown architecture, '{card.architecture}'.")
    if not 2 <= len(set(card.classes)) == len(card.classes) <= MAX_CLASSES:
        raise ModelError(f"The model '{card.name}' must name 2 to {MAX_CLASSES} classes, each once.")
    try:
        return known[card.architecture](len(card.classes), **card.settings)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The model '{card.name}' has settings that do not fit its architecture: {error}.") from error


class TumorModel:
    """Safe to share between threads."""

    def __init__(self, network: TumorNetwork, card: ModelCard, identity: ModelIdentity, device: torch.device) -> None:
        """Takes `network` over, and changes it for speed: pass a copy of one that is still in training."""
        self.card, self.identity, self.device = card, identity, device
        self.dtype = fastest_dtype(device)
        network.fold()
        self.network = network.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.cell_px = max(network.stride, 1 << max(round(math.log2(CELL_UM / card.um_per_px)), 0))
        """Slides are classified in square cells of this many of the model's pixels, about `CELL_UM` wide."""
        self.is_light = device.type == "cpu" and network.stride > 1
        """Whether each core can take a tile of its own. Features at full resolution are too large for that."""

    @torch.inference_mode()
    def classify(self, tile: RGB, tta: bool = False) -> NDArray[np.uint8]:
        """The two maps of `call_classes`, for the cells of what lies at least `network.context` inside `tile`."""
        scores = self._scores(tile[np.newaxis], tta)
        if self.cell_px > self.network.stride:
            scores = functional.avg_pool2d(scores, self.cell_px // self.network.stride)
        return call_classes(scores[0].permute(1, 2, 0).contiguous().cpu().numpy(), self.card)

    def decide(self, probabilities: NDArray[np.float32]) -> NDArray[np.uint8]:
        """The classes of one whole image, from classes x height x width."""
        believed, doubted = call_classes(np.log(np.moveaxis(probabilities, 0, 2) + 1e-30), self.card)
        if TUMOR in self.card.classes:
            settle_foci(believed, doubted, self.card.classes.index(TUMOR))
        return np.asarray(believed)

    @torch.inference_mode()
    def probabilities(self, images: NDArray[np.uint8], tta: bool = False) -> NDArray[np.float32]:
        """For a batch of small images, each mirrored at its borders: batch x classes x height x width."""
        height, width = images.shape[1:3]
        context, stride = self.network.context, self.network.stride
        padding = [(context, context + -side % stride) for side in (height, width)]
        scores = self._scores(np.pad(images, [(0, 0), *padding, (0, 0)], "symmetric"), tta)
        scores = functional.interpolate(scores, scale_factor=stride, mode="bilinear")[:, :, :height, :width]
        return scores.softmax(1).cpu().numpy()

    def _scores(self, images: NDArray[np.uint8], tta: bool) -> Tensor:
        """Logits, at the network's stride, of the images less their context."""
        network = self.network
        height, width = images.shape[1:3]
        extra = [(0, network.input_side(side) - side) for side in (height, width)]
        if np.any(extra):
            images = np.pad(images, [(0, 0), *extra, (0, 0)], "symmetric")
        rgb = torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2).to(self.dtype).div_(255)
        logits = sum(self._views(rgb), torch.tensor(0.0)) / 8 if tta else network.segment(rgb)
        start = (network.context - network.trim) // network.stride
        rows, columns = ((side - 2 * network.context) // network.stride for side in (height, width))
        return logits[:, :, start : start + rows, start : start + columns].float()

    def _views(self, rgb: Tensor) -> Iterator[Tensor]:
        """The logits of the eight flips and quarter turns, each turned back."""
        for flip in ((), (3,)):
            for turns in range(4):
                view = rgb.flip(flip).rot90(turns, (2, 3)).contiguous(memory_format=torch.channels_last)
                yield self.network.segment(view).float().rot90(-turns, (2, 3)).flip(flip)
