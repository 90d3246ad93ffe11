"""The bundled tissue model's recipe: it learns from labelled overviews, and from those that it labelled itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, default_collate, get_worker_info

from research.muon import Muon
from research.tissue import generators
from sectio.geometry.frames import RGB
from sectio.models.card import ModelCard
from sectio.models.devices import mixed_precision
from sectio.models.loading import build_network
from sectio.models.tissue_network import ARCHITECTURE, LOGIT_STEPS, TissueNetwork
from sectio.models.unet import darkness
from sectio.progress import Progress
from sectio.result import ModelIdentity
from sectio.result.classes import BUBBLE, FOLD, PEN, TISSUE
from sectio.tissue.glass import brightened
from sectio.tissue.model import TissueModel, tidy_mark, tidy_tissue
from sectio.training.labels import counted
from sectio.training.loop import Batch, Schedule, fit, warm_cosine
from sectio.training.tissue.artefacts import scan, soil
from sectio.training.tissue.composition import Layout
from sectio.training.tissue.mounting import fold, trap_air
from sectio.training.tissue.objective import masks_loss, sections_loss, targets
from sectio.training.tissue.overviews import LAST_SECTION, PEN_LABEL, UM_PER_PX, UNSURE_LABEL, Overview, Specimen
from sectio.training.tissue.rehearsal import sharpened
from sectio.training.tissue.sampler import Changes, CoarseSlides, Sampler, apply_changes, close_up
from sectio.training.tissue.scene import FOLDED, TISSUE_UNKNOWN, Array, Scene, log_uniform, random_pose
from sectio.training.tissue.scoring import at_scale
from sectio.training.tissue.stains import draw_pen, ink_margins, restain, wash_out

BLANK_CARD = ModelCard(
    name="tissue",
    task="tissue",
    architecture=ARCHITECTURE,
    um_per_px=UM_PER_PX,
    classes=(TISSUE, PEN, FOLD, BUBBLE),
    thresholds={
        "tissue": 0.4,
        "tissue_sure_probability": 0.95,
        "tissue_small_sure_probability": 0.98,
        "pen": 0.3,
        "pen_sure_probability": 0.98,
        "fold": 0.7,
        "fold_sure_probability": 0.95,
        "fold_smallest_mm2": 0.008,
        "bubble_sure_probability": 0.98,
    },
)
MINUTES = 75
"""What the bundled weights got, on one CPU core."""
CROP_PX, CROPS, ARTEFACT_CROPS = 320, 5, 3
"""Folds and bubbles are learned only if some crops of each batch are full of them."""
SLIDES = ((4, 256), (4, 256), (4, 256), (2, 384))
"""Choices of how many whole slides a batch holds, and their side."""
CORES_SHARE, PALE_SHARE, REAL_FOLDS_SHARE = 0.05, 0.14, 0.14
PALE_LEVEL, DENSE_LEVEL = 228, 200
"""Of green."""
RATE = 2e-3
LEAST_ROWS = 17
"""Keeps the first and the last layer from Muon."""
FREEZE_STATISTICS_AT = 0.8
"""From this fraction of a round on, normalization works as in inference."""
MORE_INK_AT = 0.84
"""From this fraction on, folds and bubbles are learned, and pen wins back some of the crops that they took."""
FIRST_ROUND = 0.35
"""From random weights, the share of the time that passes before the unlabelled overviews are labelled."""
RARE_LOGIT = -4
SURE_LOGIT = 1.0
SAME_SECTION_GAP_UM = 500
WEIGHT = 0.15


class CloseUps(Sampler):
    """Adds cores, pale tissue, crops full of artefacts, and all that can pass for pen or for tissue."""

    changes = (
        (0.08, generators.counterstain),
        (0.04, generators.deposit_pigment),
        (0.04, generators.add_blood_or_bone),
        (0.08, wash_out),
        (0.08, ink_margins),
        (0.04, generators.blot),
        (0.03, generators.print_fiducials),
        (0.06, generators.dirty_glass),
        (0.28, draw_pen),
        (0.85, soil),
    )
    around_artefacts: Changes = (
        (0.6, restain),
        (0.04, generators.counterstain),
        (0.05, generators.deposit_pigment),
        (0.05, generators.add_blood_or_bone),
        *[(0.65, fold)] * 4,
        (0.15, ink_margins),
        (0.4, trap_air),
        (0.1, trap_air),
        (0.06, draw_pen),
        (0.3, soil),
    )
    ink: Changes = ((0.13, generators.draw_even_stroke), (0.06, draw_pen), (0.04, generators.blot))

    def __init__(self, overviews: Sequence[Overview]) -> None:
        self.more_ink = torch.tensor(False).share_memory_()  # Shared with a loader's workers.
        super().__init__(overviews, UM_PER_PX, composed=0.12, layout=Layout(most_sections=4, least_visible=0.2))
        self.folds = [
            (specimen, centres[None])
            for specimen in self.specimens
            for centres in cv2.connectedComponentsWithStats(specimen.marks & FOLDED)[3][1:]
        ]
        # Its own labels would teach the model its own mistakes in pale tissue, and say nothing of folds.
        labelled = [each for each in self.specimens if each.weight == 1]
        self.pale, self.dense = (
            [(each, points) for each in labelled if len(points := _tissue_points(each, *levels)) > 30]
            for levels in ((PALE_LEVEL, 255), (0, DENSE_LEVEL))
        )

    def draw_artefacts(self, side: int, rng: Generator) -> tuple[RGB, Scene]:
        real = self.folds and rng.random() < REAL_FOLDS_SHARE
        scene = self._around(self.folds if real else self.dense, side, rng)
        share = 0.4 if real else 1
        apply_changes([(chance * share, change) for chance, change in self.around_artefacts], scene, rng)
        self._ink(scene, rng)
        return scan(scene, rng, blur_chance=0.2), scene

    def _ink(self, scene: Scene, rng: Generator) -> Scene:
        if self.more_ink:
            apply_changes(self.ink, scene, rng)
        return scene

    def _scene(self, side: int, rng: Generator) -> Scene:
        return self._ink(self._tissue(side, rng), rng)

    def _tissue(self, side: int, rng: Generator) -> Scene:
        if rng.random() < CORES_SHARE:
            scene = Scene.blank(side, side, self.um_per_px)
            generators.lay_cores(self.specimens[rng.choice(len(self.odds), p=self.odds)], scene, rng)
            return scene
        if self.pale and rng.random() < PALE_SHARE:
            return self._around(self.pale, side, rng)
        return super()._scene(side, rng)

    def _around(self, places: Sequence[tuple[Specimen, Array]], side: int, rng: Generator) -> Scene:
        odds = np.array([len(points) for _, points in places]) ** 0.3
        specimen, points = places[rng.choice(len(places), p=odds / odds.sum())]
        zoom = specimen.um_per_px / self.um_per_px * log_uniform(rng, 0.72, 1.5)
        centre = rng.choice(points) + rng.uniform(-0.2, 0.2, 2) * side / zoom
        return specimen.draw(random_pose(rng, zoom), centre, (side, side), self.um_per_px)


def _tissue_points(specimen: Specimen, darkest: int, lightest: int) -> Array:
    """Points (x, y) well inside tissue of that brightness."""
    green = cv2.blur(specimen.image[::8, ::8, 1], (3, 3))
    inside = cv2.erode(specimen.sections[::8, ::8], np.ones((3, 3), np.uint8)) > 0
    return (
        np.argwhere(
            inside & (specimen.marks[::8, ::8] & TISSUE_UNKNOWN == 0) & (green >= darkest) & (green <= lightest)
        )[:, ::-1]
        * 8.0
    )


class Batches(IterableDataset[Batch]):
    def __init__(self, overviews: Sequence[Overview], with_sections: bool) -> None:
        self.seed = 0
        self.close_ups = CloseUps(overviews)
        self.slides = CoarseSlides(overviews, UM_PER_PX) if with_sections else None

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        rng = np.random.default_rng([self.seed, len(self.close_ups.specimens), worker.id if worker else 0])
        while True:
            draws = [self.close_ups.draw] * CROPS + [self.close_ups.draw_artefacts] * ARTEFACT_CROPS
            drawn = (draw(CROP_PX, rng) for draw in draws)
            crops = [close_up(sharpened(image, rng) if rng.random() < 0.4 else image, scene) for image, scene in drawn]
            count, side = SLIDES[rng.integers(len(SLIDES))]
            yield default_collate(crops) | (self.slides.batch(count, side, rng) if self.slides else {})

    def stream(self, seed: int, device: torch.device) -> Iterator[Batch]:
        self.seed = seed
        # On a CPU the network fills the cores itself.
        workers = torch.get_num_threads() if device.type == "cuda" else 0
        if workers:
            cv2.setNumThreads(0)  # OpenCV's threads do not survive a fork.
        for batch in DataLoader(self, batch_size=None, num_workers=workers):
            yield {name: tensor.to(device) for name, tensor in batch.items()}


def _train(
    network: TissueNetwork, batches: Batches, minutes: float, device: torch.device, checkpoint: Path, progress: Progress
) -> list[float]:
    """One round, in place. Returns each step's loss."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def advance(stage: str, fraction: float) -> None:
        network.train(fraction < FREEZE_STATISTICS_AT)
        batches.close_ups.more_ink.fill_(fraction >= MORE_INK_AT)
        progress(stage, fraction)

    def loss_of(batch: Batch) -> Tensor:
        with mixed_precision(device):
            logits = network.masks(darkness(batch["image"])).float().contiguous()
            loss = masks_loss(logits, *targets(batch, BLANK_CARD.classes))
            return loss + sections_loss(network, batch) if batches.slides else loss

    schedule = Schedule(
        partial(Muon, weight_decay=0.05, least_rows=LEAST_ROWS),
        warm_cosine(RATE),
        minutes=minutes,
        max_gradient_norm=20,
    )
    return fit(network, partial(batches.stream, device=device), loss_of, schedule, checkpoint, advance).losses


