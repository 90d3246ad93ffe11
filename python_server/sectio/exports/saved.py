"""A slide's result as a folder of files, and loading it back."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.exports.geojson import ANNOTATIONS, KIND_KEY, read_objects, write_geojson
from sectio.exports.ledger import sha256_of
from sectio.exports.record import Record, SectionRecord, Source, read_record
from sectio.result import Result, Section, vocabulary
from sectio.result.scores import ClassRegion
from sectio.version import __version__

OVERVIEW = "overview.png"
THUMBNAIL = "thumbnail.jpg"
OUTLINE_FILES = (ANNOTATIONS, OVERVIEW, THUMBNAIL)


def write_outlines(result: Result, folder: Path) -> None:
    """The annotations, and the two pictures of them."""
    from sectio.exports.overview import draw_overview, draw_thumbnail

    folder.mkdir(parents=True, exist_ok=True)
    write_geojson(result, folder / ANNOTATIONS)
    # Stronger compression takes three times as long, and gains a tenth on stained tissue.
    draw_overview(result).save(folder / OVERVIEW, compress_level=2)
    draw_thumbnail(result).save(folder / THUMBNAIL, quality=85, subsampling=0)


def describe(result: Result, source: Source, folder: Path) -> Record:
    """The record of a result whose outlines are in `folder`."""
    return Record(
        sectio_version=__version__,
        slide=source,
        frame=result.frame,
        models=result.models,
        options=result.options,
        status="ok" if result.sections else "no tissue",
        tissue_area_mm2=result.tissue_area_mm2,
        pen_area_mm2=result.pen_area_mm2,
        dropped_sections=result.dropped_sections,
        uncertain_fraction=result.uncertain_fraction,
        tumor=result.tumor,
        sections=tuple(SectionRecord.model_validate(section, from_attributes=True) for section in result.sections),
        notices=result.notices,
        annotations_sha256=sha256_of(folder / ANNOTATIONS),
    )


def annotations_edited(folder: Path, record: Record) -> bool:
    return sha256_of(folder / ANNOTATIONS) != record.annotations_sha256


def load_result(folder: str | PathLike[str]) -> Result:
    """The result as it was saved, without its thumbnail. Refuses edited annotations: the measurements would lie."""
    folder = Path(folder)
    record = read_record(folder)
    objects = read_objects(folder / ANNOTATIONS)
    if annotations_edited(folder, record):
        raise SectioError(f"{folder / ANNOTATIONS} has been edited. Export from it with `sectio export`.")
    sections = {entry.number: Section(geometry=MultiPolygon(), **dict(entry)) for entry in record.sections}
    pen = MultiPolygon()
    for found in objects:
        if found.metadata[KIND_KEY] == "pen":
            pen = found.geometry
            continue
        section = sections[int(found.metadata[vocabulary.SECTION_KEY])]
        if found.metadata[KIND_KEY] == "section":
            sections[section.number] = replace(section, geometry=found.geometry)
        else:
            region = ClassRegion(str(found.class_name), found.geometry)
            sections[section.number] = replace(section, regions=(*section.regions, region))
    return Result(
        frame=record.frame,
        options=record.options,
        models=record.models,
        sections=tuple(sections.values()),
        pen=pen,
        dropped_sections=record.dropped_sections,
        uncertain_fraction=record.uncertain_fraction,
        tumor=record.tumor,
        notices=record.notices,
    )
