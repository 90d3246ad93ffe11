"""A result as a folder of files. result.json has the numbers, and annotations.geojson the geometry."""

import hashlib
import json
import tempfile
import zipfile
import zlib
from collections import defaultdict
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import ConfigDict, TypeAdapter, ValidationError
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.polygons import unite
from sectio.result import Record, Result, Section
from sectio.result.classes import TUMOR
from sectio.result.geojson import ANNOTATIONS, FOCUS_KEY, KIND_KEY, GeoObject, read_objects, write_geojson
from sectio.result.pictures import draw_overview, draw_thumbnail
from sectio.result.probabilities import Probabilities
from sectio.result.scores import ClassRegion
from sectio.result.table import MEASUREMENTS, SECTION_KEY, build, values

RECORD = "result.json"
LEDGER = ".sectio.json"
"""Lists the files that the command line wrote in a folder."""
OVERVIEW = "overview.png"
THUMBNAIL = "thumbnail.jpg"
BARE_SLIDE = "slide.jpg"
PROBABILITIES = "probabilities.npz"
OUTLINE_FILES = (ANNOTATIONS, OVERVIEW, THUMBNAIL)
"""What every result has beside its record."""
FORMAT_VERSION = 3
_NOTHING = MultiPolygon()
_RECORDS = TypeAdapter(list[Record], config=ConfigDict(arbitrary_types_allowed=True))


def write_outlines(result: Result, folder: Path) -> Result:
    """The annotations, the pictures and the probabilities. Returns the result as `write_record` needs it."""
    folder.mkdir(parents=True, exist_ok=True)
    write_geojson(result, folder / ANNOTATIONS)
    # Stronger compression takes three times as long, and gains a tenth on stained tissue.
    draw_overview(result).save(folder / OVERVIEW, compress_level=2)
    draw_thumbnail(result).save(folder / THUMBNAIL, quality=85, subsampling=0)
    if result.thumbnail is not None:
        Image.fromarray(result.thumbnail).save(folder / BARE_SLIDE, quality=85)
    if result.probabilities:
        classes, maps = zip(*result.probabilities.items(), strict=True)
        np.savez_compressed(folder / PROBABILITIES, classes=classes, maps=maps)
    return replace(result, annotations_sha256=sha256_of(folder / ANNOTATIONS))


def write_record(record: Record, folder: Path) -> None:
    def without_geometry(part: Any) -> Any:
        if isinstance(part, np.generic):
            return part.item()
        return {name: value for name, value in vars(part).items() if name not in ("geometry", "regions", "fixed_id")}

    content = {"format_version": FORMAT_VERSION, "slide": record.source, "status": record.status}
    content |= {key: value for key, value in values(record, "slide").items() if not MEASUREMENTS[key].tumor}
    content |= {each.name: getattr(record, each.name) for each in fields(Record) if each.name != "source"}
    text = json.dumps(content, default=without_geometry, indent=2, allow_nan=False)
    (folder / RECORD).write_bytes(text.encode() + b"\n")


