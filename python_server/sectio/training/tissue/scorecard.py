"""The tables of `sectio evaluate tissue`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mean

from sectio.progress import Progress, ignore_progress
from sectio.tissue.maps import Predictor
from sectio.training.examples import counted
from sectio.training.tissue.baselines import otsu, pieces_of, qupath_thresholder
from sectio.training.tissue.evaluation import SlideScore, predict, score_slide, summarize
from sectio.training.tissue.hard_set import HardSet
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.stability import CHANGES, compare_changed

MODEL = "Model"
PIECES = "Connected components"
SECTION_F1 = "Section F1"


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, dict[str, float]]
    """For each method, its figures by name."""


def scorecard(model: Predictor, overviews: Sequence[Overview], progress: Progress = ignore_progress) -> list[Table]:
    """The held-out overviews beside two thresholds, and the hard set that is composed from them."""
    scores: dict[str, list[SlideScore]] = defaultdict(list)
    changes: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for overview in counted(overviews, "Evaluating", progress):
        prediction = predict(model, overview)
        found = {MODEL: prediction, PIECES: pieces_of(prediction, overview)}
        found |= {"Otsu": otsu(overview), "QuPath thresholder": qupath_thresholder(overview)}
        for method, each in found.items():
            scores[method].append(score_slide(overview, each))
        for name, change in CHANGES.items():
            changes[name].append(compare_changed(model, overview, prediction, change))
    other_stains = {overview.name for overview in overviews if overview.stain not in ("H&E", "")}
    not_he = {method: [score for score in each if score.name in other_stains] for method, each in scores.items()}
    tables = [_table("Held-out slides", scores), _table("Stains other than H&E", not_he, "Tissue Dice")]
    tables += [*_hard_tables(model, HardSet(overviews), progress), _stability_table(changes, len(overviews))]
    return [table for table in tables if table.columns]


def _hard_tables(model: Predictor, hard: HardSet, progress: Progress) -> Iterator[Table]:
    kinds = (
        ("Touching and torn sections", hard.touching_and_torn(), SECTION_F1),
        ("Sharp pen", hard.sharp_pen(), "Pen Dice"),
        ("Blurred, no pen", hard.blurred(), "Pen-free slides with false pen"),
    )
    for title, overviews, figure in counted(kinds, "Evaluating hard cases", progress):
        scores = defaultdict(list)
        for overview in overviews:
            prediction = predict(model, overview)
            scores[MODEL].append(score_slide(overview, prediction))
            if figure == SECTION_F1:
                scores[PIECES].append(score_slide(overview, pieces_of(prediction, overview)))
        yield _table(title, scores, figure)


def _stability_table(changes: dict[str, list[tuple[float, bool]]], count: int) -> Table:
    columns = {
        name: {
            "Tissue Dice with the unchanged slide": mean(dice for dice, _ in slides),
            "Slides with another section count": sum(differs for _, differs in slides),
        }
        for name, slides in changes.items()
    }
    return Table(f"Stability ({count})", columns)


def _table(title: str, scores: dict[str, list[SlideScore]], only: str | None = None) -> Table:
    columns = {
        method: {name: value for name, value in summarize(slides).items() if only in (None, name)}
        for method, slides in scores.items()
        if slides
    }
    return Table(f"{title} ({len(scores[MODEL])})", columns)
