"""A tumor network with its card, ready to classify pixels, and the slides on which its numbers would mean nothing."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from shapely import MultiPolygon
from torch import Tensor
from torch.nn import functional

from sectio.geometry.frames import RGB, Region
from sectio.models.card import ModelCard
from sectio.models.devices import fastest_dtype, fold_normalization
from sectio.models.loading import load_model
from sectio.models.tumor_network import TumorNetwork
from sectio.result import ModelIdentity
from sectio.result.classes import TUMOR
from sectio.slides.slide import Slide

CELL_UM = 8.0
MIN_TUMOR_PROBABILITY = "min_tumor_probability"
"""The card's threshold. Without it, Tumor would win wherever the benign classes share the rest among themselves."""
MAX_ENLARGEMENT = 1.5
"""How much coarser than the model's pixels a slide's may be."""
MIN_HE_FRACTION = "min_he_fraction"
"""The card's threshold for `he_fraction`. A model without it is given any stain."""
PROBES = 48
PROBE_PX = 32
PROBE_UM_PER_PX = 8.0


def load_tumor_model(name_or_path: str, device: torch.device) -> "TumorModel":
    return load_model(TumorModel, name_or_path, "tumor", device)


class TumorModel:
    """Safe to share between threads."""

    def __init__(self, network: TumorNetwork, card: ModelCard, identity: ModelIdentity, device: torch.device) -> None:
        """Takes `network` over, and changes it for speed: pass a copy of one that is still in training."""
        self.card, self.identity, self.device = card, identity, device
        self.dtype = fastest_dtype(device)
        fold_normalization(network)
        self.network = network.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.cell_px = max(network.stride, 1 << max(round(math.log2(CELL_UM / card.um_per_px)), 0))
        """Slides are classified in square cells of this many of the model's pixels, about `CELL_UM` wide."""
        self.block_px = max(network.alignment, self.cell_px)
        self.is_light = device.type == "cpu" and network.stride > 1
        """Whether each core can take a tile of its own. Features at full resolution are too large for that."""

    @torch.inference_mode()
    def classify(self, tile: RGB, tta: bool = False) -> tuple[NDArray[np.uint8], ...]:
        """For what lies `network.context` inside `tile`: each cell's class and its probability of Tumor, and each
        block's probability of every class, as rows x columns x classes. Probabilities are in 255ths."""
        scores = self._scores(tile[np.newaxis], tta)
        if self.cell_px > self.network.stride:
            scores = functional.avg_pool2d(scores, self.cell_px // self.network.stride)
        cells = scores[0].contiguous().softmax(0).cpu()
        blocks = functional.avg_pool2d(cells, self.block_px // self.cell_px).permute(1, 2, 0).numpy()
        tumor = cells.numpy()[[name == TUMOR for name in self.card.classes]].sum(0)
        return self.decide(cells.numpy()), *((255 * each).round().astype(np.uint8) for each in (tumor, blocks))

    def decide(self, probabilities: NDArray[np.float32]) -> NDArray[np.uint8]:
        """From classes x height x width to the likeliest class, except that Tumor must reach the card's threshold."""
        least = self.card.thresholds.get(MIN_TUMOR_PROBABILITY, 0)
        floors = np.array([least * (name == TUMOR) for name in self.card.classes], np.float32)[:, None, None]
        return np.asarray((probabilities * (probabilities >= floors)).argmax(0), np.uint8)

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


def reason_not_to_score(slide: Slide, outlines: Sequence[MultiPolygon], card: ModelCard) -> str | None:
    if reason := coarseness(slide, card.um_per_px):
        return f"The slide is scanned too coarsely: {reason}"
    threshold = card.thresholds.get(MIN_HE_FRACTION)
    if threshold is not None and he_fraction(_probe(slide, outlines)) < threshold:
        return "The stain does not look like H&E."
    return None


def coarseness(slide: Slide, model_um_per_px: float) -> str | None:
    """The end of a sentence, if the slide is too coarse for a model of that pixel size."""
    um_per_px, limit = max(slide.frame.um_per_px_x, slide.frame.um_per_px_y), MAX_ENLARGEMENT * model_um_per_px
    return f"{um_per_px:.3g} µm/px, where the model needs {limit:.3g} or finer." if um_per_px > limit else None


def he_fraction(pixels: NDArray[np.uint8]) -> float:
    """The share of the stained pixels that are pink to purple, that is, that absorb green the most."""
    density = -np.log((pixels.reshape(-1, 3) + 1.0) / 256)
    red, green, blue = density[density.max(1) > 0.2].T
    return float(np.mean((green > 1.15 * blue) & (green > red))) if green.size else 0.0


def _probe(slide: Slide, outlines: Sequence[MultiPolygon]) -> NDArray[np.uint8]:
    """Small patches, spread over the tissue by area."""
    parts = shapely.get_parts(list(outlines))
    areas = np.cumsum(shapely.area(parts))
    chosen = np.searchsorted(areas, (np.arange(PROBES) + 0.5) / PROBES * areas[-1])
    whole = Region.covering(slide.frame, PROBE_UM_PER_PX)
    random = np.random.default_rng(0)
    regions = []
    for index in chosen:
        left, top, right, bottom = parts[index].bounds
        points = random.uniform((left, top), (right, bottom), (64, 2))
        inside = points[shapely.contains_xy(parts[index], points)]
        point = shapely.Point(inside[0]) if len(inside) else parts[index].point_on_surface()
        x, y = (round(value) - PROBE_PX // 2 for value in whole.from_frame(point, slide.frame).coords[0])
        regions.append(Region(x, y, PROBE_PX, PROBE_PX, PROBE_UM_PER_PX))
    return np.stack(list(slide.read(regions)))
