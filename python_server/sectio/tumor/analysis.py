"""Tissue classes and tumor scores for the sections of one slide."""

from collections.abc import Sequence
from dataclasses import dataclass

from shapely import MultiPolygon

from sectio.geometry.polygons import clean
from sectio.models.workers import in_parallel
from sectio.progress import Progress, ignore_progress
from sectio.result.scores import ClassRegion, TumorScores
from sectio.slides.slide import Slide
from sectio.tumor.measuring import Focus, class_areas, largest_focus, score
from sectio.tumor.model import TumorModel
from sectio.tumor.regions import class_regions
from sectio.tumor.suitability import reason_not_to_score
from sectio.tumor.tiling import classify_tissue

PEN_MARGIN_UM = 24.0
"""A stroke fades out past its outline, and its dark rim can pass for tumor."""


@dataclass(frozen=True)
class TumorAnalysis:
    slide: TumorScores
    sections: tuple[TumorScores, ...]
    regions: tuple[tuple[ClassRegion, ...], ...]
    """For each section, at most one region for each class."""


def analyse(
    slide: Slide,
    sections: Sequence[MultiPolygon],
    pen: MultiPolygon,
    model: TumorModel,
    tta: bool = False,
    progress: Progress = ignore_progress,
) -> TumorAnalysis:
    """Score each section as it is given, less pen. Where sections overlap, the slide counts the tissue once."""
    frame = slide.frame
    near_pen = pen.buffer(PEN_MARGIN_UM / min(frame.um_per_px_x, frame.um_per_px_y), quad_segs=2)
    outlines = [clean(section - near_pen) if section.intersects(near_pen) else section for section in sections]
    if reason := reason_not_to_score(slide, outlines, model.card):
        refusal = TumorScores(not_scored=reason)
        return TumorAnalysis(refusal, (refusal,) * len(sections), ((),) * len(sections))

    class_map = classify_tissue(slide, outlines, model, tta, progress)

    def describe(outline: MultiPolygon) -> tuple[TumorScores, Focus, tuple[ClassRegion, ...]]:
        section = class_map.within(outline, frame)
        focus = largest_focus(section, frame)
        return score(class_areas(section), [focus]), focus, class_regions(section, outline, frame)

    scores, foci, regions = zip(*in_parallel(describe, outlines), strict=True)
    progress("Scoring tumor", 1.0)
    return TumorAnalysis(score(class_areas(class_map), foci), scores, regions)
