"""A result as a folder of files. result.json has the numbers, and annotations.geojson the geometry."""

import hashlib
import json
import tempfile
import zipfile
import zlib
from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.frames import Frame
from sectio.geometry.polygons import unite
from sectio.options import Options
from sectio.result import Affine, Microarray, ModelIdentity, Result, Section, flags_of
from sectio.result.classes import TUMOR
from sectio.result.geojson import ANNOTATIONS, FOCUS_KEY, KIND_KEY, GeoObject, read_objects, write_geojson
from sectio.result.probabilities import Probabilities
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.result.table import MEASUREMENTS, SECTION_KEY, Level, build, values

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


class Source(BaseModel, frozen=True):
    """The slide's file, as it was when it was segmented."""

    name: str
    """As in the tables: the file's name, under its subfolders."""
    path: str
    size_bytes: int
    """With the other files of a DICOM series or an MRXS slide."""
    modified_ns: int
    pixel_size_from: Literal["file", "override", "fallback"] = "file"
    fingerprint: str = ""
    """Of the content."""
    region: int | None = None
    """From 1, in a file that holds several scan regions."""


class _Numbers(BaseModel, frozen=True, extra="allow"):
    """Holds whichever measurements the table lists. Only those that code asks for by name are declared."""

    __pydantic_extra__: dict[str, float] = Field(init=False)


class FocusRecord(_Numbers, frozen=True):
    number: int
    tumor_score: float
    area_mm2: float
    x: float
    y: float
    verdict: str | None = None


class SectionRecord(_Numbers, frozen=True):
    number: int
    name: str | None = None
    piece: int
    best: bool = True
    to_best: Affine | None = None
    core: str | None = None
    corrected: bool = False
    reviewed: bool = False
    area_mm2: float
    fragments: int
    pen_area_mm2: float
    usable_area_mm2: float
    mark_areas_mm2: dict[str, float] = {}
    tumor: TumorScores | None = None
    foci: tuple[FocusRecord, ...] = ()


class Record(_Numbers, frozen=True):
    format_version: int = FORMAT_VERSION
    sectio_version: str
    code_sha256: str = ""
    """Of the code that computed it, which tells a rerun whether it would get the same."""
    slide: Source
    frame: Frame
    models: tuple[ModelIdentity, ...]
    options: Options
    status: Literal["ok", "no tissue"]
    flags: tuple[str, ...] = ()
    tissue_area_mm2: float
    pen_area_mm2: float
    mark_areas_mm2: dict[str, float] = {}
    dropped_sections: int
    uncertain_fraction: float
    uncertain_spot: tuple[float, float] | None = None
    tumor: TumorScores | None
    microarray: Microarray | None = None
    sections: tuple[SectionRecord, ...]
    notices: tuple[str, ...]
    annotations_sha256: str
    """Of the annotations.geojson that the measurements describe."""


def write_outlines(result: Result, folder: Path) -> None:
    """The annotations, the pictures of the slide with and without them, and the probabilities."""
    from sectio.result.pictures import draw_overview, draw_thumbnail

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


def describe(result: Result, source: Source, folder: Path) -> Record:
    """The record of a result whose outlines are in `folder`."""
    sections = []
    for section in result.sections:
        foci = [_content(focus, "focus", FocusRecord) for focus in section.foci]
        sections.append(_content(section, "section", SectionRecord) | {"foci": foci})
    own = {
        "slide": source,
        "status": "ok" if sections else "no tissue",
        "sections": sections,
        "annotations_sha256": sha256_of(folder / ANNOTATIONS),
    }
    return Record.model_validate(_content(result, "slide", Record) | own)


def _content(measured: Result | Section | Focus, level: Level, kind: type[_Numbers]) -> dict[str, Any]:
    listed = {
        key: value for key, value in values(measured, level).items() if level == "focus" or not MEASUREMENTS[key].tumor
    }
    return listed | {name: getattr(measured, name) for name in kind.model_fields if hasattr(measured, name)}


def write_record(record: Record, folder: Path) -> None:
    (folder / RECORD).write_bytes(json.dumps(record.model_dump(), indent=2, allow_nan=False).encode() + b"\n")


