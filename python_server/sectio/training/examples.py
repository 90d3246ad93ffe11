"""A slide with what a person has confirmed about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from shapely import MultiPolygon

from sectio.progress import Progress
from sectio.slides.slide import Slide

Item = TypeVar("Item")


@dataclass(frozen=True)
class Example:
    name: str
    case: str
    """Slides of one case are held out together."""
    slide: Slide
    labels: Sequence[tuple[str, MultiPolygon]]
    """Class names with valid outlines, in the slide's full-resolution pixels. Each `Tissue` is one section."""
    has_tumor: bool | None = None
    """The slide-level label, if there is one."""


def counted(items: Sequence[Item], stage: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(stage, done / len(items))
        yield item


def reading(examples: Sequence[Example], progress: Progress) -> Iterator[tuple[Example, Progress]]:
    """Each example, with a `Progress` for its share of one stage."""
    for done, example in enumerate(examples):
        yield example, partial(_report_share, progress, done, len(examples))


def _report_share(progress: Progress, done: int, count: int, stage: str, fraction: float) -> None:
    progress("Reading the slides", (done + fraction) / count)
