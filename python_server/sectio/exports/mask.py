"""Masks as PNG files that stretch over the file's whole level 0, as TIAToolbox and HistoQC expect."""

import re
from collections import defaultdict

import numpy as np
from PIL import Image
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.exports.job import ExportJob
from sectio.geometry.frames import Frame, Region
from sectio.geometry.raster import rasterize
from sectio.result import MAX_MASK_PIXELS
from sectio.result.classes import PEN


def write_masks(job: ExportJob) -> None:
    result, masks = job.result, defaultdict(list)
    masks["tissue"] = [(section.geometry, 255) for section in result.sections]
    masks["usable"] = [(result.usable(section), 255) for section in result.sections]
    masks["sections"] = [(section.geometry, section.number) for section in result.sections]
    for name in (*result.marks, *result.tissue_classes):
        prefix = "" if name == PEN else "mark_" if name in result.marks else "class_"
        masks[prefix + re.sub(r"\W+", "_", name.rstrip("*").casefold())[:60]].append((result.geometry(name), 255))
    for name, shapes in masks.items():
        _save(job, name, shapes)


def _save(job: ExportJob, name: str, shapes: list[tuple[MultiPolygon, int]]) -> None:
    frame, (full_width, full_height) = job.slide.frame, job.slide.uncropped_size
    um_per_px = max(job.settings.mask_um_per_px, min(frame.um_per_px_x, frame.um_per_px_y))
    width_um, height_um = full_width * frame.um_per_px_x, full_height * frame.um_per_px_y
    width, height = max(round(width_um / um_per_px), 1), max(round(height_um / um_per_px), 1)
    if width * height > MAX_MASK_PIXELS:
        raise SectioError(
            f"A mask would have {width} x {height} pixels, and the limit is {MAX_MASK_PIXELS // 10**6} megapixels. "
            "Choose a greater --mask-um-per-px."
        )

    # In this frame, a unit is one of the mask's pixels, so that the mask ends exactly where the slide does.
    stretched = Frame(full_width, full_height, width / full_width, height / full_height)
    # Most tools read only 8 bits, so 16 are a last resort.
    image = np.zeros((height, width), np.uint16 if any(value > 255 for _, value in shapes) else np.uint8)
    for outline, value in shapes:
        if not outline.is_empty:
            placed = job.uncropped(outline)
            first, last = (min(max(int(y * height / full_height), 0), height - 1) for y in placed.bounds[1::2])
            image[first : last + 1][rasterize(placed, Region(0, first, width, last + 1 - first, 1), stretched)] = value
    dpi = 25400 * width / width_um, 25400 * height / height_um
    Image.fromarray(image).save(job.new_file(job.name, "masks", f"{name}.png"), dpi=dpi, compress_level=3)
