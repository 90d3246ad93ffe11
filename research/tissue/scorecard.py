"""Scores a tissue model on the held-out overviews, on hard slides composed from them, and for its stability."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import mean

import cv2
import numpy as np

from sectio.geometry.frames import RGB
from sectio.progress import Progress, ignore_progress
from sectio.result.classes import BUBBLE, FOLD
from sectio.tissue.model import TissueModel
from sectio.training.labels import counted
from sectio.training.tissue.composition import Layout, compose
from sectio.training.tissue.mounting import trap_air
from sectio.training.tissue.overviews import ARTEFACT_LABELS, PEN_LABEL, UNSURE_LABEL, Overview, Specimen
from sectio.training.tissue.scene import BUBBLE_UNKNOWN, BUBBLED, INKED, TISSUE_UNKNOWN, Array, Scene, blur
from sectio.training.tissue.scoring import (
    MODEL,
    PIECES,
    Prediction,
    SlideScore,
    dice,
    pieces_of,
    predict,
    score_slide,
    score_with_baselines,
    summarize,
)
from sectio.training.tissue.stains import draw_pen

SECTION_F1 = "Section F1"
UM_PER_PX = 8
SLIDES_OF_A_KIND, CROWDED_SLIDES = 30, 100
"""Two sets of 30 crowded slides can differ by a quarter in F1."""
CROWDED = Layout(most_sections=5, touching=0.6, torn=0.4, zoom=1, stretch=1, least_visible=1)
MARGIN_UM = 2000
SHIFT_PX, JPEG_QUALITY = 3, 80
FOUND_SHARE = 1 / 3
"""A fold is found if this much of it is."""
Change = Callable[[Array, int, Array], Array]
"""Takes an image, a margin in pixels, and what to fill it with."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, dict[str, float]]
    """For each method, its figures by name."""


def scorecard(
    model: TissueModel, overviews: Sequence[Overview], unusual: Sequence[Overview], progress: Progress = ignore_progress
) -> list[Table]:
    """The held-out overviews beside two thresholds, the unusual ones, and the hard set that is composed for it."""
    artefacts = []
    scores: dict[str, list[SlideScore]] = defaultdict(list)
    changes: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for overview in counted(overviews, "Evaluating", progress):
        prediction = predict(model, overview)
        for method, score in score_with_baselines(overview, prediction).items():
            scores[method].append(score)
        if overview.artefacts is not None and FOLD in prediction.artefacts:
            artefacts.append(score_artefacts(overview, prediction))
        for name, change in CHANGES.items():
            changes[name].append(compare_changed(model, overview, prediction, change))
    other_stains = {overview.name for overview in overviews if overview.stain not in ("H&E", "")}
    not_he = {method: [score for score in each if score.name in other_stains] for method, each in scores.items()}
    tables = [_table("Held-out slides", scores), _table("Stains other than H&E", not_he, "Tissue Dice")]
    tables += [_artefacts_table(artefacts), _unusual_table(model, unusual, progress)]
    tables += [*_hard_tables(model, HardSet(overviews), progress), _stability_table(changes, len(overviews))]
    return [table for table in tables if table.columns]


def _hard_tables(model: TissueModel, hard: "HardSet", progress: Progress) -> Iterator[Table]:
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
    if BUBBLE in model.card.classes:
        dices = [
            dice(predict(model, each).artefacts[BUBBLE] & (each.artefacts != UNSURE_LABEL), truth)
            for each in hard.bubbles()
            if (truth := np.asarray(each.artefacts == ARTEFACT_LABELS[BUBBLE])).any()
        ]
        yield Table(f"Generated bubbles ({len(dices)})", {MODEL: {"Bubble Dice": mean(dices)}} if dices else {})


def score_artefacts(overview: Overview, prediction: Prediction) -> tuple[list[bool], float, float]:
    """Whether each real fold was found, and the shares of the tissue that are false folds and false bubbles."""
    folds, bubbles = prediction.artefacts[FOLD], prediction.artefacts[BUBBLE]
    count, real = cv2.connectedComponents(np.asarray(overview.artefacts == ARTEFACT_LABELS[FOLD]).view(np.uint8))
    found = [bool(folds[real == number].mean() >= FOUND_SHARE) for number in range(1, count)]
    clean, area = overview.tissue & (overview.artefacts == 0), max(int(overview.tissue.sum()), 1)
    return found, int((folds & clean).sum()) / area, int((bubbles & clean).sum()) / area


def _artefacts_table(slides: Sequence[tuple[list[bool], float, float]]) -> Table:
    if not slides:
        return Table("", {})
    found, false_folds, false_bubbles = zip(*slides, strict=True)
    figures = {
        "Real folds": sum(map(len, found)),
        "Of those, found": sum(map(sum, found)),
        "Most false fold on a slide, % of its tissue": 100 * max(false_folds),
        "Most false bubble on a slide, % of its tissue": 100 * max(false_bubbles),
    }
    return Table(f"Real folds and their look-alikes ({len(slides)})", {MODEL: figures})


