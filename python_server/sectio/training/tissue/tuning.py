"""Fine-tunes the tissue network on a few corrected slides, without losing what it knew."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from torch.utils.data import default_collate

from sectio.models.devices import fastest_dtype
from sectio.progress import Progress
from sectio.slides.slide import RGB
from sectio.tissue.maps import Predictor
from sectio.tissue.network import TissueNetwork, darkness
from sectio.training.loop import Batch, History, Schedule, fit, warm_cosine
from sectio.training.plan import Plan
from sectio.training.tissue.batches import Batches, BatchShape
from sectio.training.tissue.corrections import UM_PER_PX
from sectio.training.tissue.evaluation import predict
from sectio.training.tissue.layout import Layout
from sectio.training.tissue.losses import CROSS_ENTROPY_WEIGHT, masks_loss, network_loss
from sectio.training.tissue.overviews import PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.rehearsal import generated_overviews
from sectio.training.tissue.samples import Sampler
from sectio.training.tissue.scene import Scene
from sectio.training.tissue.trainer import unsaved_model

RATE = 5e-4
CROP_PX = 256
CORRECTED_CROPS, REHEARSED_CROPS = 4, 3
REHEARSAL_WEIGHT = 1.0
SECTIONS_EVERY = 6
"""Every so many steps, the part that separates sections learns too."""


class Corrections(Sampler):
    """Dwells on what the model gets wrong, and often shows it unchanged: its real colour may be the only cue."""

    def __init__(self, overviews: Sequence[Overview], model: Predictor, progress: Progress) -> None:
        super().__init__(overviews, UM_PER_PX, composed=0.3, layout=Layout(most_sections=3, least_visible=0.2))
        rng = np.random.default_rng(0)
        for index, overview in enumerate(overviews):
            progress("Finding the mistakes", index / len(overviews))
            found, pen = predict(model, overview), overview.labels == PEN_LABEL
            wrong = (found.pen != pen) | (((found.sections > 0) != overview.tissue) & ~pen)
            mistakes = np.argwhere((wrong & (overview.labels != UNSURE_LABEL))[::4, ::4])[:, ::-1] * 4.0
            if len(mistakes):
                edges = self.landmarks[index]
                mistakes *= overview.um_per_px / self.sources[index].um_per_px
                self.landmarks[index] = np.concatenate([edges, rng.choice(mistakes, len(edges) + 1)])

    def draw(self, side: int, rng: Generator) -> tuple[RGB, Scene]:
        if rng.random() < 0.4:
            scene = self._crop(side, rng)
            return scene.render(), scene
        return super().draw(side, rng)


def tune(
    network: TissueNetwork,
    overviews: Sequence[Overview],
    plan: Plan,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
) -> History:
    """In place. Normalization stays as in inference, since a few slides would skew its statistics."""
    corrections = Corrections(overviews, unsaved_model(network, device), progress)
    rehearsal = Sampler(generated_overviews(), UM_PER_PX, composed=0, layout=Layout())
    whole = Batches(overviews, UM_PER_PX, BatchShape(close_ups=1, close_up_side=CROP_PX, slides=((2, 256), (1, 384))))
    network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    before = copy.deepcopy(network).fold().masks.requires_grad_(False)

    def batches(first: int) -> Iterator[Batch]:
        rng = np.random.default_rng([1, first])
        slides = whole.stream(first, device, workers=0)
        for step in count(first + 1):
            if step % SECTIONS_EVERY == 0:
                yield next(slides)
                continue
            drawn = [corrections.draw(CROP_PX, rng) for _ in range(CORRECTED_CROPS)]
            batch = default_collate([{"image": i, "tissue": s.sections > 0, "marks": s.marks} for i, s in drawn])
            batch["rehearsed"] = default_collate([rehearsal.draw(CROP_PX, rng)[0] for _ in range(REHEARSED_CROPS)])
            yield {name: tensor.to(device) for name, tensor in batch.items()}

    def loss_of(batch: Batch) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=fastest_dtype(device) == torch.bfloat16):
            if "rehearsed" not in batch:
                return network_loss(network, batch)
            images = darkness(torch.cat([batch["image"], batch["rehearsed"]]))
            logits, earlier = network.masks(images).float().contiguous(), before(images[CORRECTED_CROPS:]).float()
        drift = _divergence(logits[CORRECTED_CROPS:], earlier)
        return masks_loss(logits[:CORRECTED_CROPS], batch) + REHEARSAL_WEIGHT * 2 * CROSS_ENTROPY_WEIGHT * drift

    schedule = Schedule(partial(torch.optim.Adam, betas=(0.9, 0.99)), warm_cosine(RATE), max_gradient_norm=5)
    return fit(network, batches, loss_of, plan.limit(schedule), checkpoint, progress)


def _divergence(logits: Tensor, earlier: Tensor) -> Tensor:
    cross_entropy = partial(functional.binary_cross_entropy_with_logits, target=earlier.sigmoid())
    return cross_entropy(logits) - cross_entropy(earlier)