def rebuild(
    labelled: Sequence[Overview],
    unlabelled: Sequence[Overview],
    start: TissueNetwork | None,
    minutes: float,
    device: torch.device,
    checkpoints: Path,
    progress: Progress,
) -> tuple[TissueNetwork, list[float]]:
    """The network and each step's loss. From a `start`, only the masks are trained."""
    network = build_network(BLANK_CARD)
    if start is None:
        first = minutes * FIRST_ROUND
        losses = _train(network, Batches(labelled, True), first, device, checkpoints / "first-round.pt", progress)
    else:
        first, losses = 0, []
        _take_over(start, network)
    model = TissueModel(network, BLANK_CARD, ModelIdentity("tissue", "unsaved", ""), device)
    self_labelled = [self_label(overview, model) for overview in counted(unlabelled, "Labelling", progress)]
    batches = Batches([*labelled, *self_labelled], with_sections=start is None)
    return network, losses + _train(
        network, batches, minutes - first, device, checkpoints / "second-round.pt", progress
    )


def _take_over(start: TissueNetwork, network: TissueNetwork) -> None:
    """The classes that `start` lacks begin as absent everywhere."""
    weights = start.state_dict()
    for name, absent in (("masks.head.weight", 0), ("masks.head.bias", RARE_LOGIT)):
        more = network.state_dict()[name][len(weights[name]) :]
        weights[name] = torch.cat([weights[name], torch.full_like(more, absent)])
    network.load_state_dict(weights)


