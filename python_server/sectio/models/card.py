"""The card that describes a model's weights."""

import math
import re
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from sectio.result import Task
from sectio.result.classes import TISSUE
from sectio.result.table import is_mark

MOST_CLASSES = 254
CUT_OFF = "tumor_cut_off"
"""The threshold of the score from which a slide is suspicious. Users add it to their own models' cards by hand."""
_RANGES = {
    "sure_probability": (0.001, 0.999),
    "probability|fraction|share|cut_off|score|padding": (0, 1),
    "distance_unit_px": (0.001, 10_000),
    "focus_(window|gap)_um": (32, 5000),
    "bin_um": (8, 10_000),
    "sigma_bins|percentile": (0, 100),
    "window_bins": (1, 1000),
    "smallest_mm2": (0, 100),
    "black_ink": (0, 255),
}
"""Of the thresholds whose names hold these words."""


class DataCredit(BaseModel, frozen=True):
    source: str
    labelled_by: str
    terms: str


class ModelCard(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    name: str
    task: Task
    description: str = ""
    architecture: str
    settings: dict[str, Any] = {}
    """Keyword arguments of the architecture."""
    um_per_px: float = Field(ge=0.05, le=64)
    classes: tuple[str, ...]
    """In the network's order. A tissue model's first is Tissue, and each other is a mark."""
    thresholds: dict[str, float] = {}
    training_data: tuple[DataCredit, ...] = ()
    accuracy: dict[str, float] = {}
    notes: tuple[str, ...] = ("For research use only, not for diagnosis.",)

    @model_validator(mode="before")
    @classmethod
    def _check_cut_off(cls, card: Any) -> Any:
        """Passed over, a misplaced or misspelt one would flag no slide."""
        if isinstance(card, dict) and isinstance(thresholds := card.get("thresholds", {}), dict):
            for name in filter(re.compile("(?i)cut.?off").search, [*card, *thresholds.keys() - {CUT_OFF}]):
                raise ValueError(f"'{name}' has no effect: the cut-off is '{CUT_OFF}', inside 'thresholds'")
        return card

    @model_validator(mode="after")
    def _check(self) -> Self:
        least = 1 if self.task == "tissue" else 2
        if not least <= len(set(self.classes)) == len(self.classes) <= MOST_CLASSES:
            raise ValueError(f"it must name {least} to {MOST_CLASSES} classes, each once")
        if self.task == "tissue" and (self.classes[0] != TISSUE or not all(map(is_mark, self.classes[1:]))):
            raise ValueError("its first class must be Tissue, and the others are marks, whose names end in *")
        ranges = _RANGES | {f"^{re.escape(threshold_name(name))}$": (0.001, 0.999) for name in self.classes}
        for name, value in self.thresholds.items():
            if not math.isfinite(value):
                raise ValueError(f"the threshold '{name}' is {value}")
            for words, (low, high) in ranges.items():
                if re.search(words, name) and not low <= value <= high:
                    raise ValueError(f"the threshold '{name}' must be from {low} to {high}, not {value:g}")
        return self


def threshold_name(class_name: str) -> str:
    """Under which a card gives the least probability of a class: "pen" for Pen*."""
    return class_name.rstrip("*").lower()


def first_fault(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, "))))
