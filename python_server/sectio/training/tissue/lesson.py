"""Labelled overviews, divided for training a tissue model by any recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from sectio.errors import ModelError, SectioError
from sectio.geometry.frames import Region
from sectio.loading import find_weights, load_tissue_model
from sectio.models.card import DataCredit, Task
from sectio.models.folder import ModelFolder, find_model
from sectio.models.memory import require_memory
from sectio.progress import Progress
from sectio.published.tissue_model import PAPER_CARD
from sectio.published.tissue_network import PaperTissueNetwork
from sectio.result.vocabulary import TISSUE
from sectio.tissue.network import ARCHITECTURE
from sectio.training.cards import new_card, own_credit
from sectio.training.comparison import Assessment
from sectio.training.examples import Example, reading
from sectio.training.findings import Findings, some
from sectio.training.holdout import held_out_cases
from sectio.training.plan import Plan, RecipeName
from sectio.training.teaching import Trained
from sectio.training.tissue.assessment import assess_tissue
from sectio.training.tissue.corrections import UM_PER_PX, overview_of
from sectio.training.tissue.overviews import Overview, read_overviews
from sectio.training.tissue.paper import CROP_PX, train_as_in_paper
from sectio.training.tissue.trainer import BLANK_CARD, train_from_scratch
from sectio.training.tissue.tuning import settings_after_tuning, tune
from sectio.training.workspace import digest

BUNDLED_MINUTES = 115
"""What the bundled weights got, on one CPU core."""
BYTES_PER_PIXEL = 12
"""An overview, its labels, and the cut-outs made of them."""


@dataclass(frozen=True)
class TissueLesson:
    training: Sequence[Overview]
    held: Sequence[Overview]
    unlabelled: Sequence[Overview]
    credit: tuple[DataCredit, ...]
    title: str
    task: Task = "tissue"

    @classmethod
    def of_public(cls, folder: Path) -> "TissueLesson":
        training, held, unlabelled = (read_overviews(folder, split) for split in ("train", "val", "unlabelled"))
        if not (training and held):
            raise SectioError(f"The manifest in {folder} must list overviews of both the splits train and val.")
        credit = find_model("tissue", "tissue").card.training_data
        return cls(training, held, unlabelled, credit, f"The {len(held)} val overviews, model-labelled")

    @classmethod
    def of_examples(cls, examples: Sequence[Example], findings: Findings, progress: Progress) -> "TissueLesson":
        if not any(name == TISSUE for example in examples for name, _ in example.labels):
            raise SectioError(f"No annotation has the class {TISSUE}, so there is nothing to learn from.")
        held_cases = held_out_cases((each.case, {TISSUE} & {name for name, _ in each.labels}) for each in examples)
        regions = [Region.covering(example.slide.frame, UM_PER_PX) for example in examples]
        needed = BYTES_PER_PIXEL * sum(region.width * region.height for region in regions)
        require_memory(needed, torch.device("cpu"), f"Training on {len(examples)} slides", "Use fewer of them.")
        overviews = [overview_of(each, part) for each, part in reading(examples, progress)]
        training = [overview for overview in overviews if overview.case not in held_cases]
        held = [overview for overview in overviews if overview.case in held_cases]
        findings.notices.append(f"Learning from {len(training)} of {len(overviews)} slides.")
        findings.notices.append(f"Held out: {some([overview.name for overview in held])}.")
        return cls(training, held, [], (own_credit(len(training)),), f"Held-out slides ({len(held)})")

    def fitted_to(self, plan: Plan) -> "TissueLesson":
        """The paper's network needs a whole image in memory. What it could not be trained on, it is not judged on."""
        side = plan.crop_px or CROP_PX
        if plan.recipe != RecipeName.PAPER:
            return self
        return replace(self, held=[_middle(each, side) for each in self.held], title=f"{self.title}, up to {side} px")

    def fingerprint(self) -> str:
        overviews = [*self.training, *self.unlabelled]
        return digest(part for each in overviews for part in (each.image, each.labels, each.um_per_px))

    def train(self, plan: Plan, device: torch.device, checkpoints: Path, progress: Progress) -> Trained:
        if plan.recipe == RecipeName.PAPER:
            paper = PaperTissueNetwork()
            history = train_as_in_paper(paper, self.training, plan, device, checkpoints, progress)
            return Trained(new_card(PAPER_CARD, plan, self.credit), paper, history.losses)
        if plan.recipe == RecipeName.BUNDLED:
            minutes = plan.minutes or BUNDLED_MINUTES
            network = train_from_scratch(self.training, self.unlabelled, minutes, device, checkpoints, progress)
            return Trained(new_card(BLANK_CARD, plan, self.credit), network)
        start = find_weights(plan.start, "tissue")
        if not (isinstance(start, ModelFolder) and start.card.architecture == ARCHITECTURE):
            raise ModelError(f"'{start.card.name}' has the paper's network, which Sectio does not fine-tune.")
        network, losses = tune(start, self.training, plan, device, checkpoints, progress)
        card = new_card(start.card, plan, self.credit)
        return Trained(card.model_copy(update={"settings": settings_after_tuning(card)}), network, losses)

    def assess(self, model: str, device: torch.device, progress: Progress) -> Assessment:
        return assess_tissue(load_tissue_model(model, device), self.held, progress)


def _middle(overview: Overview, side_px: int) -> Overview:
    side = round(side_px * UM_PER_PX / overview.um_per_px)
    if max(overview.labels.shape) <= side:
        return overview
    top, left = (max(length - side, 0) // 2 for length in overview.labels.shape)
    box = slice(top, top + side), slice(left, left + side)
    return replace(overview, image=overview.image[box], labels=overview.labels[box], fat=None, sections_certain=False)
