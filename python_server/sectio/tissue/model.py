"""Runs the tissue network over an overview of any size."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import call
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sectio.errors import ModelError
from sectio.geometry.frames import RGB, Mask
from sectio.models.card import ModelCard, ModelIdentity
from sectio.models.devices import fastest_dtype
from sectio.models.folder import ModelFolder
from sectio.models.workers import in_parallel
from sectio.progress import Progress, ignore_progress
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
from sectio.tissue.maps import TissueMaps, tidy_pen, tidy_tissue
from sectio.tissue.network import ARCHITECTURE, CELL, MASK_STRIDE, TissueNetwork, darkness
from sectio.tissue.tiles import TILE_CONTEXT, Span, pad, plan_tiles, shrink

MOST_WORKERS = {torch.bfloat16: 4, torch.float32: 2}
"""More would take over 1.5 GB."""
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

        def masks() -> tuple[Mask, Mask]:
            tissue = tidy_tissue(mask_of(tissue_logits, tissue_threshold, size), self.um_per_px)
            return tissue, tidy_pen(mask_of(pen_logits, pen_threshold, size), self.um_per_px)

        step = CELL // MASK_STRIDE
        cell = CELL * coarsening(tissue_logits[::step, ::step] >= level(tissue_threshold), self.um_per_px * CELL)
        centroids = partial(self._centroids, overview, balance, tissue_logits, cell)
        maps, (tissue, pen) = self._each(call, (centroids, masks))
        return TissueMaps(tissue, pen, cell, maps[:2], maps[2], uncertain)

    def logits(self, overview: RGB) -> NDArray[np.uint8]:
        """Tissue and pen at half the resolution, as bytes. See LOGIT_STEPS."""
        return self._logits(overview, white_balance(overview), ignore_progress)

    def _each(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        if self._device.type != "cpu":
            return map(function, items)
        return in_parallel(function, items, MOST_WORKERS[self._dtype])

    def _logits(self, overview: RGB, balance: NDArray[np.uint8], progress: Progress) -> NDArray[np.uint8]:
        multiple = self._network.masks.multiple
        height, width = overview.shape[:2]
        logits = np.zeros((2, math.ceil(height / MASK_STRIDE), math.ceil(width / MASK_STRIDE)), np.uint8)

        @torch.inference_mode()
        def fill(spans: tuple[Span, Span]) -> None:
            (top, bottom), (left, right) = spans
            y, x = max(top - TILE_CONTEXT, 0), max(left - TILE_CONTEXT, 0)
            tile = cv2.LUT(overview[y : bottom + TILE_CONTEXT, x : right + TILE_CONTEXT], balance)
            if tile.min() >= EMPTY_GLASS:
                return
            output = self._network.masks(self._darkness(tile, multiple))
            levels = output.float().mul_(LOGIT_STEPS).add_(128.5).clamp_(0, 255).byte().cpu().numpy()[0]
            levels = levels[:, (top - y) // MASK_STRIDE :, (left - x) // MASK_STRIDE :]
            kept = logits[:, top // MASK_STRIDE : bottom // MASK_STRIDE, left // MASK_STRIDE : right // MASK_STRIDE]
            kept[:] = levels[:, : kept.shape[1], : kept.shape[2]]

        tiles = plan_tiles(height, width, multiple)
        progress("Finding tissue", 0)
        for done, _ in enumerate(self._each(fill, tiles), start=1):
            progress("Finding tissue", done / (len(tiles) + 1))
        return logits

    @torch.inference_mode()
    def _centroids(
        self, overview: RGB, balance: NDArray[np.uint8], tissue_logits: NDArray[np.uint8], cell: int
    ) -> NDArray[np.float32]:
        """Both distances and the seams.

        Only the tissue's bounding box is looked at, so that empty glass neither costs time nor moves a centroid.
        """
        # The network takes two pixels to a cell's side.
        tissue = shrink(cv2.LUT(tissue_logits, PROBABILITY), cell // 2 // MASK_STRIDE, beyond=0)
        maps = np.zeros((3, *(math.ceil(side / cell) for side in overview.shape[:2])), np.float32)
        x, y, width, height = cv2.boundingRect((tissue > 100).view(np.uint8))
        if not width:
            return maps
        top, left = max(y // 2 - 4, 0), max(x // 2 - 4, 0)
        bottom, right = (y + height) // 2 + 5, (x + width) // 2 + 5
        image = shrink(overview[top * cell : bottom * cell, left * cell : right * cell], cell // 2, beyond=255)
        found = 255 - tissue[top * 2 : bottom * 2, left * 2 : right * 2, None]
        multiple = self._network.centroids.multiple
        distances, seams = self._network.centroids(
            self._darkness(cv2.LUT(image, balance), multiple), self._darkness(found, multiple, beyond=255) * (64 / 255)
        )
        kept = maps[:, top:bottom, left:right]
        kept[:] = torch.cat([distances[0], seams[0].sigmoid()])[:, : kept.shape[1], : kept.shape[2]].cpu().numpy()
        return maps

    def _darkness(self, pixels: NDArray[Any], multiple: int, beyond: int = GLASS_LEVEL) -> Tensor:
        padded = torch.from_numpy(np.atleast_3d(pad(pixels, multiple, beyond)))
        return darkness(padded[None].to(self._device), self._dtype)