def self_label(overview: Overview, model: TissueModel) -> Overview:
    """Broad areas where the model wavers stay unsure. Along a clean edge, its best guess stands.

    Sections go by nearness alone, so that the model does not learn its own mistakes in separating them.
    """
    tissue, pen = (
        (cv2.resize(logits, overview.labels.shape[::-1], interpolation=cv2.INTER_AREA) - 128.0) / LOGIT_STEPS
        for logits in model.logits(brightened(at_scale(overview, model.um_per_px)))[:2]
    )
    is_tissue = tidy_tissue(tissue > 0, overview.um_per_px)
    gap = np.ones((round(SAME_SECTION_GAP_UM / overview.um_per_px),) * 2, np.uint8)
    _, groups = cv2.connectedComponents(cv2.dilate(is_tissue.view(np.uint8), gap))
    labels = (np.minimum(groups, LAST_SECTION) * is_tissue).astype(np.uint8)
    labels[tidy_mark(pen > 0, overview.um_per_px)] = PEN_LABEL
    wavering = (abs(pen) < SURE_LOGIT) | ((abs(tissue) < SURE_LOGIT) & (pen <= 0))
    labels[cv2.morphologyEx(wavering.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0] = UNSURE_LABEL
    return replace(overview, labels=labels, sections_certain=False, weight=WEIGHT)
