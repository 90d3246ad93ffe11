"""An endless stream of training batches for both parts of the network."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import IterableDataset, default_collate, get_worker_info

from sectio.tissue.cells import coarsening
from sectio.tissue.network import CELL, COARSE_STRIDE
from sectio.training.loop import Batch
from sectio.training.tissue.layout import Layout
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.samples import Sampler
from sectio.training.tissue.scene import TISSUE_UNKNOWN, Array
from sectio.training.tissue.targets import distance_maps, imperfect_tissue, seams

ECHO_DELAY = 30


@dataclass(frozen=True)
class BatchShape:
    close_ups: int
    close_up_side: int
    slides: tuple[tuple[int, int], ...]
    """Choices of how many coarse slides a batch holds, and their side."""


class Batches(IterableDataset[Batch]):
    def __init__(self, overviews: Sequence[Overview], um_per_px: float, shape: BatchShape) -> None:
        self.shape = shape
        self.seed = 0
        self.close_ups = Sampler(overviews, um_per_px, composed=0.15, layout=Layout(most_sections=4, least_visible=0.2))
        self.slides = [_slide_sampler(overviews, um_per_px, large) for large in (False, True)]

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        rng = np.random.default_rng([self.seed, worker.id if worker else 0])
        while True:
            count, side = self.shape.slides[rng.integers(len(self.shape.slides))]
            close_ups = default_collate([self._close_up(rng) for _ in range(self.shape.close_ups)])
            yield close_ups | default_collate([self._slide(side, rng) for _ in range(count)])

    def _close_up(self, rng: Generator) -> dict[str, Array]:
        image, scene = self.close_ups.draw(self.shape.close_up_side, rng)
        return {"image": image, "tissue": scene.sections > 0, "marks": scene.marks}

    def _slide(self, side: int, rng: Generator) -> dict[str, Array]:
        image, scene = self.slides[int(rng.random() < 0.45)].draw(side, rng)
        cells = np.s_[:: CELL // COARSE_STRIDE, :: CELL // COARSE_STRIDE]
        sections = np.ascontiguousarray(scene.sections[cells])
        distances, areas = distance_maps(sections)
        borders, near_tissue = seams(sections)
        return {
            "coarse_image": image,
            "coarse_tissue": imperfect_tissue(scene.sections, rng),
            "distances": distances,
            "areas": areas,
            "seams": borders,
            "near_tissue": near_tissue,
            "in_section": (sections > 0) & ~scene.marked(TISSUE_UNKNOWN)[cells],
        }

    def stream(self, seed: int, device: torch.device, workers: int) -> Iterator[Batch]:
        self.seed = seed
        if workers:
            cv2.setNumThreads(0)  # OpenCV's threads do not survive a fork, and the workers fill the cores anyway.
        loader = torch.utils.data.DataLoader(
            self, batch_size=None, num_workers=workers, pin_memory=device.type == "cuda"
        )
        # Composing a batch takes longer than a GPU's step, so each comes back once, later and transposed.
        earlier: deque[Batch] = deque()
        for batch in loader:
            earlier.append({name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()})
            yield earlier[-1]
            if len(earlier) > ECHO_DELAY:
                yield transposed(earlier.popleft())


def _slide_sampler(overviews: Sequence[Overview], um_per_px: float, large: bool) -> Sampler:
    """Mostly biopsies at the coarse part's own scale, or mostly `large` sections, shrunk as they are in inference."""
    weighted = []
    for overview in overviews:
        suits = (coarsening(overview.tissue[::4, ::4], overview.um_per_px * 4) > 1) == large
        # An uncertain count is partly wrong, so such slides teach sections less often.
        weight = overview.weight * (1 if suits else 0.2) * (1 if overview.sections_certain else 0.6)
        weighted.append(replace(overview, weight=weight))
    return Sampler(weighted, um_per_px * COARSE_STRIDE * (2.3 if large else 1), composed=0.7, layout=Layout())


def transposed(batch: Batch) -> Batch:
    swapped = {name: tensor.transpose(1, 2).contiguous() for name, tensor in batch.items() if name != "distances"}
    return swapped | {"distances": batch["distances"].transpose(2, 3).flip(1).contiguous()}
