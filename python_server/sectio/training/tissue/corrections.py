"""Turns a slide that a user has corrected into a labelled overview."""

import numpy as np
from shapely import MultiPolygon

from sectio.geometry.frames import Mask, Region
from sectio.geometry.polygons import unite
from sectio.geometry.raster import rasterize
from sectio.progress import Progress, ignore_progress
from sectio.result.vocabulary import PEN, TISSUE
from sectio.slides.mosaic import read_whole
from sectio.training.class_names import IGNORE, REGION
from sectio.training.examples import Example
from sectio.training.tissue.overviews import LAST_SECTION, PEN_LABEL, UNSURE_LABEL, Overview

UM_PER_PX = 8


def overview_of(example: Example, progress: Progress = ignore_progress) -> Overview:
    """Where sections overlap, the smaller keeps the overlap. What lies under pen stays unknown, cut out or not."""
    frame = example.slide.frame
    region = Region.covering(frame, UM_PER_PX)
    image = read_whole(example.slide, region, progress)

    def outlines(wanted: str) -> list[MultiPolygon]:
        return [outline for name, outline in example.labels if name == wanted]

    def mask(wanted: str) -> Mask:
        return rasterize(unite(outlines(wanted)), region, frame)

    labels = np.zeros(image.shape[:2], np.uint8)
    sections = sorted(outlines(TISSUE), key=lambda outline: -outline.area)
    for index, outline in enumerate(sections):
        labels[rasterize(outline, region, frame)] = index % LAST_SECTION + 1
    labels[mask(PEN)] = PEN_LABEL
    labels[mask(IGNORE)] = UNSURE_LABEL
    if outlines(REGION):
        labels[~mask(REGION)] = UNSURE_LABEL
    certain = len(sections) <= LAST_SECTION and not outlines(REGION)
    return Overview(example.name, example.case, image, UM_PER_PX, labels, certain)
