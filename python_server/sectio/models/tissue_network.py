"""What every tissue network offers, and the bundled one, which runs over an overview of any size."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any, ClassVar, NamedTuple, Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sectio.geometry.frames import RGB
from sectio.models.devices import fastest_dtype, fold_normalization, in_parallel
from sectio.models.unet import CELL, MASK_STRIDE, CentroidNetwork, CorrectedMasks, MaskNetwork, darkness
from sectio.progress import Progress

Logits = NDArray[np.uint8]
LOGIT_STEPS = 16
"""128 is a logit of 0, and this many steps make 1."""
PROBABILITY = (255 / (1 + np.exp((128 - np.arange(256)) / LOGIT_STEPS))).round().astype(np.uint8)
"""A look-up table from a logit's byte to its probability, in 255ths."""

ARCHITECTURE = "sectio-tissue-1"
MOST_CORRECTIONS = 8
MOST_WORKERS = {torch.bfloat16: 4, torch.float32: 2}
"""More would take over 1.5 GB."""
GLASS_LEVEL = 243
EMPTY_GLASS = GLASS_LEVEL - 5
"""A tile with no darker pixel is skipped."""
LARGEST_TILE = 1536
LARGEST_SINGLE_TILE = 1024
"""A longer overview is cut in two, for two cores. Tiles never depend on the machine, since results would."""
TILE_CONTEXT = 192
SIZE_PER_COARSENING_UM = 5500
MOST_COARSENING = 3

Span = tuple[int, int]


class Cells(NamedTuple):
    """What a network says about sections, on a grid of square cells."""

    side: int
    """In overview pixels."""
    distances: NDArray[np.float32]
    """2 x rows x columns: how far each cell lies right of and below its section's centroid, in cells."""
    seams: NDArray[np.float32] | None = None
    """The probability that another section begins here, if the network predicts it."""


@dataclass(frozen=True)
class Inference:
    logits: Logits
    """Classes x rows x columns, in the card's order."""
    stride: int
    """Overview pixels to one logit."""
    cells: Callable[[Logits], Cells]
    """Takes the tissue's logits once they are tidied, so that what is no tissue moves no centroid."""


class OverviewNetwork(nn.Module, ABC):
    thresholds: ClassVar[Mapping[str, float]] = {}
    """For cards of this architecture that do not give their own."""

    @abstractmethod
    def prepare(self, device: torch.device) -> Self:
        """For inference on `device`. The network cannot be trained afterwards."""

    @abstractmethod
    def infer(
        self,
        overview: RGB,
        balance: NDArray[np.uint8],
        um_per_px: float,
        thresholds: Mapping[str, float],
        progress: Progress,
    ) -> Inference:
        """`balance` is a look-up table that makes this slide's glass GLASS_LEVEL, for networks that learned on that."""


