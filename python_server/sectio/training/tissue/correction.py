"""Fine-tunes a tissue model on a few corrected slides: first tissue and marks, then sections if they are still wrong.

Changed weights would move every borderline answer, such as pale fat. So the original network stays as it is, and a
copy learns the corrections and a gate: open on what was wrong, and shut on everything else.
"""

import copy
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from torch.utils.data import default_collate

from sectio.errors import ModelError
from sectio.models.devices import fold_normalization, mixed_precision
from sectio.models.folder import ModelFolder
from sectio.models.loading import find_weights, load_network
from sectio.models.tissue_network import ARCHITECTURE, TissueNetwork
from sectio.models.unet import MASK_STRIDE, CorrectedMasks, MaskNetwork, darkness
from sectio.progress import Progress
from sectio.tissue.model import TissueModel
from sectio.training.config import TrainingConfig
from sectio.training.labels import counted
from sectio.training.loop import Batch, Schedule, relative_adam, warm_cosine
from sectio.training.tissue.composition import Layout
from sectio.training.tissue.objective import masks_loss, sections_loss, targets
from sectio.training.tissue.overviews import ARTEFACT_LABELS, PEN_LABEL, UM_PER_PX, UNSURE_LABEL, Overview
from sectio.training.tissue.rehearsal import Rehearsal, generated_overviews, sharpened
from sectio.training.tissue.sampler import CoarseSlides, Sampler, close_up
from sectio.training.tissue.scene import Array
from sectio.training.tissue.scoring import predict, score_slide
from sectio.training.tissue.stains import draw_pen, vary_stain_strength
from sectio.training.trainer import Fitter

MASKS_SHARE = 0.75
MASKS = Schedule(relative_adam, warm_cosine(0.02), max_gradient_norm=5)
CROP_PX, CROPS = 256, 4
"""A batch has this many corrected crops, and as many rehearsed ones."""
OPEN_WEIGHT, SHUT_WEIGHT, REHEARSED_SHUT_WEIGHT, DRIFT_WEIGHT = 3, 0.5, 10, 0.2
LEAST_WRONG_SHARE = 0.02
OUTLINE_CELLS = 3
"""So near an outline, a difference is the hand that drew it, and no reason to open the gate."""
SECTIONS = Schedule(relative_adam, warm_cosine(0.003), accumulate=2, max_gradient_norm=5)
SLIDES = ((2, 256), (1, 384))
"""Choices of how many slides a batch holds, and their side."""


def starting_point(config: TrainingConfig) -> ModelFolder:
    start = find_weights(config.start, "tissue")
    if not (isinstance(start, ModelFolder) and start.card.architecture == ARCHITECTURE):
        raise ModelError(f"'{start.card.name}' has the paper's network, which Sectio does not fine-tune.")
    return start


def tune(start: ModelFolder, overviews: Sequence[Overview], fitter: Fitter) -> tuple[TissueNetwork, list[float]]:
    """The new network, and each step's loss on tissue and marks.

    It has one correction, which replaces any that `start` has, so a model gets no slower with each round.
    """
    network = load_network(start)
    correction = _first_correction(network)
    network.masks = next(each for each in network.modules() if isinstance(each, MaskNetwork))

    def model() -> TissueModel:
        return TissueModel(network, start.card, start.identity(), fitter.device)

    def miscounted() -> int:
        current, slides = model(), counted(overviews, "Counting the sections", fitter.progress)
        return sum(score_slide(each, predict(current, each)).count_error or 0 for each in slides)

    losses = _tune_masks(network, correction, _Corrections(overviews, model(), fitter.progress), fitter)
    if before := miscounted():
        earlier = copy.deepcopy(network.centroids)
        _tune_sections(network, overviews, fitter)
        if miscounted() >= before:
            network.centroids = earlier
    return network, losses


class _Corrections(Sampler):
    """Dwells on what the model gets wrong, and shows it nearly unchanged.

    Restained and blurred, an artefact would come to stand for other labs' tissue.
    """

    def __init__(self, overviews: Sequence[Overview], model: TissueModel, progress: Progress) -> None:
        super().__init__(overviews, UM_PER_PX, composed=0, layout=Layout())
        self.classes = model.card.classes
        rng = np.random.default_rng(0)
        for index, overview in enumerate(counted(overviews, "Finding the mistakes", progress)):
            found, pen = predict(model, overview), overview.labels == PEN_LABEL
            wrong = (found.pen != pen) | (((found.sections > 0) != overview.tissue) & ~pen)
            for name, mark in found.artefacts.items():
                if overview.artefacts is not None:
                    wrong |= (mark != (overview.artefacts == ARTEFACT_LABELS[name])) & overview.tissue
            mistakes = np.argwhere((wrong & (overview.labels != UNSURE_LABEL))[::4, ::4])[:, ::-1] * 4.0
            if len(mistakes):
                edges = self.landmarks[index]
                mistakes *= overview.um_per_px / self.specimens[index].um_per_px
                self.landmarks[index] = np.concatenate([edges, rng.choice(mistakes, len(edges) + 1)])

    def close_up(self, rng: Generator) -> dict[str, Array]:
        scene = self._crop(CROP_PX, rng)
        vary_stain_strength(scene, rng, 0.15)
        if rng.random() < 0.1:
            draw_pen(scene, rng)
        return close_up(sharpened(scene.render(), rng), scene)


