"""Masks as PNG files that stretch over the file's whole level 0, as TIAToolbox and HistoQC expect."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.exports.job import ExportJob
from sectio.exports.shapes import uncropped
from sectio.geometry.frames import Frame, Region
from sectio.geometry.raster import rasterize
from sectio.result import MAX_MASK_PIXELS
from sectio.result.classes import PEN


def write_masks(job: ExportJob) -> None:
    outlines = job.outlines
    _save(job, "tissue", ((outline, 255) for outline in outlines.sections.values()))
    _save(job, "usable", ((outline, 255) for outline in outlines.usable().values()))
    # Most tools read only 8 bits, so 16 are a last resort.
    depth = np.uint8 if max(outlines.sections, default=0) <= 255 else np.uint16
    _save(job, "sections", ((outline, number) for number, outline in outlines.sections.items()), depth)
    by_file_name: dict[str, list[tuple[MultiPolygon, int]]] = defaultdict(list, pen=[])
    for prefix, named in (("mark_", outlines.marks), ("class_", outlines.classes)):
        for name, outline in named.items():
            file_name = "pen" if name == PEN else prefix + re.sub(r"\W+", "_", name.rstrip("*").casefold())[:60]
            by_file_name[file_name].append((outline, 255))
    for name, shapes in by_file_name.items():
        _save(job, name, shapes)


def _save(job: ExportJob, name: str, shapes: Iterable[tuple[MultiPolygon, int]], depth: type = np.uint8) -> None:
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
    image: NDArray[np.integer] = np.zeros((height, width), depth)
    for outline, value in shapes:
        if not outline.is_empty:
            placed = uncropped(outline, frame)
            first, last = (min(max(int(y * height / full_height), 0), height - 1) for y in placed.bounds[1::2])
            image[first : last + 1][rasterize(placed, Region(0, first, width, last + 1 - first, 1), stretched)] = value
    dpi = 25400 * width / width_um, 25400 * height / height_um
    Image.fromarray(image).save(job.new_file(job.name, "masks", f"{name}.png"), dpi=dpi, compress_level=3)
