"""The card that describes a model's weights."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from sectio.result import ModelIdentity as ModelIdentity
from sectio.result import Task as Task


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
    thresholds: dict[str, float] = {}
    training_data: tuple[DataCredit, ...] = ()
    accuracy: dict[str, float] = {}
    notes: tuple[str, ...] = ("For research use only, not for diagnosis.",)
