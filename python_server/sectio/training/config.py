"""What a user chooses for one training run."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING

from sectio.errors import SectioError

if TYPE_CHECKING:
    from sectio.training.loop import Schedule

BUNDLED_MODELS = {"tissue": "tissue", "tumor": "colorectal"}
FINE_TUNING_MINUTES = 10


class Recipe(StrEnum):
    FINE_TUNE = "fine-tune"
    PAPER = "paper"


@dataclass(frozen=True)
class TrainingConfig:
    """What is None is left to the recipe."""

    start: str
    """The model that fine-tuning starts from, and that every new model is compared with."""
    recipe: Recipe = Recipe.FINE_TUNE
    minutes: float | None = None
    steps: int | None = None
    crop_px: int | None = None
    batch: int | None = None
    only_own_classes: bool = False
    um_per_px: float | None = None
    """Of the slides that state none."""

    def __post_init__(self) -> None:
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise SectioError(f"Training takes more than 0 minutes, not {self.minutes:g}.")

    def limit(self, schedule: Schedule) -> Schedule:
        """A recipe ends early if told to. Fine-tuning has no length of its own, so it lasts as long as it is told."""
        if self.recipe == Recipe.FINE_TUNE:
            minutes = self.minutes or (math.inf if self.steps else FINE_TUNING_MINUTES)
            return replace(schedule, steps=self.steps or math.inf, minutes=minutes)
        return replace(schedule, steps=self.steps or schedule.steps, minutes=self.minutes or schedule.minutes)