class TissueNetwork(OverviewNetwork):
    def __init__(
        self,
        mask_widths: Sequence[int] = (16, 32, 48, 64, 96, 128),
        mask_blocks: Sequence[int] = (),
        centroid_widths: Sequence[int] = (32, 64, 96, 128, 128, 128, 128),
        corrections: int = 0,
        classes: int = 2,
    ) -> None:
        super().__init__()
        if corrections > MOST_CORRECTIONS:
            raise ValueError(f"it takes at most {MOST_CORRECTIONS} corrections")
        self.mask_widths, self.mask_blocks = mask_widths, mask_blocks
        self.masks: MaskNetwork | CorrectedMasks = MaskNetwork(mask_widths, mask_blocks, classes)
        for _ in range(corrections):
            self.masks = CorrectedMasks(self.masks, mask_widths, mask_blocks)
        self.centroids = CentroidNetwork(centroid_widths)

    def fold(self) -> Self:
        """Merge each normalization into its convolution, for inference only."""
        fold_normalization(self)
        return self

    def prepare(self, device: torch.device) -> Self:
        return self.fold().to(device, fastest_dtype(device), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def infer(
        self,
        overview: RGB,
        balance: NDArray[np.uint8],
        um_per_px: float,
        thresholds: Mapping[str, float],
        progress: Progress,
    ) -> Inference:
        multiple = self.masks.multiple
        height, width = overview.shape[:2]
        shape = self.masks.outputs, math.ceil(height / MASK_STRIDE), math.ceil(width / MASK_STRIDE)
        logits = np.zeros(shape, np.uint8)

        @torch.inference_mode()
        def fill(spans: tuple[Span, Span]) -> None:
            (top, bottom), (left, right) = spans
            y, x = max(top - TILE_CONTEXT, 0), max(left - TILE_CONTEXT, 0)
            tile = cv2.LUT(overview[y : bottom + TILE_CONTEXT, x : right + TILE_CONTEXT], balance)
            if tile.min() >= EMPTY_GLASS:
                return
            levels = as_bytes(self.masks(self._darkness(tile, multiple))[0])
            levels = levels[:, (top - y) // MASK_STRIDE :, (left - x) // MASK_STRIDE :]
            kept = logits[:, top // MASK_STRIDE : bottom // MASK_STRIDE, left // MASK_STRIDE : right // MASK_STRIDE]
            kept[:] = levels[:, : kept.shape[1], : kept.shape[2]]

        tiles, weight = _tiles(height, width, multiple), next(self.parameters())
        progress("Finding tissue", 0)
        filled = in_parallel(fill, tiles, MOST_WORKERS[weight.dtype]) if weight.is_cpu else map(fill, tiles)
        for done, _ in enumerate(filled, start=1):
            progress("Finding tissue", done / (len(tiles) + 1))
        return Inference(logits, MASK_STRIDE, partial(self._cells, overview, balance, um_per_px, thresholds["tissue"]))

    @torch.inference_mode()
    def _cells(
        self, overview: RGB, balance: NDArray[np.uint8], um_per_px: float, threshold: float, logits: Logits
    ) -> Cells:
        """Only the tissue's bounding box is looked at, so that empty glass neither costs time nor moves a centroid."""
        step = CELL // MASK_STRIDE
        cell = CELL * coarsening(logits[::step, ::step] >= level(threshold), um_per_px * CELL)
        # The network takes two pixels to a cell's side.
        tissue = _shrink(cv2.LUT(logits, PROBABILITY), cell // 2 // MASK_STRIDE, beyond=0)
        maps = np.zeros((3, *(math.ceil(side / cell) for side in overview.shape[:2])), np.float32)
        x, y, width, height = cv2.boundingRect((tissue > 100).view(np.uint8))
        if width:
            top, left = max(y // 2 - 4, 0), max(x // 2 - 4, 0)
            bottom, right = (y + height - 1) // 2 + 5, (x + width - 1) // 2 + 5
            image = _shrink(overview[top * cell : bottom * cell, left * cell : right * cell], cell // 2, beyond=255)
            found = tissue[top * 2 : bottom * 2, left * 2 : right * 2]
            maps[:, top:bottom, left:right] = self._votes(
                _pad(cv2.LUT(image, balance), 2, GLASS_LEVEL), _pad(found, 2, 0)
            )
        return Cells(cell, maps[:2], maps[2])

    def _votes(self, image: RGB, tissue: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The distances and the seams. The tissue is laid one way, so that a flip or a turn decides no close call."""
        moments = cv2.moments(tissue)
        down, right = (-1 if moments[skew] < 0 else 1 for skew in ("mu03", "mu30"))
        axes = (1, 0, 2) if moments["mu02"] > moments["mu20"] else (0, 1, 2)
        image, glass = (each[::down, ::right].transpose(axes) for each in (image, 255 - tissue[..., None]))
        multiple = self.centroids.multiple
        distances, seams = self.centroids(
            self._darkness(image, multiple), self._darkness(glass, multiple, 255) * (64 / 255)
        )
        maps = torch.cat([distances[0], seams[0].sigmoid()]).permute(1, 2, 0).cpu().numpy()
        maps = maps[: image.shape[0] // 2, : image.shape[1] // 2, axes].transpose(axes)[::down, ::right]
        return np.moveaxis(maps * np.array([right, down, 1], np.float32), 2, 0)

    def _darkness(self, pixels: NDArray[Any], multiple: int, beyond: int = GLASS_LEVEL) -> Tensor:
        weight = next(self.parameters())
        padded = torch.from_numpy(np.atleast_3d(_pad(pixels, multiple, beyond)))
        return darkness(padded[None].to(weight.device), weight.dtype)


def as_bytes(logits: Tensor) -> Logits:
    return logits.float().mul_(LOGIT_STEPS).add_(128.5).clamp_(0, 255).byte().cpu().numpy()


def level(probability: float) -> int:
    """The logit's byte."""
    return round(128 + LOGIT_STEPS * math.log(probability / (1 - probability)))


def coarsening(tissue: NDArray[Any], um_per_px: float) -> int:
    """By what whole factor to shrink a slide further, so that a resection looks about as large as a biopsy."""
    contours, _ = cv2.findContours((tissue > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    size_um = math.sqrt(max(map(cv2.contourArea, contours), default=0)) * um_per_px
    return min(int(size_um / SIZE_PER_COARSENING_UM) + 1, MOST_COARSENING)


def _tiles(height: int, width: int, multiple: int) -> list[tuple[Span, Span]]:
    """The rows and columns of equal tiles that start on the network's coarsest grid."""
    rows, columns = math.ceil(height / LARGEST_TILE), math.ceil(width / LARGEST_TILE)
    if rows == columns == 1 and max(height, width) > LARGEST_SINGLE_TILE:
        rows, columns = (2, 1) if height >= width else (1, 2)
    return list(product(_spans(height, rows, multiple), _spans(width, columns, multiple)))


def _spans(length: int, count: int, multiple: int) -> list[Span]:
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