def read_record(folder: Path) -> Record:
    """In today's format, whichever release wrote it."""
    path = folder / RECORD
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise SectioError(f"{path} was written by a newer Sectio. Update Sectio to read it.")
        return _migrated(content) if content["format_version"] < FORMAT_VERSION else Record.model_validate(content)
    except OSError as error:
        raise SectioError(f"{path} cannot be read: {error.strerror}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise SectioError(f"{path} is damaged ({'.'.join(map(str, first['loc']))}: {first['msg']}).") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SectioError(f"{path} is damaged, or is not a result of Sectio's.") from error


def _migrated(content: dict[str, Any]) -> Record:
    """Formats 1 and 2 knew no serial cuts. In format 1, pen was the only mark, and the score was the tumor fraction."""
    sections = content["sections"]
    if content["format_version"] == 1:
        for scores in filter(None, (each["tumor"] for each in (content, *sections))):
            scores["tumor_fraction"] = scores.pop("tumor_score")
        for section in sections:
            under_pen = section["pen_area_mm2"] * content["options"]["keep_pen"]
            section["usable_area_mm2"] = max(section["area_mm2"] - under_pen, 0)
        content["usable_area_mm2"] = sum(section["usable_area_mm2"] for section in sections)
    for section in sections:
        section["piece"] = section["number"]
    content |= {f"best_{key}": content[key] for key in ("tissue_area_mm2", "usable_area_mm2")}
    record = Record.model_validate(content | {"format_version": FORMAT_VERSION})
    return record.model_copy(update={"flags": flags_of(record)})


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def annotations_edited(folder: Path, record: Record) -> bool:
    return sha256_of(folder / ANNOTATIONS) != record.annotations_sha256


def save_result(result: Result, folder: Path) -> None:
    """Replaces nothing but an earlier save of the same slide, and leaves that whole if the disk fills."""
    source = result.source or Source(name="slide", path="", size_bytes=0, modified_ns=0)
    names = (*OUTLINE_FILES, BARE_SLIDE, PROBABILITIES, RECORD)
    try:
        if (folder / LEDGER).exists():
            raise SectioError(f"{folder} belongs to a run of `sectio segment`. Choose another folder.")
        if (folder / RECORD).exists():
            earlier = read_record(folder)
            if (earlier.slide.path, earlier.frame) != (source.path, result.frame):
                raise SectioError(f"{folder} holds the result of another slide. Choose another folder.")
            if (folder / ANNOTATIONS).exists() and annotations_edited(folder, earlier):
                raise SectioError(f"{folder / ANNOTATIONS} has been edited, so it is not replaced.")
        elif taken := [name for name in names if (folder / name).exists()]:
            raise SectioError(f"{folder / taken[0]} is not part of a saved result, so it is not replaced.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            draft = Path(scratch)
            write_outlines(result, draft)
            write_record(describe(result, source, draft), draft)
            for name in names:
                if (draft / name).exists():
                    (draft / name).replace(folder / name)
                elif name == PROBABILITIES:
                    (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise SectioError(f"The result cannot be saved in {folder}: {error.strerror}.") from error


def load_result(folder: str | PathLike[str]) -> Result:
    """The result as it was saved. Refuses edited annotations: the measurements would lie."""
    folder = Path(folder)
    record = read_record(folder)
    objects = read_objects(folder / ANNOTATIONS)
    if annotations_edited(folder, record):
        raise SectioError(f"{folder / ANNOTATIONS} has been edited. Export from it with `sectio export`.")
    by_section = defaultdict(list)
    for found in objects:
        by_section[found.metadata.get(SECTION_KEY)].append(found)
    marks = dict.fromkeys(record.mark_areas_mm2, MultiPolygon())
    marks |= {str(found.class_name): found.geometry for found in by_section[None]}
    sections = tuple(_section(entry, by_section[str(entry.number)]) for entry in record.sections)
    thumbnail = None
    if (folder / BARE_SLIDE).is_file():
        with Image.open(folder / BARE_SLIDE) as picture:
            thumbnail = np.array(picture.convert("RGB"))
    beside = {"thumbnail": thumbnail, "probabilities": _read_probabilities(folder / PROBABILITIES)}
    return build(Result, dict(record), sections=sections, marks=marks, source=record.slide, **beside)


def _read_probabilities(path: Path) -> Probabilities:
    if not path.exists():
        return {}
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return dict(zip(stored["classes"].tolist(), stored["maps"], strict=True))
    except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise SectioError(f"{path} is damaged. Without that file, the rest of the result opens.") from error


def _section(entry: SectionRecord, objects: list[GeoObject]) -> Section:
    def of_kind(kind: str) -> list[GeoObject]:
        return [found for found in objects if found.metadata[KIND_KEY] == kind]

    glands = {int(found.metadata[FOCUS_KEY]): found.geometry for found in of_kind("focus")}
    foci = tuple(build(Focus, dict(focus), geometry=glands.get(focus.number, MultiPolygon())) for focus in entry.foci)
    regions = [ClassRegion(TUMOR, unite(glands.values()))] if glands else []
    regions += [ClassRegion(str(found.class_name), found.geometry) for found in of_kind("region")]
    outline = next((found.geometry for found in of_kind("section")), MultiPolygon())
    return build(Section, dict(entry), geometry=outline, regions=tuple(regions), foci=foci)
