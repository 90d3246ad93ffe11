"""Pyramidal OME-TIFFs, written tile by tile: one for each section, or one stack of aligned cuts for each piece."""

import math
import uuid
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import shapely
import tifffile
from shapely import MultiPolygon
from shapely.affinity import affine_transform

from sectio.exports.job import ExportJob
from sectio.geometry.frames import RGB, Frame, Region
from sectio.geometry.polygons import clean, unite
from sectio.geometry.raster import rasterize
from sectio.result import Affine, Section
from sectio.result.classes import IGNORE

_TILE_PX = 512
_LEVEL_FACTOR = 4
_MARGIN_UM = 100.0
# Outlines are drawn on an overview, so a rim of a neighbour or of pen lies outside its outline.
_RIM_UM = 24.0
_IN_PLACE: Affine = (1, 0, 0, 1, 0, 0)


def write_sections(job: ExportJob) -> None:
    for section in job.result.sections:
        if not section.geometry.is_empty:
            _write_image(job, "sections", f"section {section.number}", [(section, _IN_PLACE)])


def write_stacks(job: ExportJob) -> None:
    for piece, members in job.result.pieces.items():
        if not (cuts := [cut for cut in members if not cut.geometry.is_empty]):
            continue
        anchor, planes = max(cuts, key=lambda cut: (cut.best, bool(cut.to_best))), []
        target = affine_transform(anchor.geometry, anchor.to_best or _IN_PLACE).centroid
        for cut in cuts:
            move, centre = cut.to_best or _IN_PLACE, cut.geometry.centroid
            if not (cut.to_best or cut.best or cut is anchor):
                job.say(f"Section {cut.number} could not be aligned, so it is only centred in the stack of its piece.")
                move = 1, 0, 0, 1, target.x - centre.x, target.y - centre.y
            planes.append((cut, move))
        _write_image(job, "stacks", f"piece {piece}", planes)


def _write_image(job: ExportJob, folder: str, title: str, planes: Sequence[tuple[Section, Affine]]) -> None:
    """One plane for each section, which its move puts in place."""
    frame, name = job.slide.frame, f"{job.flat_name} {title}"
    um_per_px = max(job.settings.section_um_per_px or 0, min(frame.um_per_px_x, frame.um_per_px_y))
    moved = [affine_transform(cut.geometry, move) for cut, move in planes]
    base, *coarser = _pyramid(shapely.GeometryCollection(moved), frame, um_per_px)
    corner = {"PositionX": base.x * um_per_px, "PositionY": base.y * um_per_px}
    corner_with_units = corner | {f"{key}Unit": "µm" for key in corner}
    metadata = {
        "axes": "ZYXS",
        "Name": name,
        "Description": ", ".join(f"Section {cut.number}" + f" (core {cut.core})" * bool(cut.core) for cut, _ in planes),
        "PhysicalSizeX": um_per_px,
        "PhysicalSizeY": um_per_px,
        "Plane": [corner_with_units] * len(planes),
        # The default is new each time, and holds the computer's network address.
        "UUID": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name} {base}")),
    }
    blanked = [(cut.number, move, _blanked(job, cut, _source(base, move, frame)[0])) for cut, move in planes]
    path = job.new_file(job.name, folder, f"{job.flat_name}_{title.replace(' ', '_')}.ome.tif")
    # Given a path, tifffile resolves it, which fails on some of Windows's disks and on long paths.
    with path.open("wb") as file, tifffile.TiffWriter(file, bigtiff=True, ome=True) as tiff:
        for level in (base, *coarser):
            tiff.write(
                (tile for plane in blanked for tile in _tiles(job, level, *plane)),
                shape=(len(planes), level.height, level.width, 3),
                dtype="uint8",
                photometric="rgb",
                tile=(_TILE_PX, _TILE_PX),
                compression="jpeg",
                compressionargs={"level": 92},
                resolution=(1e4 / level.um_per_px, 1e4 / level.um_per_px),
                resolutionunit="centimeter",
                metadata=metadata if level is base else None,
                subifds=len(coarser) if level is base else None,
                subfiletype=int(level is not base),
                buffersize=1 << 25,
            )


def _pyramid(outline: shapely.Geometry, frame: Frame, um_per_px: float) -> list[Region]:
    """Levels that show exactly the same rectangle around the outline."""
    left, top, right, bottom = Region(0, 0, 1, 1, um_per_px).from_frame(outline, frame).bounds
    factors = [1]
    while max(right - left, bottom - top) / factors[-1] > 2 * _TILE_PX:
        factors.append(factors[-1] * _LEVEL_FACTOR)
    margin, step = _MARGIN_UM / um_per_px, factors[-1]
    x, y = (math.floor((edge - margin) / step) * step for edge in (left, top))
    width, height = (math.ceil((edge + margin) / step) * step - start for edge, start in ((right, x), (bottom, y)))
    return [Region(x // by, y // by, width // by, height // by, um_per_px * by) for by in factors]


def _source(block: Region, move: Affine, frame: Frame) -> tuple[Region, np.ndarray | None]:
    """The region of the slide that a move puts on the block, and OpenCV's matrix from its pixels to the block's."""
    if move == _IN_PLACE:
        return block, None
    step = np.array(block.downsample(frame))
    linear, shift = np.reshape(move[:4], (2, 2)) * step / step[:, None], move[4:] / step - (block.x, block.y)
    corners = np.array([(0, 0), (block.width, 0), (0, block.height), (block.width, block.height)])
    corners = np.linalg.solve(linear, (corners - shift).T).T
    first, last = np.floor(corners.min(axis=0) - 2).astype(int), np.ceil(corners.max(axis=0) + 2).astype(int)
    # OpenCV counts from a pixel's centre, and geometry from its corner.
    matrix = np.column_stack([linear, linear @ (first + 0.5) + shift - 0.5])
    (x, y), (width, height) = first.tolist(), (last - first).tolist()
    return Region(x, y, width, height, block.um_per_px), matrix


def _blanked(job: ExportJob, section: Section, region: Region) -> MultiPolygon:
    """The neighbours and the pen in the region. Glass stays, and with it any tissue that no outline holds."""
    frame, result = job.slide.frame, job.result
    others = [each.geometry for each in result.sections if each.number != section.number]
    others += [result.marks.get(IGNORE, MultiPolygon()), *[result.pen] * (not result.options.keep_pen)]
    rim = _RIM_UM / min(frame.um_per_px_x, frame.um_per_px_y)
    reach = region.to_frame(shapely.box(0, 0, region.width, region.height), frame).buffer(rim)
    unwanted = unite(clean(outline & reach) for outline in others if outline.intersects(reach))
    return clean(unwanted.buffer(rim, quad_segs=2).difference(section.geometry))


def _tiles(job: ExportJob, level: Region, number: int, move: Affine, blanked: MultiPolygon) -> Iterator[RGB]:
    frame, blocks = job.slide.frame, list(level.blocks(_TILE_PX))
    sources = [_source(block, move, frame) for block in blocks]
    shapely.prepare(blanked)
    for done, pixels in enumerate(job.slide.read(region for region, _ in sources)):
        job.progress(f"Exporting section {number}", done / len(blocks))
        region, matrix = sources[done]
        if blanked.intersects(region.to_frame(shapely.box(0, 0, region.width, region.height), frame)):
            pixels[rasterize(blanked, region, frame)] = 255
        size = blocks[done].width, blocks[done].height
        yield pixels if matrix is None else np.asarray(cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_CUBIC))
