"""Divides labelled overviews, and trains a tissue model on them by either recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch

from sectio.errors import SectioError
from sectio.geometry.frames import Region
from sectio.models.memory import require_memory
from sectio.models.paper_networks import PAPER_CARD, PaperTissueNetwork
from sectio.progress import Progress
from sectio.result.classes import TISSUE
from sectio.tissue.model import load_tissue_model
from sectio.training.comparison import Evaluation
from sectio.training.config import Recipe, TrainingConfig
from sectio.training.dataset import divide, held_out_cases
from sectio.training.labels import Findings, LabelledSlide, reading, some
from sectio.training.tissue.correction import starting_point, tune
from sectio.training.tissue.lucassen import CROP_PX, train_as_in_paper
from sectio.training.tissue.overviews import UM_PER_PX, Overview, overview_of
from sectio.training.tissue.scoring import evaluate_overviews
from sectio.training.trainer import Fitter, Trained, Trainer, digest

BYTES_PER_PIXEL = 12
"""An overview, its labels, and the cut-outs made of them."""


@dataclass(frozen=True)
class TissueTrainer(Trainer):
    task = "tissue"
    learned: Sequence[Overview]
    held: Sequence[Overview]
    config: TrainingConfig
    device: torch.device

    @classmethod
    def of(
        cls,
        slides: Sequence[LabelledSlide],
        config: TrainingConfig,
        device: torch.device,
        findings: Findings,
        progress: Progress,
    ) -> Self:
        if not any(name == TISSUE for slide in slides for name, _ in slide.labels):
            raise SectioError(f"No annotation has the class {TISSUE}, so there is nothing to learn from.")
        if config.recipe == Recipe.FINE_TUNE and (start := starting_point(config)).card.settings.get("corrections"):
            findings.notices.append(
                f"The new correction replaces that of '{start.card.name}', so include the slides that taught that one."
            )
        cases = held_out_cases((each.case, {TISSUE} & {name for name, _ in each.labels}) for each in slides)
        regions = [Region.covering(slide.pixels.frame, UM_PER_PX) for slide in slides]
        needed = BYTES_PER_PIXEL * sum(region.width * region.height for region in regions)
        require_memory(needed, torch.device("cpu"), f"Training on {len(slides)} slides", "Use fewer of them.")
        learned, held = divide([overview_of(each, part) for each, part in reading(slides, progress)], cases)
        findings.notices.append(f"Learning from {len(learned)} of {len(slides)} slides.")
        findings.notices.append(f"Held out: {some([overview.name for overview in held])}.")
        return cls(learned, held, config, device)

    def title(self) -> str:
        return f"Held-out slides ({len(self.held)})" + (f", up to {self._side} px" if self._side else "")

    @property
    def _side(self) -> int | None:
        """The paper's network needs a whole image in memory. What it could not be trained on, it is not judged on."""
        return self.config.crop_px or CROP_PX if self.config.recipe == Recipe.PAPER else None

    def fingerprint(self) -> str:
        return digest(
            part for each in self.learned for part in (each.image, each.labels, each.artefacts, each.um_per_px)
        )

    def train(self, checkpoints: Path, progress: Progress) -> Trained:
        fitter = Fitter(self.config, self.device, checkpoints, progress)
        if self.config.recipe == Recipe.PAPER:
            card, paper = self.new_card(PAPER_CARD, len(self.learned)), PaperTissueNetwork()
            return Trained(card, paper, train_as_in_paper(paper, self.learned, fitter))
        start = starting_point(self.config)
        card = self.new_card(start.card, len(self.learned), settings=start.card.settings | {"corrections": 1})
        return Trained(card, *tune(start, self.learned, fitter))

    def evaluate(self, model: str, progress: Progress) -> Evaluation:
        held = [_middle(each, self._side) for each in self.held] if self._side else self.held
        return evaluate_overviews(load_tissue_model(model, self.device), held, progress)


def _middle(overview: Overview, side_px: int) -> Overview:
    side = round(side_px * UM_PER_PX / overview.um_per_px)
    if max(overview.labels.shape) <= side:
        return overview
    top, left = (max(length - side, 0) // 2 for length in overview.labels.shape)
    box = slice(top, top + side), slice(left, left + side)
    image, labels = overview.image[box], overview.labels[box]
    return replace(overview, image=image, labels=labels, fat=None, artefacts=None, sections_certain=False)
