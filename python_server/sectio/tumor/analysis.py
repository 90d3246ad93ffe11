"""Tissue classes, tumor foci and scores for the sections of one slide. Every area is measured on the polygons."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import shapely
from shapely import MultiPolygon

from sectio.geometry.frames import Frame
from sectio.geometry.polygons import subtract
from sectio.geometry.raster import rasterize
from sectio.models.card import CUT_OFF, ModelCard
from sectio.models.devices import in_parallel
from sectio.progress import Progress, ignore_progress
from sectio.result.classes import ADENOMA, BACKGROUND, EPITHELIUM, MUCOSA, STROMA, TUMOR
from sectio.result.probabilities import Probabilities, probability_grid, to_probability_grid
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.slides.slide import Slide
from sectio.tumor.blur import BANDS, MAX_BLUR_UM, confine, find_blur, measure_bands, outline_blur
from sectio.tumor.class_map import ClassMap, class_regions
from sectio.tumor.classifier import TumorModel, reason_not_to_score
from sectio.tumor.foci import FocusMap
from sectio.tumor.tiling import Tiling, clear_of

MIN_EPITHELIUM_MM2 = 0.01
"""About one crypt. A ratio over less is noise."""
NO_TISSUE = "There is no usable tissue."
BLURRED = "Most of the tissue is out of focus. Scan the slide again."


@dataclass(frozen=True)
class TumorAnalysis:
    slide: TumorScores
    sections: tuple[TumorScores, ...]
    regions: tuple[tuple[ClassRegion, ...], ...]
    """For each section, at most one region for each class."""
    foci: tuple[tuple[Focus, ...], ...]
    """For each section, the most suspicious first."""
    blur: MultiPolygon | None = None
    """The tissue that is out of focus, and so left out. None if the image is too coarse to tell."""
    probabilities: Probabilities = field(default_factory=dict)
    """Of each class in the scored tissue, and 0 elsewhere."""


def analyse(
    slide: Slide,
    sections: Sequence[MultiPolygon],
    excluded: MultiPolygon,
    model: TumorModel,
    tta: bool = False,
    progress: Progress = ignore_progress,
) -> TumorAnalysis:
    """Score each section as it is given, less `excluded` and what is blurred. An overlap counts for the first."""
    frame, card = slide.frame, model.card
    outlines = clear_of(excluded, _apart(sections), frame)
    has_tissue = any(not outline.is_empty for outline in outlines)
    if reason := reason_not_to_score(slide, outlines, card) if has_tissue else NO_TISSUE:
        refusal, nothing = TumorScores(not_scored=reason), ((),) * len(sections)
        return TumorAnalysis(
            refusal, (refusal,) * len(sections), nothing, nothing, find_blur(slide, sections, excluded, progress)
        )

    class_map, probabilities, blur = classify_tissue(slide, outlines, model, tta, progress)
    usable = [subtract(outline, blur) for outline in outlines]
    reasons = [_reason(outline.area, sharp.area) for outline, sharp in zip(outlines, usable, strict=True)]
    scored = [MultiPolygon() if reason else outline for outline, reason in zip(usable, reasons, strict=True)]
    regions, foci = zip(*in_parallel(lambda outline: _draw(class_map, outline, frame, card), scored), strict=True)
    foci = _numbered(foci)

    scores = tuple(
        TumorScores(not_scored=reason) if reason else _score(own_regions, own_foci, frame, card)
        for reason, own_regions, own_foci in zip(reasons, regions, foci, strict=True)
    )
    whole = _score(sum(regions, ()), sum(foci, ()), frame, card)
    reason = _reason(shapely.area(outlines).sum(), shapely.area(scored).sum())
    # A carcinoma in the sharp part stands, but a sharp and benign part does not clear the rest.
    if reason and not whole.suspicious:
        whole = TumorScores(whole.class_areas_mm2 if any(regions) else {}, not_scored=reason)
    inside = rasterize(MultiPolygon(list(shapely.get_parts(scored))), probability_grid(frame), frame)
    probabilities = {name: values * inside for name, values in probabilities.items()} if inside.any() else {}
    progress("Scoring tumor", 1.0)
    return TumorAnalysis(whole, scores, regions, foci, confine(blur, sections), probabilities)


def classify_tissue(
    slide: Slide,
    outlines: Sequence[MultiPolygon],
    model: TumorModel,
    tta: bool = False,
    progress: Progress = ignore_progress,
) -> tuple[ClassMap, Probabilities, MultiPolygon]:
    """The classes in all the outlines, and where they are blurred, from one reading of their pixels."""
    frame, card, context = slide.frame, model.card, model.network.context
    tiling = Tiling.of(outlines, frame, card.um_per_px * model.cell_px, model.cell_px, model.block_px)
    labels, tumor = np.zeros((2, *tiling.cells.shape), np.uint8)
    coarse = np.zeros((*tiling.blocks.shape, len(card.classes)), np.uint8)
    bands = np.zeros((*tiling.blocks.shape, BANDS), np.float32)
    tiling.fill(
        [labels, tumor, coarse, bands],
        lambda rgb: [*model.classify(rgb, tta), measure_bands(rgb, card.um_per_px, model.block_px, context)],
        slide,
        context,
        partial(progress, "Scoring tumor"),
        in_parallel if model.is_light else map,
    )
    labels += 1
    labels *= tiling.cells
    tumor *= tiling.cells
    return (
        ClassMap(labels, tumor, tiling.cell_grid, card.classes),
        {name: to_probability_grid(coarse[..., i], tiling.block_grid, frame) for i, name in enumerate(card.classes)},
        outline_blur(bands, tiling, frame, card.thresholds.get("max_blur_um", MAX_BLUR_UM)),
    )


def _apart(sections: Sequence[MultiPolygon]) -> list[MultiPolygon]:
    outlines = list(sections)
    if len(sections) > 1:
        for later, earlier in shapely.STRtree(sections).query(sections, "intersects").T:
            if earlier < later and not sections[later].touches(sections[earlier]):
                outlines[later] = subtract(outlines[later], sections[earlier])
    return outlines


def _reason(area: float, sharp_area: float) -> str | None:
    return NO_TISSUE if not area else BLURRED if sharp_area < area / 2 else None


def _draw(
    slide_map: ClassMap, outline: MultiPolygon, frame: Frame, card: ModelCard
) -> tuple[tuple[ClassRegion, ...], list[Focus]]:
    class_map = slide_map.within(outline, frame)
    if not class_map.labels.any():
        return (), []
    focus_map = FocusMap(class_map, card)
    regions = class_regions(class_map, focus_map.glands, outline, frame)
    tumor = next((region.geometry for region in regions if region.name == TUMOR), MultiPolygon())
    return regions, focus_map.foci(tumor, frame)


def _numbered(foci: Sequence[Sequence[Focus]]) -> tuple[tuple[Focus, ...], ...]:
    placed = [(focus, section) for section, own in enumerate(foci) for focus in own]
    placed.sort(key=lambda item: (-item[0].tumor_score, -item[0].area_mm2))
    numbered: list[list[Focus]] = [[] for _ in foci]
    for number, (focus, section) in enumerate(placed, 1):
        numbered[section].append(replace(focus, number=number))
    return tuple(map(tuple, numbered))


def _score(regions: Sequence[ClassRegion], foci: Sequence[Focus], frame: Frame, card: ModelCard) -> TumorScores:
    areas = {name: 0.0 for name in card.classes if name != BACKGROUND}
    for region in regions:
        areas[region.name] += frame.area_mm2(region.geometry)
    if TUMOR not in areas:
        return TumorScores(areas, not_scored=f"The model has no class named {TUMOR}.")
    first = min(foci, key=lambda focus: focus.number, default=None)
    tumor, epithelium = areas[TUMOR], sum(areas.get(name, 0.0) for name in EPITHELIUM)
    has_fraction = epithelium >= MIN_EPITHELIUM_MM2 and (MUCOSA in areas or ADENOMA in areas)
    scores = TumorScores(
        areas,
        tumor_score=first.tumor_score if first else 0.0,
        tumor_fraction=tumor / epithelium if has_fraction else None,
        largest_focus_mm2=max((focus.area_mm2 for focus in foci), default=0.0),
        cut_off=card.thresholds.get(CUT_OFF),
    )
    # Without a convincing focus the ratio would be near 0, which reads as a tumor that is all stroma.
    if first and STROMA in areas and first.tumor_score >= card.thresholds.get(CUT_OFF, 0.5):
        return replace(scores, tumor_stroma_ratio=tumor / (tumor + areas[STROMA]))
    return scores