def _unusual_table(model: TissueModel, overviews: Sequence[Overview], progress: Progress) -> Table:
    """`research.arrangement` counts the arrays' cores."""
    scores: dict[str, list[SlideScore]] = defaultdict(list)
    for overview in counted(overviews, "Evaluating unusual slides", progress):
        kind = "Microarrays" if overview.name.startswith("tma") else "Others"
        scores[kind].append(score_slide(overview, predict(model, overview)))
    return Table(f"Unusual slides ({len(overviews)})", {kind: summarize(slides) for kind, slides in scores.items()})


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


class HardSet:
    def __init__(self, overviews: Sequence[Overview], seed: int = 0) -> None:
        self.seed = seed
        self.pen_free = [overview for overview in overviews if not (overview.labels == PEN_LABEL).any()]
        self.cut_outs = [
            cut_out
            for overview in overviews
            if overview.sections_certain and overview.um_per_px <= UM_PER_PX
            for cut_out in Specimen.of(overview, UM_PER_PX).cut_outs()
            if not (cut_out.marks & INKED).any()
        ]

    def touching_and_torn(self) -> Iterator[Overview]:
        for index, rng in enumerate(self._generators(CROWDED_SLIDES)):
            scene = Scene.blank(2400, 2400, UM_PER_PX)
            compose(self.cut_outs, scene, CROWDED, rng)
            yield _overview(f"crowded-{index}", scene.render(), scene)

    def sharp_pen(self) -> Iterator[Overview]:
        for index, rng in enumerate(self._generators()):
            scene = Scene.blank(1280, 1280, UM_PER_PX)
            compose(self.cut_outs, scene, replace(CROWDED, most_sections=2), rng)
            draw_pen(scene, rng, sharp=True)
            yield _overview(f"pen-{index}", scene.render(), scene)

    def bubbles(self) -> Iterator[Overview]:
        for index, rng in enumerate(self._generators()):
            scene = Scene.blank(800, 800, UM_PER_PX)
            compose(self.cut_outs, scene, replace(CROWDED, most_sections=2), rng)
            scene.marks &= TISSUE_UNKNOWN
            trap_air(scene, rng)
            labels = scene.marked(BUBBLED) * ARTEFACT_LABELS[BUBBLE] + scene.marked(BUBBLE_UNKNOWN) * UNSURE_LABEL
            yield replace(_overview(f"bubbles-{index}", scene.render(), scene), artefacts=labels.astype(np.uint8))

    def blurred(self) -> Iterator[Overview]:
        rng = np.random.default_rng(self.seed)
        for overview in self.pen_free:
            yield replace(overview, image=blur(overview.image, rng.uniform(16, 48) / overview.um_per_px))

    def _generators(self, count: int = SLIDES_OF_A_KIND) -> list[np.random.Generator]:
        return np.random.default_rng(self.seed).spawn(count if self.cut_outs else 0)


def _overview(name: str, image: RGB, scene: Scene) -> Overview:
    labels = scene.sections.copy()
    labels[scene.marked(TISSUE_UNKNOWN)] = UNSURE_LABEL
    labels[scene.marked(INKED)] = PEN_LABEL
    return Overview(name, name, image, scene.um_per_px, labels)


def _add_glass(image: Array, margin: int, fill: Array) -> Array:
    larger = np.full((image.shape[0] + 2 * margin, image.shape[1] + 2 * margin, *image.shape[2:]), fill, image.dtype)
    larger[margin:-margin, margin:-margin] = image
    return larger


def _as_jpeg(image: Array, margin: int, fill: Array) -> Array:
    if image.ndim == 2:
        return image
    encoded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


CHANGES: dict[str, Change] = {
    "Shift": lambda image, margin, fill: np.ascontiguousarray(image[SHIFT_PX:, SHIFT_PX:]),
    "JPEG": _as_jpeg,
    "Added glass": _add_glass,
    "Flip": lambda image, margin, fill: np.ascontiguousarray(image[:, ::-1]),
    "Quarter turn": lambda image, margin, fill: np.ascontiguousarray(np.rot90(image)),
}


def compare_changed(model: TissueModel, overview: Overview, original: Prediction, change: Change) -> tuple[float, bool]:
    """The Dice of the tissue before and after the change, and whether the number of sections differs."""
    margin, nothing = round(MARGIN_UM / overview.um_per_px), np.array(0)
    on_glass = overview.image[::4, ::4][overview.labels[::4, ::4] == 0]
    glass = np.median(on_glass, axis=0) if len(on_glass) else np.array(255)
    changed = replace(
        overview, image=change(overview.image, margin, glass), labels=change(overview.labels, margin, nothing)
    )
    before, after = change(original.sections, margin, nothing), predict(model, changed).sections
    counts = [np.count_nonzero(np.bincount(sections.ravel())[1:]) for sections in (before, after)]
    return dice(before > 0, after > 0) if any(counts) else 1.0, counts[0] != counts[1]
