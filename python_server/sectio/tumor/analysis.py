"""Tissue classes, tumor foci and scores for the sections of one slide. Every area is measured on the polygons."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import shapely
from shapely import MultiPolygon, Point

from sectio.geometry.frames import Frame
from sectio.geometry.polygons import clean, unite
from sectio.models.card import ModelCard
from sectio.models.devices import in_parallel
from sectio.progress import Progress, ignore_progress
from sectio.result.classes import ADENOMA, BACKGROUND, EPITHELIUM, MUCOSA, STROMA, TUMOR
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.slides.slide import Slide
from sectio.tumor.class_map import ClassMap, class_regions
from sectio.tumor.foci import FocusMap, find_foci
from sectio.tumor.model import TumorModel
from sectio.tumor.suitability import reason_not_to_score
from sectio.tumor.tiling import classify_tissue

CUT_OFF = "tumor_cut_off"
"""The card's threshold: the score from which a slide is suspicious."""
MARK_MARGIN_UM = 24.0
"""A pen's stroke fades out past its outline, and its dark rim can pass for tumor."""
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
    blur: MultiPolygon = field(default_factory=MultiPolygon)
    """The tissue that was left out for being out of focus."""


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
    near_marks = excluded.buffer(MARK_MARGIN_UM / min(frame.um_per_px_x, frame.um_per_px_y), quad_segs=2)
    outlines = [_less(outline, near_marks) for outline in _apart(sections)]
    has_tissue = any(not outline.is_empty for outline in outlines)
    if reason := reason_not_to_score(slide, outlines, card) if has_tissue else NO_TISSUE:
        refusal, nothing = TumorScores(not_scored=reason), ((),) * len(sections)
        return TumorAnalysis(refusal, (refusal,) * len(sections), nothing, nothing)

    class_map, blur = classify_tissue(slide, outlines, model, tta, progress)
    usable = [_less(outline, blur) for outline in outlines]
    reasons = [_reason(outline.area, sharp.area) for outline, sharp in zip(outlines, usable, strict=True)]
    scored = [MultiPolygon() if reason else outline for outline, reason in zip(usable, reasons, strict=True)]
    regions, foci = zip(*in_parallel(lambda outline: _draw(class_map, outline, frame), scored), strict=True)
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
    progress("Scoring tumor", 1.0)
    return TumorAnalysis(whole, scores, regions, foci, blur if blur.is_empty else clean(blur & unite(sections)))


def _less(outline: MultiPolygon, other: shapely.Geometry) -> MultiPolygon:
    return clean(outline - other) if outline.intersects(other) else outline


def _apart(sections: Sequence[MultiPolygon]) -> list[MultiPolygon]:
    outlines = list(sections)
    if len(sections) > 1:
        for later, earlier in shapely.STRtree(sections).query(sections, "intersects").T:
            if earlier < later and not sections[later].touches(sections[earlier]):
                outlines[later] = _less(outlines[later], sections[earlier])
    return outlines


def _reason(area: float, sharp_area: float) -> str | None:
    return NO_TISSUE if not area else BLURRED if sharp_area < area / 2 else None


def _draw(slide_map: ClassMap, outline: MultiPolygon, frame: Frame) -> tuple[tuple[ClassRegion, ...], list[Focus]]:
    class_map = slide_map.within(outline, frame)
    if not class_map.labels.any():
        return (), []
    focus_map = find_foci(class_map)
    regions = class_regions(class_map, focus_map.glands, outline, frame)
    tumor = next((region.geometry for region in regions if region.name == TUMOR), MultiPolygon())
    return regions, _foci(tumor, focus_map, class_map, frame)


def _foci(tumor: MultiPolygon, focus_map: FocusMap, class_map: ClassMap, frame: Frame) -> list[Focus]:
    """Shares the drawn glands out among the foci, which are not yet numbered."""
    glands = defaultdict(list)
    for gland in tumor.geoms:
        inside = class_map.region.from_frame(gland.point_on_surface(), frame)
        glands[focus_map.group_at(inside.y, inside.x)].append(gland)
    foci = []
    for key, parts in glands.items():
        peak, geometry = focus_map.peaks[key], MultiPolygon(parts)
        middle = class_map.region.to_frame(Point(peak.column, peak.row), frame)
        x, y = shapely.shortest_line(geometry, middle).coords[0]
        foci.append(Focus(0, geometry, frame.area_mm2(geometry), peak.score, round(x, 2), round(y, 2)))
    return foci


def _numbered(foci: Sequence[Sequence[Focus]]) -> tuple[tuple[Focus, ...], ...]:
    ranked = sorted(
        ((focus, section) for section, own in enumerate(foci) for focus in own),
        key=lambda item: (-item[0].tumor_score, -item[0].area_mm2),
    )
    numbered: list[list[Focus]] = [[] for _ in foci]
    for number, (focus, section) in enumerate(ranked, 1):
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