def _tune_masks(network: TissueNetwork, start: dict[str, Tensor], crops: _Corrections, fitter: Fitter) -> list[float]:
    """Adds a correction to `network`."""
    rehearsal, device = Rehearsal(crops.specimens, CROP_PX), fitter.device
    earlier = copy.deepcopy(network).fold().masks.requires_grad_(False)
    network.masks = CorrectedMasks(network.masks, network.mask_widths, network.mask_blocks)
    network.masks.correction.load_state_dict(start)
    for each in (network, earlier):
        each.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    correction = network.masks.correction

    def batches(rng: Generator) -> Iterator[Batch]:
        while True:
            batch = default_collate([crops.close_up(rng) for _ in range(CROPS)])
            batch["rehearsed"], batch["rehearsed_tissue"] = default_collate(rehearsal.draw(CROPS, rng))
            yield {name: tensor.to(device) for name, tensor in batch.items()}

    def loss_of(batch: Batch) -> Tensor:
        with mixed_precision(device):
            images = darkness(torch.cat([batch["image"], batch["rehearsed"]]))
            new, old = (each(images).float().contiguous().chunk(2) for each in (correction, earlier))
        rehearsed = _rehearsal_losses(new[1], old[1], batch["rehearsed_tissue"][:, ::MASK_STRIDE, ::MASK_STRIDE])
        rehearsal.note(rehearsed.tolist())
        truth, known = targets(batch, crops.classes)
        # Behind an open gate, what the labels leave unknown must stay as it was.
        drift = functional.smooth_l1_loss(new[0][:, :-1], old[0], reduction="none") * ~known
        gate = _gate_loss(new[0][:, -1], old[0], truth > 0.5, known)
        return masks_loss(new[0][:, :-1], truth, known) + DRIFT_WEIGHT * drift.mean() + gate + rehearsed.mean()

    return fitter.fit(correction, batches, loss_of, fitter.config.limit(MASKS).shortened(MASKS_SHARE), "masks")


@torch.no_grad()
def _first_correction(network: TissueNetwork) -> dict[str, Tensor]:
    """The weights of the latest correction, or else a copy of the original network's, with the gate shut."""
    if isinstance(network.masks, CorrectedMasks):
        return network.masks.correction.state_dict()
    first = copy.deepcopy(network.masks)
    fold_normalization(first)
    weights = first.state_dict()
    for name, gate in (("head.weight", 0), ("head.bias", -1)):
        weights[name] = torch.cat([weights[name], torch.full_like(weights[name].chunk(first.outputs)[0], gate)])
    return weights


def _gate_loss(gate: Tensor, earlier: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    wrong = known & (truth != (earlier > 0))
    opened = (wrong & ~(_grown(truth) & _grown(~truth))).any(dim=1)
    # Small mistakes count as much as large ones, down to a point.
    opening = functional.softplus(-gate) * opened / (opened.float().mean() + LEAST_WRONG_SHARE)
    shutting = functional.softplus(gate) * (known.any(dim=1) & ~_grown(wrong.any(dim=1)))
    return OPEN_WEIGHT * opening.mean() + SHUT_WEIGHT * shutting.mean()


def _rehearsal_losses(logits: Tensor, earlier: Tensor, tissue: Tensor) -> Tensor:
    """One for each image. Should the gate open after all, the answer behind it is still near the earlier one."""
    # Tissue that the earlier network misses may be just what the user is correcting.
    kept = ~(tissue & (earlier[:, 0] < 0))
    drift = functional.smooth_l1_loss(logits[:, :-1], earlier, reduction="none").mean(dim=1)
    return ((REHEARSED_SHUT_WEIGHT * functional.softplus(logits[:, -1]) + DRIFT_WEIGHT * drift) * kept).mean(dim=(1, 2))


def _grown(masks: Tensor) -> Tensor:
    side = 2 * OUTLINE_CELLS + 1
    padded = functional.pad(masks, (OUTLINE_CELLS,) * 4)
    return padded.unfold(-2, side, 1).amax(-1).unfold(-1, side, 1).amax(-1)


def _tune_sections(network: TissueNetwork, overviews: Sequence[Overview], fitter: Fitter) -> None:
    """In place. On generated slides it is held to its earlier answers, and its normalization stays as it is."""
    earlier, device = copy.deepcopy(network.eval()).fold().centroids.requires_grad_(False), fitter.device
    slides = [CoarseSlides(each, UM_PER_PX) for each in (overviews, generated_overviews())]

    def batches(rng: Generator) -> Iterator[Batch]:
        while True:
            count, side = SLIDES[rng.integers(len(SLIDES))]
            corrected, rehearsed = (
                {name: tensor.to(device) for name, tensor in each.batch(count, side, rng).items()} for each in slides
            )
            distances, seams = earlier(darkness(rehearsed["coarse_image"]), rehearsed["coarse_tissue"][:, None] / 255)
            yield corrected
            yield rehearsed | {"distances": distances, "seams": seams[:, 0].sigmoid()}

    def loss_of(batch: Batch) -> Tensor:
        with mixed_precision(device):
            return sections_loss(network, batch)

    schedule = fitter.config.limit(SECTIONS).shortened(1 - MASKS_SHARE)
    fitter.fit(network.centroids, batches, loss_of, schedule, "sections", "Learning the sections")
