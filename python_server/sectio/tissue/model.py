"""Runs the tissue network over an overview of any size."""

import copy
import math
from itertools import pairwise, product

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sectio.errors import ModelError
from sectio.models.card import ModelCard, ModelIdentity
from sectio.models.devices import fastest_dtype
from sectio.models.folder import ModelFolder, find_model
from sectio.progress import Progress, ignore_progress
from sectio.slides.slide import RGB, Mask
from sectio.tissue.maps import Predictor, TissueMaps, tidy_pen, tidy_tissue
from sectio.tissue.network import ARCHITECTURE, CELL, COARSE_STRIDE, MASK_STRIDE, TissueNetwork, darkness

LARGEST_TILE = 2560
TILE_CONTEXT = 192
LOGIT_STEPS = 16
"""Logits are kept as bytes: 128 is a logit of 0, and this many steps make 1."""
_PROBABILITY = (255 / (1 + np.exp((128 - np.arange(256)) / LOGIT_STEPS))).round().astype(np.uint8)


def load_network(folder: ModelFolder) -> TissueNetwork:
    if folder.card.architecture != ARCHITECTURE:
        raise ModelError(f"{folder.path} needs the architecture '{folder.card.architecture}', which Sectio lacks.")
    try:
        network = TissueNetwork(**folder.card.settings)
    except (TypeError, ValueError, IndexError) as error:
        raise ModelError(f"The card in {folder.path} has unusable settings: {error}") from error
    folder.load_weights(network)
    return network


class TissueModel:
    def __init__(self, network: TissueNetwork, card: ModelCard, identity: ModelIdentity, device: torch.device) -> None:
        self.identity = identity
        self.um_per_px = card.um_per_px
        self._thresholds = card.thresholds
        self._device = device
        self._dtype = fastest_dtype(device)
        self._network = copy.deepcopy(network).fold()
        self._network.to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def load(cls, name_or_path: str, device: torch.device) -> Predictor:
        folder = find_model(name_or_path, "tissue")
        return cls(load_network(folder), folder.card, folder.identity(), device)

    @torch.inference_mode()
    def predict(self, overview: RGB, progress: Progress = ignore_progress) -> TissueMaps:
        tissue_logits, pen_logits = self.logits(overview, progress)
        size = overview.shape[0], overview.shape[1]
        tissue = tidy_tissue(self._mask(tissue_logits, "tissue", size), self.um_per_px)
        pen = tidy_pen(self._mask(pen_logits, "pen", size), self.um_per_px)
        distances, seams = self._centroids(overview, _shrink(cv2.LUT(tissue_logits, _PROBABILITY), 2, beyond=0))
        return TissueMaps(tissue, pen, CELL, distances, seams, _uncertain_fraction(tissue_logits, pen_logits))

    @torch.inference_mode()
    def logits(self, overview: RGB, progress: Progress = ignore_progress) -> NDArray[np.uint8]:
        """Tissue and pen at half the resolution, as bytes. See LOGIT_STEPS."""
        multiple = self._network.masks.multiple
        height, width = overview.shape[:2]
        logits = np.empty((2, math.ceil(height / MASK_STRIDE), math.ceil(width / MASK_STRIDE)), np.uint8)
        tiles = list(product(_spans(height, multiple), _spans(width, multiple)))
        for done, ((top, bottom), (left, right)) in enumerate(tiles):
            progress("Finding tissue", done / len(tiles))
            y, x = max(top - TILE_CONTEXT, 0), max(left - TILE_CONTEXT, 0)
            tile = overview[y : bottom + TILE_CONTEXT, x : right + TILE_CONTEXT]
            output = self._network.masks(self._darkness(tile, multiple))[0]
            kept = logits[:, top // MASK_STRIDE : bottom // MASK_STRIDE, left // MASK_STRIDE : right // MASK_STRIDE]
            output = output[:, (top - y) // MASK_STRIDE :, (left - x) // MASK_STRIDE :]
            output = output[:, : kept.shape[1], : kept.shape[2]].float().mul_(LOGIT_STEPS).add_(128.5).clamp_(0, 255)
            kept[:] = output.byte().cpu().numpy()
        return logits

    def _mask(self, logits: NDArray[np.uint8], name: str, size: tuple[int, int]) -> Mask:
        threshold = self._thresholds.get(name, 0.5)
        level = 128 + LOGIT_STEPS * math.log(threshold / (1 - threshold))
        enlarged = cv2.resize(logits, None, fx=MASK_STRIDE, fy=MASK_STRIDE, interpolation=cv2.INTER_LINEAR)
        return enlarged[: size[0], : size[1]] >= round(level)

    def _centroids(self, overview: RGB, tissue: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Only the tissue's bounding box is looked at, so that empty glass neither costs time nor moves a centroid."""
        rows, columns = (math.ceil(side / CELL) for side in overview.shape[:2])
        maps = np.zeros((3, rows, columns), np.float32)
        x, y, width, height = cv2.boundingRect((tissue > 100).view(np.uint8))
        if width:
            per_cell = CELL // COARSE_STRIDE
            top, left = max(y // per_cell - 4, 0), max(x // per_cell - 4, 0)
            bottom, right = (y + height) // per_cell + 5, (x + width) // per_cell + 5
            image = _shrink(overview[top * CELL : bottom * CELL, left * CELL : right * CELL], COARSE_STRIDE, beyond=255)
            found = 255 - tissue[top * per_cell : bottom * per_cell, left * per_cell : right * per_cell, None]
            multiple = self._network.centroids.multiple
            distances, seams = self._network.centroids(
                self._darkness(image, multiple), self._darkness(found, multiple) * (64 / 255)
            )
            kept = maps[:, top:bottom, left:right]
            kept[:] = torch.cat([distances[0], seams[0].sigmoid()])[:, : kept.shape[1], : kept.shape[2]].cpu().numpy()
        return maps[:2], maps[2]

    def _darkness(self, pixels: NDArray[np.uint8], multiple: int) -> Tensor:
        height, width = pixels.shape[:2]
        padding = (0, 0, 0, -width % multiple, 0, -height % multiple)
        return darkness(functional.pad(torch.tensor(pixels), padding, value=255)[None].to(self._device), self._dtype)


def _spans(length: int, multiple: int) -> list[tuple[int, int]]:
    """Equal tiles that start on the network's coarsest grid."""
    count = math.ceil(length / LARGEST_TILE)
    step = math.ceil(length / count / multiple) * multiple
    return list(pairwise(range(0, length + step, step)))


def _shrink(image: NDArray[np.uint8], factor: int, beyond: int) -> NDArray[np.uint8]:
    height, width = image.shape[:2]
    padded = cv2.copyMakeBorder(image, 0, -height % factor, 0, -width % factor, cv2.BORDER_CONSTANT, value=[beyond] * 3)
    return np.asarray(cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))


def _uncertain_fraction(tissue_logits: NDArray[np.uint8], pen_logits: NDArray[np.uint8]) -> float:
    """Where, outside pen, the probability of tissue lies between 0.27 and 0.73."""
    logits = tissue_logits[::2, ::2][pen_logits[::2, ::2] < 128]
    possible = np.count_nonzero(logits > 128 - LOGIT_STEPS)
    return float(1 - np.count_nonzero(logits >= 128 + LOGIT_STEPS) / possible) if possible else 0.0
