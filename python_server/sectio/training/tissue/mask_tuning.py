"""Teaches tissue and pen from a few corrected slides, and leaves other slides as they were.

Changed weights would move every borderline answer, such as pale fat. So the earlier network stays as it is, and a
copy learns the corrections and a gate: open on what was wrong, and shut on everything else.
"""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from torch.utils.data import default_collate

from sectio.models.devices import mixed_precision
from sectio.models.folding import fold_normalization
from sectio.progress import Progress
from sectio.tissue.maps import Predictor
from sectio.tissue.network import MASK_STRIDE, CorrectedMasks, MaskNetwork, TissueNetwork, darkness
from sectio.training.examples import counted
from sectio.training.loop import Batch, History, Schedule, fit, warm_cosine
from sectio.training.relative_adam import relative_adam
from sectio.training.tissue.corrections import UM_PER_PX
from sectio.training.tissue.evaluation import predict
from sectio.training.tissue.layout import Layout
from sectio.training.tissue.losses import masks_loss
from sectio.training.tissue.overviews import PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.pen import draw_pen
from sectio.training.tissue.rehearsal import Rehearsal, sharpened
from sectio.training.tissue.samples import Sampler
from sectio.training.tissue.scene import PEN, PEN_UNKNOWN, TISSUE_UNKNOWN, Array
from sectio.training.tissue.stains import vary_stain_strength

SCHEDULE = Schedule(relative_adam, warm_cosine(0.02), max_gradient_norm=5)
CROP_PX, CROPS = 256, 4
"""A batch has this many corrected crops, and as many rehearsed ones."""
OPEN_WEIGHT, SHUT_WEIGHT, REHEARSED_SHUT_WEIGHT, DRIFT_WEIGHT = 3, 0.5, 10, 0.2
LEAST_WRONG_SHARE = 0.02
OUTLINE_CELLS = 3
"""So near an outline, a difference is the hand that drew it, and no reason to open the gate."""


class _Corrections(Sampler):
    """Dwells on what the model gets wrong, and shows it nearly unchanged.

    Restained and blurred, an artefact would come to stand for other labs' tissue.
    """

    def __init__(self, overviews: Sequence[Overview], model: Predictor, progress: Progress) -> None:
        super().__init__(overviews, UM_PER_PX, composed=0, layout=Layout())
        rng = np.random.default_rng(0)
        for index, overview in enumerate(counted(overviews, "Finding the mistakes", progress)):
            found, pen = predict(model, overview), overview.labels == PEN_LABEL
            wrong = (found.pen != pen) | (((found.sections > 0) != overview.tissue) & ~pen)
            mistakes = np.argwhere((wrong & (overview.labels != UNSURE_LABEL))[::4, ::4])[:, ::-1] * 4.0
            if len(mistakes):
                edges = self.landmarks[index]
                mistakes *= overview.um_per_px / self.sources[index].um_per_px
                self.landmarks[index] = np.concatenate([edges, rng.choice(mistakes, len(edges) + 1)])

    def close_up(self, rng: Generator) -> dict[str, Array]:
        scene = self._crop(CROP_PX, rng)
        vary_stain_strength(scene, rng, 0.15)
        if rng.random() < 0.1:
            draw_pen(scene, rng)
        return {"image": sharpened(scene.render(), rng), "tissue": scene.sections > 0, "marks": scene.marks}


def tune_masks(
    network: TissueNetwork,
    model: Predictor,
    overviews: Sequence[Overview],
    schedule: Schedule,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
) -> History:
    """Adds one correction to `network`, which `model` runs."""
    corrections = _Corrections(overviews, model, progress)
    rehearsal = Rehearsal(corrections.sources, CROP_PX)
    earlier = copy.deepcopy(network).fold().masks.requires_grad_(False)
    network.masks = _corrected(network)
    for each in (network, earlier):
        each.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    correction = network.masks.correction

    def batches(first: int) -> Iterator[Batch]:
        rng = np.random.default_rng(first)
        while True:
            batch = default_collate([corrections.close_up(rng) for _ in range(CROPS)])
            batch["rehearsed"], batch["rehearsed_tissue"] = default_collate(rehearsal.draw(CROPS, rng))
            yield {name: tensor.to(device) for name, tensor in batch.items()}

    def loss_of(batch: Batch) -> Tensor:
        with mixed_precision(device):
            images = darkness(torch.cat([batch["image"], batch["rehearsed"]]))
            new, old = (each(images).float().contiguous().chunk(2) for each in (correction, earlier))
        rehearsed = _rehearsal_losses(new[1], old[1], _cells(batch["rehearsed_tissue"]))
        rehearsal.note(rehearsed.tolist())
        return masks_loss(new[0], batch) + _gate_loss(new[0][:, 2], old[0], batch) + rehearsed.mean()

    return fit(correction, batches, loss_of, schedule, checkpoint, progress)


@torch.no_grad()
def _corrected(network: TissueNetwork) -> CorrectedMasks:
    """The correction starts as a copy of the first network, with its gate shut."""
    first = copy.deepcopy(next(each for each in network.modules() if isinstance(each, MaskNetwork)))
    fold_normalization(first)
    weights = first.state_dict()
    for name, gate in (("head.weight", 0), ("head.bias", -1)):
        weights[name] = torch.cat([weights[name], torch.full_like(weights[name].chunk(2)[0], gate)])
    masks = CorrectedMasks(network.masks, network.mask_widths)
    masks.correction.load_state_dict(weights)
    return masks


def _gate_loss(gate: Tensor, earlier: Tensor, batch: Batch) -> Tensor:
    marks = _cells(batch["marks"])
    truth = torch.stack([_cells(batch["tissue"]), marks & PEN > 0], dim=1)
    known = torch.stack([marks & TISSUE_UNKNOWN == 0, marks & PEN_UNKNOWN == 0], dim=1)
    wrong = (known & (truth != (earlier > 0))).any(dim=1)
    on_outline = (_grown(truth) & _grown(~truth)).any(dim=1)
    opened = wrong & ~on_outline
    # Small mistakes count as much as large ones, down to a point.
    opening = functional.softplus(-gate) * opened / (opened.float().mean() + LEAST_WRONG_SHARE)
    shutting = functional.softplus(gate) * (known[:, 1] & ~_grown(wrong))
    return OPEN_WEIGHT * opening.mean() + SHUT_WEIGHT * shutting.mean()


def _rehearsal_losses(logits: Tensor, earlier: Tensor, tissue: Tensor) -> Tensor:
    """One for each image. Should the gate open after all, the answer behind it is still near the earlier one."""
    # Tissue that the earlier network misses may be just what the user is correcting.
    kept = ~(tissue & (earlier[:, 0] < 0))
    drift = functional.smooth_l1_loss(logits[:, :2], earlier, reduction="none").mean(dim=1)
    return ((REHEARSED_SHUT_WEIGHT * functional.softplus(logits[:, 2]) + DRIFT_WEIGHT * drift) * kept).mean(dim=(1, 2))


def _cells(pixels: Tensor) -> Tensor:
    return pixels[:, ::MASK_STRIDE, ::MASK_STRIDE]


def _grown(masks: Tensor) -> Tensor:
    side = 2 * OUTLINE_CELLS + 1
    padded = functional.pad(masks, (OUTLINE_CELLS,) * 4)
    return padded.unfold(-2, side, 1).amax(-1).unfold(-1, side, 1).amax(-1)
