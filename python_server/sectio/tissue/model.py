"""Runs the tissue network over an overview of any size."""

import copy
import math
from itertools import pairwise, product
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sectio.errors import ModelError
from sectio.models.card import ModelCard, ModelIdentity
from sectio.models.devices import fastest_dtype
from sectio.models.folder import ModelFolder, find_model
from sectio.progress import Progress, ignore_progress
from sectio.slides.slide import RGB
from sectio.tissue.cells import coarsening
from sectio.tissue.glass import GLASS_LEVEL, white_balance
from sectio.tissue.logits import (
    LOGIT_STEPS,
    PROBABILITY,
    erase_doubts,
    follow_black_ink,
    level,
    mask_of,
    uncertain_fraction,
)
from sectio.tissue.maps import Predictor, TissueMaps, tidy_pen, tidy_tissue
from sectio.tissue.network import ARCHITECTURE, CELL, COARSE_STRIDE, MASK_STRIDE, TissueNetwork, darkness

LARGEST_TILE = 2560
TILE_CONTEXT = 192
EMPTY_GLASS = GLASS_LEVEL - 5
"""A tile with no darker pixel is skipped."""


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
        balance = white_balance(overview)
        tissue_logits, pen_logits = self._logits(overview, balance, progress)
        tissue_threshold, pen_threshold = (self._thresholds.get(name, 0.5) for name in ("tissue", "pen"))
        # Doubts are counted before they are erased, so that a slide with little else gets a second look.
        uncertain = uncertain_fraction(tissue_logits, pen_logits)
        erase_doubts(pen_logits, pen_threshold)
        follow_black_ink(pen_logits, tissue_logits, overview, pen_threshold)
        erase_doubts(tissue_logits, tissue_threshold, hidden=pen_logits[::2, ::2] >= level(pen_threshold))
        size = overview.shape[0], overview.shape[1]
        tissue = tidy_tissue(mask_of(tissue_logits, tissue_threshold, size), self.um_per_px)
        pen = tidy_pen(mask_of(pen_logits, pen_threshold, size), self.um_per_px)

        factor = coarsening(tissue[::CELL, ::CELL], self.um_per_px * CELL)
        coarse = _shrink(cv2.LUT(tissue_logits, PROBABILITY), factor * COARSE_STRIDE // MASK_STRIDE, beyond=0)
        maps = self._centroids(overview, balance, coarse, CELL * factor)
        return TissueMaps(tissue, pen, CELL * factor, maps[:2], maps[2], uncertain)

    @torch.inference_mode()
    def logits(self, overview: RGB) -> NDArray[np.uint8]:
        """Tissue and pen at half the resolution, as bytes. See LOGIT_STEPS."""
        return self._logits(overview, white_balance(overview), ignore_progress)

    def _logits(self, overview: RGB, balance: NDArray[np.uint8], progress: Progress) -> NDArray[np.uint8]:
        multiple = self._network.masks.multiple
        height, width = overview.shape[:2]
        logits = np.zeros((2, math.ceil(height / MASK_STRIDE), math.ceil(width / MASK_STRIDE)), np.uint8)
        tiles = list(product(_spans(height, multiple), _spans(width, multiple)))
        for done, ((top, bottom), (left, right)) in enumerate(tiles):
            progress("Finding tissue", done / len(tiles))
            y, x = max(top - TILE_CONTEXT, 0), max(left - TILE_CONTEXT, 0)
            tile = cv2.LUT(overview[y : bottom + TILE_CONTEXT, x : right + TILE_CONTEXT], balance)
            if tile.min() >= EMPTY_GLASS:
                continue
            output = self._network.masks(self._darkness(tile, multiple))[0]
            kept = logits[:, top // MASK_STRIDE : bottom // MASK_STRIDE, left // MASK_STRIDE : right // MASK_STRIDE]
            output = output[:, (top - y) // MASK_STRIDE :, (left - x) // MASK_STRIDE :]
            output = output[:, : kept.shape[1], : kept.shape[2]].float().mul_(LOGIT_STEPS).add_(128.5).clamp_(0, 255)
            kept[:] = output.byte().cpu().numpy()
        return logits

    def _centroids(
        self, overview: RGB, balance: NDArray[np.uint8], tissue: NDArray[np.uint8], cell: int
    ) -> NDArray[np.float32]:
        """Both distances and the seams. `tissue` is a probability, with two pixels to a cell's side.

        Only the tissue's bounding box is looked at, so that empty glass neither costs time nor moves a centroid.
        """
        maps = np.zeros((3, *(math.ceil(side / cell) for side in overview.shape[:2])), np.float32)
        x, y, width, height = cv2.boundingRect((tissue > 100).view(np.uint8))
        if width:
            top, left, bottom, right = (
                max(y // 2 - 4, 0),
                max(x // 2 - 4, 0),
                (y + height) // 2 + 5,
                (x + width) // 2 + 5,
            )
            image = _shrink(overview[top * cell : bottom * cell, left * cell : right * cell], cell // 2, beyond=255)
            found = 255 - tissue[top * 2 : bottom * 2, left * 2 : right * 2, None]
            multiple = self._network.centroids.multiple
            distances, seams = self._network.centroids(
                self._darkness(cv2.LUT(image, balance), multiple),
                self._darkness(found, multiple, beyond=255) * (64 / 255),
            )
            kept = maps[:, top:bottom, left:right]
            kept[:] = torch.cat([distances[0], seams[0].sigmoid()])[:, : kept.shape[1], : kept.shape[2]].cpu().numpy()
        return maps

    def _darkness(self, pixels: NDArray[Any], multiple: int, beyond: int = GLASS_LEVEL) -> Tensor:
        padded = torch.from_numpy(np.atleast_3d(_pad(pixels, multiple, beyond)))
        return darkness(padded[None].to(self._device), self._dtype)


def _spans(length: int, multiple: int) -> list[tuple[int, int]]:
    """Equal tiles that start on the network's coarsest grid."""
    count = math.ceil(length / LARGEST_TILE)
    step = math.ceil(length / count / multiple) * multiple
    return list(pairwise(range(0, length + step, step)))


def _pad(image: NDArray[Any], multiple: int, beyond: int) -> NDArray[Any]:
    height, width = image.shape[:2]
    padded = np.empty((height + -height % multiple, width + -width % multiple, *image.shape[2:]), np.uint8)
    padded[:height, :width], padded[height:], padded[:, width:] = image, beyond, beyond
    return padded


def _shrink(image: NDArray[Any], factor: int, beyond: int) -> NDArray[np.uint8]:
    padded = _pad(image, factor, beyond)
    return np.asarray(cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))
