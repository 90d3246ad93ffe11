"""The job: from a slide's pixels to sections, marks, tumor scores, and which section is which."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from shapely import MultiPolygon, Point

from sectio.arrangement import arrange, choose_best_cuts
from sectio.errors import ResourceError
from sectio.geometry.frames import RGB, Frame, Region
from sectio.geometry.polygons import clean, unite
from sectio.models.devices import choose_device, device_notices, device_turn, is_out_of_memory
from sectio.options import WHOLE_SLIDE, Options, Scope
from sectio.progress import Progress, ignore_progress
from sectio.result import Result
from sectio.result.classes import BLUR
from sectio.result.probabilities import to_probability_grid
from sectio.slides.brightfield import check_brightfield
from sectio.slides.slide import Slide, check_frame, read_whole
from sectio.tissue.glass import BrightenedSlide, brightening, glass_is_covered
from sectio.tissue.model import PROBABILITY_STRIDE, load_tissue_model
from sectio.tissue.sections import find_sections
from sectio.tumor.analysis import analyse
from sectio.tumor.blur import TOO_COARSE, find_blur
from sectio.tumor.classifier import TumorModel, load_tumor_model

THUMBNAIL_PX = 2000


def segment_slide(
    slide: Slide, options: Options, scope: Scope = WHOLE_SLIDE, progress: Progress = ignore_progress
) -> Result:
    """Safe to call from several threads. If the GPU runs out of memory, the CPU takes over and the result says so."""
    check_frame(slide.frame)
    device = choose_device(options.device)
    for attempt in dict.fromkeys([device, torch.device("cpu")]):
        try:
            with device_turn(attempt, progress):
                result = _segment(slide, options, scope, attempt, progress)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        else:
            fallback = [] if attempt == device else ["The GPU ran out of memory, so the CPU was used."]
            return replace(result, notices=(*result.notices, *device_notices(options.device), *fallback))
    raise ResourceError("There is not enough memory for this slide. Close other programs and try again.")


def _segment(slide: Slide, options: Options, scope: Scope, device: torch.device, progress: Progress) -> Result:
    tissue_model = load_tissue_model(options.model, device)
    tumor_model = load_tumor_model(options.tumor_model, device) if options.tumor_model else None

    region = Region.covering(slide.frame, tissue_model.um_per_px)
    overview = read_whole(slide, region, progress)
    thumbnail = _thumbnail(overview)
    check_brightfield(thumbnail[::4, ::4])
    if (table := brightening(overview)) is not None:
        slide, overview = BrightenedSlide(slide, table), np.asarray(cv2.LUT(overview, table))
        thumbnail = _thumbnail(overview)
    maps = tissue_model.predict(overview, progress)
    flags = {
        "dim": table is not None,
        "no_glass": glass_is_covered(overview, region.um_per_px, [maps.tissue, maps.pen]),
    }
    del overview

    progress("Outlining sections", 0)
    found = find_sections(maps, region, slide.frame, options, scope)
    flags["doubtful_sections"] = found.doubtful
    result = Result(
        frame=slide.frame,
        options=options,
        models=(tissue_model.identity,),
        sections=found.sections,
        marks={name: _confined(mark, scope) for name, mark in found.marks.items()},
        dropped_sections=found.dropped,
        uncertain_fraction=maps.uncertain_fraction,
        uncertain_spot=maps.uncertain_spot and region.to_frame(Point(maps.uncertain_spot), slide.frame).coords[0],
        thumbnail=thumbnail,
        flags=tuple(name for name, raised in flags.items() if raised),
        probabilities={name: _on_grid(each, region, slide.frame) for name, each in maps.probabilities.items()},
    )
    del maps
    progress("Outlining sections", 1)

    if tumor_model:
        result = _with_tumor(result, slide, tumor_model, progress)
    elif options.blur:
        result = _with_blur(result, find_blur(slide, *_outlines_and_marks(result), progress))
    # Last, since the best cut is the one that has the most tissue left.
    return arrange(result, scope, found.outside)


def add_blur(result: Result, slide: Slide, progress: Progress = ignore_progress) -> Result:
    """The result as if `blur` had been chosen, with the same sections. Blur is not looked for twice."""
    if result.options.blur or BLUR in result.marks:
        return result
    result = _with_blur(result, find_blur(slide, *_outlines_and_marks(result), progress))
    return replace(choose_best_cuts(result), options=replace(result.options, blur=True))


def _outlines_and_marks(result: Result) -> tuple[list[MultiPolygon], MultiPolygon]:
    return [section.geometry for section in result.sections], unite(result.marks.values())


def _with_tumor(result: Result, slide: Slide, model: TumorModel, progress: Progress) -> Result:
    analysis = analyse(slide, *_outlines_and_marks(result), model, result.options.tta, progress)
    parts = zip(result.sections, analysis.sections, analysis.regions, analysis.foci, strict=True)
    return replace(
        _with_blur(result, analysis.blur),
        models=(*result.models, model.identity),
        sections=tuple(
            replace(each, tumor=scores, regions=regions, foci=foci) for each, scores, regions, foci in parts
        ),
        tumor=analysis.slide,
        probabilities={**result.probabilities, **analysis.probabilities},
    )


def _with_blur(result: Result, blur: MultiPolygon | None) -> Result:
    """An image too coarse to judge gets no mark at all, as an empty one would say that it is sharp."""
    if blur is None:
        return replace(result, notices=(*result.notices, TOO_COARSE))
    return replace(result, marks={**result.marks, BLUR: unite([result.marks.get(BLUR, MultiPolygon()), blur])})


def _confined(mark: MultiPolygon, scope: Scope) -> MultiPolygon:
    """Fixed sections are measured wherever they lie, so they keep their marks."""
    if scope.within is None:
        return mark
    return clean(mark & unite([scope.within, *(fixed.geometry for fixed in scope.fixed)]))


def _on_grid(values: NDArray[np.uint8], overview: Region, frame: Frame) -> NDArray[np.uint8]:
    rows, columns = values.shape
    return to_probability_grid(values, Region(0, 0, columns, rows, overview.um_per_px * PROBABILITY_STRIDE), frame)


def _thumbnail(overview: RGB) -> RGB:
    height, width = overview.shape[:2]
    if max(height, width) <= THUMBNAIL_PX:
        return overview
    # Halving is many times faster than area averaging at an odd ratio, and the rest is too little to alias.
    zoom = THUMBNAIL_PX / max(height, width)
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    while max(overview.shape) >= 2 * THUMBNAIL_PX and min(overview.shape[:2]) > 1:
        overview = cv2.resize(overview, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # type: ignore[assignment]
    return cv2.resize(overview, size)  # type: ignore[return-value]
