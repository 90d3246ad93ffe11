"""Fine-tunes the tissue network on a few corrected slides, without losing what it knew."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from torch.utils.data import default_collate

from sectio.models.devices import fastest_dtype
from sectio.progress import Progress
from sectio.slides.slide import RGB
from sectio.tissue.glass import white_balance
from sectio.tissue.maps import Predictor
from sectio.tissue.network import TissueNetwork, darkness
from sectio.training.loop import Batch, History, Schedule, fit, warm_cosine
from sectio.training.plan import Plan
from sectio.training.tissue.batches import Batches, BatchShape
from sectio.training.tissue.corrections import UM_PER_PX
from sectio.training.tissue.evaluation import predict, score_slide
from sectio.training.tissue.layout import Layout
from sectio.training.tissue.losses import masks_loss, sections_loss
from sectio.training.tissue.overviews import PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.pen import draw_pen
from sectio.training.tissue.rehearsal import generated_overviews
from sectio.training.tissue.samples import Sampler
from sectio.training.tissue.scene import Scene
from sectio.training.tissue.stains import vary_stain_strength
from sectio.training.tissue.trainer import unsaved_model

RATE = 5e-4
CROP_PX = 256
CORRECTED_CROPS, REHEARSED_CROPS = 4, 4
REHEARSAL_WEIGHT = 40
MARGIN_WEIGHT = 0.5
CUT_OUT_SHARE = 0.4
WELL_FOUND_DICE = 0.9
SECTIONS_EVERY = 4
"""Every so many steps, the part that separates sections learns too, if it is at fault."""


class Corrections(Sampler):
    """Dwells on what the model gets wrong, and shows it nearly unchanged.

    Restained and blurred, an artefact would come to stand for other labs' tissue. Only cut-out sections get that.
    """

    def __init__(self, overviews: Sequence[Overview], model: Predictor, progress: Progress) -> None:
        super().__init__(overviews, UM_PER_PX, composed=1, layout=Layout(most_sections=3, least_visible=0.2))
        self.miscounts = False
        """Whether some slide's sections are wrong although its tissue was found."""
        rng = np.random.default_rng(0)
        for index, overview in enumerate(overviews):
            progress("Finding the mistakes", index / len(overviews))
            found, pen = predict(model, overview), overview.labels == PEN_LABEL
            score = score_slide(overview, found)
            self.miscounts |= bool(score.count_error) and (score.tissue_dice or 0) > WELL_FOUND_DICE
            wrong = (found.pen != pen) | (((found.sections > 0) != overview.tissue) & ~pen)
            mistakes = np.argwhere((wrong & (overview.labels != UNSURE_LABEL))[::4, ::4])[:, ::-1] * 4.0
            if len(mistakes):
                edges = self.landmarks[index]
                mistakes *= overview.um_per_px / self.sources[index].um_per_px
                self.landmarks[index] = np.concatenate([edges, rng.choice(mistakes, len(edges) + 1)])

    def draw(self, side: int, rng: Generator) -> tuple[RGB, Scene]:
        if self.cut_outs and rng.random() < CUT_OUT_SHARE:
            return super().draw(side, rng)
        scene = self._crop(side, rng)
        vary_stain_strength(scene, rng, 0.15)
        if rng.random() < 0.1:
            draw_pen(scene, rng)
        return scene.render(), scene


def tune(
    network: TissueNetwork,
    overviews: Sequence[Overview],
    plan: Plan,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
) -> History:
    """In place. Normalization stays as in inference, since a few slides would skew its statistics."""
    overviews = list(map(_balanced, overviews))
    corrections = Corrections(overviews, unsaved_model(network, device), progress)
    rehearsal = Sampler(generated_overviews(), UM_PER_PX, composed=0, layout=Layout())
    whole = Batches(overviews, UM_PER_PX, BatchShape(close_ups=1, close_up_side=CROP_PX, slides=((2, 256), (1, 384))))
    network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    before = copy.deepcopy(network).fold().masks.requires_grad_(False)

    def batches(first: int) -> Iterator[Batch]:
        rng = np.random.default_rng([1, first])
        slides = whole.stream(first, device, workers=0)
        for step in count(first + 1):
            drawn = [corrections.draw(CROP_PX, rng) for _ in range(CORRECTED_CROPS)]
            batch = default_collate([{"image": i, "tissue": s.sections > 0, "marks": s.marks} for i, s in drawn])
            batch["rehearsed"] = default_collate([rehearsal.draw(CROP_PX, rng)[0] for _ in range(REHEARSED_CROPS)])
            sections = next(slides) if corrections.miscounts and step % SECTIONS_EVERY == 0 else {}
            yield sections | {name: tensor.to(device) for name, tensor in batch.items()}

    def loss_of(batch: Batch) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=fastest_dtype(device) == torch.bfloat16):
            loss = sections_loss(network, batch) if "distances" in batch else 0
            images = darkness(torch.cat([batch["image"], batch["rehearsed"]]))
            logits, earlier = network.masks(images).float().contiguous(), before(images[CORRECTED_CROPS:]).float()
        return loss + masks_loss(logits[:CORRECTED_CROPS], batch) + _drift(logits[CORRECTED_CROPS:], earlier)

    schedule = Schedule(partial(torch.optim.Adam, betas=(0.9, 0.99)), warm_cosine(RATE), max_gradient_norm=5)
    return fit(network, batches, loss_of, plan.limit(schedule), checkpoint, progress)


def _balanced(overview: Overview) -> Overview:
    """As the network sees it in inference."""
    return replace(overview, image=np.asarray(cv2.LUT(overview.image, white_balance(overview.image)), np.uint8))


def _drift(logits: Tensor, earlier: Tensor) -> Tensor:
    """Divergence alone would let a sure answer shrink to a narrow one, which then tips over on real slides."""
    cross_entropy = partial(functional.binary_cross_entropy_with_logits, target=earlier.sigmoid())
    divergence = cross_entropy(logits) - cross_entropy(earlier)
    return REHEARSAL_WEIGHT * divergence + MARGIN_WEIGHT * functional.smooth_l1_loss(logits, earlier)
