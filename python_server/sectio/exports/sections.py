"""Each cross-section as a pyramidal OME-TIFF of its own, written tile by tile."""

import math
import uuid
from collections.abc import Iterator

import shapely
import tifffile
from shapely import MultiPolygon

from sectio.exports.job import ExportJob
from sectio.geometry.frames import RGB, Frame, Region
from sectio.geometry.polygons import clean, unite
from sectio.geometry.raster import rasterize
from sectio.result.classes import IGNORE, PEN

_TILE_PX = 512
_LEVEL_FACTOR = 4
_MARGIN_UM = 100.0
# Outlines are drawn on an overview, so a rim of a neighbour or of pen lies outside its outline.
_RIM_UM = 24.0


def write_sections(job: ExportJob) -> None:
    frame = job.slide.frame
    um_per_px = max(job.settings.section_um_per_px or 0, min(frame.um_per_px_x, frame.um_per_px_y))
    for number, outline in job.outlines.sections.items():
        if not outline.is_empty:
            _write_section(job, number, _pyramid(outline, frame, um_per_px))


def _pyramid(outline: MultiPolygon, frame: Frame, um_per_px: float) -> list[Region]:
    """Levels that show exactly the same rectangle around the outline."""
    left, top, right, bottom = Region(0, 0, 1, 1, um_per_px).from_frame(outline, frame).bounds
    factors = [1]
    while max(right - left, bottom - top) / factors[-1] > 2 * _TILE_PX:
        factors.append(factors[-1] * _LEVEL_FACTOR)
    margin, step = _MARGIN_UM / um_per_px, factors[-1]
    x, y = (max(math.floor((edge - margin) / step), 0) * step for edge in (left, top))
    width, height = (math.ceil((edge + margin) / step) * step - start for edge, start in ((right, x), (bottom, y)))
    return [Region(x // by, y // by, width // by, height // by, um_per_px * by) for by in factors]


def _write_section(job: ExportJob, number: int, levels: list[Region]) -> None:
    base, name = levels[0], f"{job.flat_name} section {number}"
    metadata = {
        "axes": "YXS",
        "Name": name,
        "PhysicalSizeX": base.um_per_px,
        "PhysicalSizeY": base.um_per_px,
        "Plane": {
            "PositionX": base.x * base.um_per_px,
            "PositionXUnit": "µm",
            "PositionY": base.y * base.um_per_px,
            "PositionYUnit": "µm",
        },
        # The default is new each time, and holds the computer's network address.
        "UUID": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name} {base}")),
    }
    blanked = _blanked(job, number, base)
    path = job.new_file(job.name, "sections", f"{job.flat_name}_section_{number}.ome.tif")
    # Given a path, tifffile resolves it, which fails on some of Windows's disks and on long paths.
    with path.open("wb") as file, tifffile.TiffWriter(file, bigtiff=True, ome=True) as tiff:
        for level in levels:
            tiff.write(
                _tiles(job, level, blanked, f"Exporting section {number}"),
                shape=(level.height, level.width, 3),
                dtype="uint8",
                photometric="rgb",
                tile=(_TILE_PX, _TILE_PX),
                compression="jpeg",
                compressionargs={"level": 92},
                resolution=(1e4 / level.um_per_px, 1e4 / level.um_per_px),
                resolutionunit="centimeter",
                metadata=metadata if level is base else None,
                subifds=len(levels) - 1 if level is base else None,
                subfiletype=int(level is not base),
                buffersize=1 << 25,
            )


def _blanked(job: ExportJob, number: int, region: Region) -> MultiPolygon:
    """The neighbours and the pen in the region. Glass stays, and with it any tissue that no outline holds."""
    frame, outlines = job.slide.frame, job.outlines
    others = [outline for other, outline in outlines.sections.items() if other != number]
    others += [
        mark for name, mark in outlines.marks.items() if name == IGNORE or (name == PEN and not outlines.keep_pen)
    ]
    rim = _RIM_UM / min(frame.um_per_px_x, frame.um_per_px_y)
    reach = region.to_frame(shapely.box(0, 0, region.width, region.height), frame).buffer(rim)
    unwanted = unite(clean(outline.intersection(reach)) for outline in others)
    return clean(unwanted.buffer(rim, quad_segs=2).difference(outlines.sections[number]))


def _tiles(job: ExportJob, level: Region, blanked: MultiPolygon, stage: str) -> Iterator[RGB]:
    frame, blocks = job.slide.frame, list(level.blocks(_TILE_PX))
    shapely.prepare(blanked)
    for done, (block, pixels) in enumerate(zip(blocks, job.slide.read(blocks), strict=True)):
        job.progress(stage, done / len(blocks))
        if blanked.intersects(block.to_frame(shapely.box(0, 0, block.width, block.height), frame)):
            pixels[rasterize(blanked, block, frame)] = 255
        yield pixels