def read_record(folder: Path) -> Record:
    """In today's format, whichever release wrote it. Its sections and foci have empty geometries."""
    path = folder / RECORD
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise SectioError(f"{path} was written by a newer Sectio. Update Sectio to read it.")
        if content["format_version"] == 1:
            _migrate_format_1(content)
        for section in content["sections"]:
            for drawn in (section, *section.get("foci", ())):
                drawn["geometry"] = _NOTHING
        return _RECORDS.validate_python([content | {"source": content["slide"]}])[0]
    except OSError as error:
        raise SectioError(f"{path} cannot be read: {error.strerror}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise SectioError(f"{path} is damaged ({'.'.join(map(str, first['loc'][1:]))}: {first['msg']}).") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SectioError(f"{path} is damaged, or is not a result of Sectio's.") from error


def _migrate_format_1(content: dict[str, Any]) -> None:
    """Pen was the only mark, and the score was the tumor fraction. All that format 2 lacks has a default."""
    for scores in filter(None, (each["tumor"] for each in (content, *content["sections"]))):
        scores["tumor_fraction"] = scores.pop("tumor_score")
    for section in content["sections"]:
        under_pen = section["pen_area_mm2"] * content["options"]["keep_pen"]
        section["usable_area_mm2"] = max(section["area_mm2"] - under_pen, 0)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def annotations_edited(folder: Path, record: Record) -> bool:
    return sha256_of(folder / ANNOTATIONS) != record.annotations_sha256


def save_result(result: Result, folder: Path) -> None:
    """Replaces nothing but an earlier save of the same slide, and leaves that whole if the disk fills."""
    names = (*OUTLINE_FILES, BARE_SLIDE, PROBABILITIES, RECORD)
    try:
        if (folder / LEDGER).exists():
            raise SectioError(f"{folder} belongs to a run of `sectio segment`. Choose another folder.")
        if (folder / RECORD).exists():
            earlier = read_record(folder)
            if (earlier.source.path, earlier.frame) != (result.source.path, result.frame):
                raise SectioError(f"{folder} holds the result of another slide. Choose another folder.")
            if (folder / ANNOTATIONS).exists() and annotations_edited(folder, earlier):
                raise SectioError(f"{folder / ANNOTATIONS} has been edited, so it is not replaced.")
        elif taken := [name for name in names if (folder / name).exists()]:
            raise SectioError(f"{folder / taken[0]} is not part of a saved result, so it is not replaced.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            draft = Path(scratch)
            write_record(write_outlines(result, draft), draft)
            for name in names:
                if (draft / name).exists():
                    (draft / name).replace(folder / name)
                elif name == PROBABILITIES:
                    (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise SectioError(f"The result cannot be saved in {folder}: {error.strerror}.") from error


def load_result(folder: Path) -> Result:
    """The result as it was saved. Refuses edited annotations: the measurements would lie."""
    record = read_record(folder)
    objects = read_objects(folder / ANNOTATIONS)
    if annotations_edited(folder, record):
        raise SectioError(f"{folder / ANNOTATIONS} has been edited. Export from it with `sectio export`.")
    by_section = defaultdict(list)
    for found in objects:
        by_section[found.metadata.get(SECTION_KEY)].append(found)
    marks = dict.fromkeys(record.mark_areas_mm2, _NOTHING)
    marks |= {str(found.class_name): found.geometry for found in by_section[None]}
    sections = tuple(_section(entry, by_section[str(entry.number)]) for entry in record.sections)
    thumbnail = None
    if (folder / BARE_SLIDE).is_file():
        with Image.open(folder / BARE_SLIDE) as picture:
            thumbnail = np.array(picture.convert("RGB"))
    probabilities = _read_probabilities(folder / PROBABILITIES)
    return build(Result, vars(record), sections=sections, marks=marks, thumbnail=thumbnail, probabilities=probabilities)


def _read_probabilities(path: Path) -> Probabilities:
    if not path.exists():
        return {}
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return dict(zip(stored["classes"].tolist(), stored["maps"], strict=True))
    except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise SectioError(f"{path} is damaged. Without that file, the rest of the result opens.") from error


def _section(entry: Section, objects: list[GeoObject]) -> Section:
    def of_kind(kind: str) -> list[GeoObject]:
        return [found for found in objects if found.metadata[KIND_KEY] == kind]

    glands = {int(found.metadata[FOCUS_KEY]): found.geometry for found in of_kind("focus")}
    foci = tuple(replace(focus, geometry=glands.get(focus.number, _NOTHING)) for focus in entry.foci)
    regions = [ClassRegion(TUMOR, unite(glands.values()))] if glands else []
    regions += [ClassRegion(str(found.class_name), found.geometry) for found in of_kind("region")]
    outline = next((found.geometry for found in of_kind("section")), _NOTHING)
    return replace(entry, geometry=outline, regions=tuple(regions), foci=foci)
