"""A job folder in which TRIDENT finds its segmentation and patching already done."""

import json

import cv2
import shapely
from PIL import Image
from shapely import MultiPolygon

from sectio.exports.job import ExportJob
from sectio.exports.outlines import uncropped
from sectio.exports.patches import find_patches
from sectio.geometry.frames import Region
from sectio.result.vocabulary import CLASS_COLORS, TISSUE
from sectio.slides.mosaic import read_whole

_PICTURE_PX = 1000


def write_trident(job: ExportJob) -> None:
    patches = find_patches(job)
    width, height = job.slide.uncropped_size
    folder = f"{patches.patch_magnification:g}x_{job.settings.patch_px}px_0px_overlap"
    patches.save(
        job.new_file("trident", folder, "patches", f"{job.flat_name}_patches.h5"),
        {
            "patch_size": job.settings.patch_px,
            "patch_size_level0": patches.side_px,
            "level0_magnification": _plain(patches.slide_magnification),
            "target_magnification": _plain(patches.patch_magnification),
            "overlap": 0,
            "name": job.flat_name,
            "level0_width": width,
            "level0_height": height,
        },
    )
    # TRIDENT takes every feature for tissue.
    sections = job.outlines.sections_without_pen()
    _write_contours(job, sections)
    _write_picture(job, sections)


def _plain(magnification: float) -> float:
    return int(magnification) if magnification % 1 == 0 else magnification


def _write_contours(job: ExportJob, sections: dict[int, MultiPolygon]) -> None:
    parts = [
        (number, part) for number, outline in sections.items() for part in uncropped(outline, job.slide.frame).geoms
    ]
    features = [
        {"type": "Feature", "properties": {"tissue_id": index, "section": number}, "geometry": part.__geo_interface__}
        for index, (number, part) in enumerate(parts)
    ]
    path = job.new_file("trident", "contours_geojson", f"{job.flat_name}.geojson")
    path.write_bytes(json.dumps({"type": "FeatureCollection", "features": features}).encode())


def _write_picture(job: ExportJob, sections: dict[int, MultiPolygon]) -> None:
    """Without it, TRIDENT segments the slide again and replaces the contours."""
    frame = job.slide.frame
    long_side_um = max(frame.width * frame.um_per_px_x, frame.height * frame.um_per_px_y)
    region = Region.covering(frame, long_side_um / _PICTURE_PX)
    pixels = read_whole(job.slide, region, job.progress, "Exporting trident")
    for outline in sections.values():
        rings = shapely.get_rings(shapely.get_parts(region.from_frame(outline, frame)))
        lines = [shapely.get_coordinates(ring).astype("int32") for ring in rings]
        cv2.polylines(pixels, lines, True, CLASS_COLORS[TISSUE], 2, cv2.LINE_AA)
    Image.fromarray(pixels).save(job.new_file("trident", "contours", f"{job.flat_name}.jpg"), quality=85)
