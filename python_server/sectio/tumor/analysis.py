"""Tissue classes and tumor scores for the sections of one slide."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import shapely
from shapely import MultiPolygon

from sectio.geometry.polygons import clean
from sectio.geometry.raster import rasterize
from sectio.progress import Progress, ignore_progress
from sectio.slides.slide import Frame, Slide
from sectio.tumor.measuring import class_areas, largest_focus, score
from sectio.tumor.model import TumorModel
from sectio.tumor.regions import class_regions
from sectio.tumor.scores import ClassRegion, TumorScores
from sectio.tumor.suitability import reason_not_to_score
from sectio.tumor.tiling import ClassMap, classify_tissue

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

    neighbours = shapely.STRtree(outlines)
    slide_areas: dict[str, float] = defaultdict(float)
    scores, foci, regions = [], [], []
    for index, class_map in enumerate(classify_tissue(slide, outlines, model, tta, progress)):
        foci.append(largest_focus(class_map, frame))
        scores.append(score(class_areas(class_map), foci[-1:]))
        regions.append(class_regions(class_map, outlines[index], frame))
        earlier = [outlines[other] for other in neighbours.query(outlines[index], "intersects") if other < index]
        for name, area in class_areas(_without(class_map, earlier, frame)).items():
            slide_areas[name] += area
    progress("Scoring tumor", 1.0)
    return TumorAnalysis(score(dict(slide_areas), foci), tuple(scores), tuple(regions))


def _without(class_map: ClassMap, outlines: Sequence[MultiPolygon], frame: Frame) -> ClassMap:
    for outline in outlines:
        class_map = replace(class_map, labels=class_map.labels * ~rasterize(outline, class_map.region, frame))
    return class_map
