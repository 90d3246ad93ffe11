"""The tables of `sectio evaluate tissue`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mean

from sectio.progress import Progress, ignore_progress
from sectio.tissue.maps import Predictor
from sectio.training.tissue.baselines import otsu, pieces_of, qupath_thresholder
from sectio.training.tissue.evaluation import SlideScore, predict, score_slide, summarize
from sectio.training.tissue.hard_set import HardSet
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.stability import CHANGES, compare_changed

MODEL = "Model"
PIECES = "Connected components"


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, dict[str, float]]
    """For each method, its figures by name."""


def scorecard(model: Predictor, overviews: Sequence[Overview], progress: Progress = ignore_progress) -> list[Table]:
    """The held-out overviews beside two thresholds, and the hard set that is composed from them."""
    progress("Evaluating", 0)
    real = _score(model, overviews)
    real["Otsu"] = [score_slide(overview, otsu(overview)) for overview in overviews]
    real["QuPath thresholder"] = [score_slide(overview, qupath_thresholder(overview)) for overview in overviews]
    other_stains = {overview.name for overview in overviews if overview.stain not in ("H&E", "")}
    not_he = {method: [score for score in scores if score.name in other_stains] for method, scores in real.items()}
    tables = [_table("Held-out slides", real), _table("Stains other than H&E", not_he, "Tissue Dice")]

    hard = HardSet(overviews)
    kinds = (
        ("Touching and torn sections", hard.touching_and_torn(), "Section F1"),
        ("Sharp pen", hard.sharp_pen(), "Pen Dice"),
        ("Blurred, no pen", hard.blurred(), "Pen-free slides with false pen"),
    )
    for done, (title, slides, figure) in enumerate(kinds, start=1):
        progress("Evaluating", done / (len(kinds) + 1))
        scores = _score(model, slides)
        tables.append(_table(title, scores if figure == "Section F1" else {MODEL: scores[MODEL]}, figure))
    return [table for table in (*tables, _stability(model, overviews)) if table.columns]


def _stability(model: Predictor, overviews: Sequence[Overview]) -> Table:
    compared = defaultdict(list)
    for overview in overviews:
        original = predict(model, overview)
        for name, change in CHANGES.items():
            compared[name].append(compare_changed(model, overview, original, change))
    columns = {
        name: {
            "Tissue Dice with the unchanged slide": mean(dice for dice, _ in slides),
            "Slides with another section count": sum(differs for _, differs in slides),
        }
        for name, slides in compared.items()
    }
    return Table(f"Stability ({len(overviews)})", columns)


def _score(model: Predictor, overviews: Iterable[Overview]) -> dict[str, list[SlideScore]]:
    scores = defaultdict(list)
    for overview in overviews:
        prediction = predict(model, overview)
        scores[MODEL].append(score_slide(overview, prediction))
        scores[PIECES].append(score_slide(overview, pieces_of(prediction, overview)))
    return scores


def _table(title: str, scores: dict[str, list[SlideScore]], only: str | None = None) -> Table:
    columns = {
        method: {name: value for name, value in summarize(slides).items() if only in (None, name)}
        for method, slides in scores.items()
        if slides
    }
    return Table(f"{title} ({len(scores[MODEL])})", columns)
