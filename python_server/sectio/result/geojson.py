"""annotations.geojson: a flat FeatureCollection in QuPath's coordinates, and reading it back as people save it."""

import json
import math
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import MultiPolygon
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from sectio.errors import SectioError
from sectio.geometry.polygons import clean
from sectio.result import Result, Section
from sectio.result.classes import PEN, TISSUE, TUMOR
from sectio.result.table import MEASUREMENTS, NOT_SCORED_KEY, SECTION_KEY, Measurement, color_of, measure

ANNOTATIONS = "annotations.geojson"
KIND_KEY = "sectio.kind"
"""The metadata key that marks an object as Sectio's: "section", "region", "focus", "pen", or "mark" for the others."""
FOCUS_KEY = "sectio.focus"
POINT_KEY = "sectio.point"
VERDICT_KEY = "sectio.verdict"
SECTION_FACTS = ("name", "piece", "best", "core", "corrected", "reviewed")
"""What the tables say of a section beside its numbers. But for the name, each is the metadata `sectio.<fact>`."""

_ID_NAMESPACE = uuid.UUID("6f1c2a52-8a0e-4b5d-9c77-53ec710a11ab")
_AREA = MEASUREMENTS["area_mm2"]
_NO = ("no", "false", "0")


@dataclass(frozen=True)
class GeoObject:
    class_name: str | None
    geometry: MultiPolygon
    """Valid. Empty for a line or a point."""
    name: str | None
    metadata: Mapping[str, str]
    drawn: BaseGeometry = field(default_factory=MultiPolygon)
    """As the file has it, before any repair."""
    is_annotation: bool = True
    """False for QuPath's detections, cells, tiles and TMA cores."""
    measured: tuple[str, ...] = ()
    """The labels of its measurements, in a file that was read."""

    @property
    def verdict(self) -> str | None:
        return self.metadata.get(VERDICT_KEY)

    @property
    def facts(self) -> dict[str, Any]:
        """The `SECTION_FACTS` and `to_best`, as a `Section` takes them. What is missing or garbled has its default."""
        tags = {key.removeprefix("sectio."): text.strip() for key, text in self.metadata.items() if "sectio." in key}
        piece = re.fullmatch(r"([0-9]{1,9})(\.0*)?", tags.get("piece", ""))
        try:
            to_best = tuple(map(float, tags.get("to_best", "").split()))
        except ValueError:
            to_best = ()
        return {
            "name": None if re.fullmatch(r"(?i)\s*(section[\s_-]*[0-9]+\s*)?", self.name or "") else self.name,
            "piece": int(piece[1]) if piece else 0,
            "best": tags.get("best", "").casefold() not in _NO,
            "to_best": to_best if len(to_best) == 6 and all(map(math.isfinite, to_best)) else None,
            "core": tags.get("core") or None,
            **{fact: tags.get(fact, "").casefold() not in ("", *_NO) for fact in ("corrected", "reviewed")},
        }


Annotation = tuple[GeoObject, dict[Measurement, float]]


def annotations_of(result: Result) -> Iterator[Annotation]:
    """All that is drawn, with its measurements: each section followed by its classes and foci, and last the marks."""
    for section in result.sections:
        yield from _section_annotations(section, result)
    for name, mark in result.marks.items():
        if not mark.is_empty:
            metadata = {KIND_KEY: "pen" if name == PEN else "mark"}
            yield GeoObject(name, mark, None, metadata), {_AREA: result.frame.area_mm2(mark)}


def section_tags(section: Section) -> dict[str, str]:
    """The metadata that `GeoObject.facts` reads."""
    tags = {
        "piece": str(section.piece),
        "best": "yes" if section.best else "no",
        "to_best": " ".join(map(str, section.to_best or ())),
        "core": section.core,
        "corrected": "yes" * section.corrected,
        "reviewed": "yes" * section.reviewed,
    }
    return {f"sectio.{fact}": text for fact, text in tags.items() if text}


def _section_annotations(section: Section, result: Result) -> Iterator[Annotation]:
    number = {SECTION_KEY: str(section.number)}
    metadata = {KIND_KEY: "section", **number, **section_tags(section)}
    if section.tumor and section.tumor.not_scored:
        metadata[NOT_SCORED_KEY] = section.tumor.not_scored
    name = section.name or f"Section {section.number}"
    yield GeoObject(TISSUE, section.geometry, name, metadata), measure(section, "section")
    for focus in section.foci:
        metadata = {
            KIND_KEY: "focus",
            **number,
            FOCUS_KEY: str(focus.number),
            POINT_KEY: f"{focus.x:.2f} {focus.y:.2f}",
        }
        metadata |= {VERDICT_KEY: focus.verdict} if focus.verdict else {}
        yield GeoObject(TUMOR, focus.geometry, f"Focus {focus.number}", metadata), measure(focus, "focus")
    for region in section.regions:
        # Drawn as a region too, Tumor would count twice.
        if not (region.name == TUMOR and section.foci):
            area = {_AREA: result.frame.area_mm2(region.geometry)}
            yield GeoObject(region.name, region.geometry, None, {KIND_KEY: "region", **number}), area


def write_geojson(result: Result, path: Path) -> None:
    """One feature a line. The same result always gives the same bytes."""
    lines = [
        json.dumps(_feature(found, measurements), separators=(",", ":"), allow_nan=False)
        for found, measurements in annotations_of(result)
        if not found.geometry.is_empty
    ]
    path.write_bytes(('{"type":"FeatureCollection","features":[\n' + ",\n".join(lines) + "\n]}\n").encode())


def _feature(found: GeoObject, measurements: dict[Measurement, float]) -> dict[str, Any]:
    # QuPath refuses the whole file for one invalid polygon, one null, or one class without a colour.
    valid = shapely.orient_polygons(clean(found.geometry))
    geometry = shapely.geometry.mapping(valid.geoms[0] if len(valid.geoms) == 1 else valid)
    properties = {
        "objectType": "annotation",
        **({"name": found.name} if found.name else {}),
        "classification": {"name": found.class_name, "color": color_of(found.class_name or "")},
        "measurements": {each.label: value for each, value in measurements.items()},
        "metadata": found.metadata,
    }
    identity = uuid.uuid5(_ID_NAMESPACE, f"{found.class_name} {valid.wkb_hex}")
    return {"type": "Feature", "id": str(identity), "properties": properties, "geometry": geometry}


def read_objects(path: Path) -> list[GeoObject]:
    """Every object, nested ones included, as QuPath, GeoPandas or QGIS saved it."""
    try:
        return list(_walk(json.loads(path.read_bytes()), path))
    except OSError as error:
        raise SectioError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, ShapelyError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise SectioError(f"{path} is not GeoJSON as QuPath exports it, without compression ({cause}).") from error


def _walk(node: Any, path: Path) -> Iterator[GeoObject]:
    if isinstance(node, list):
        for child in node:
            yield from _walk(child, path)
    elif node["type"] == "FeatureCollection":
        yield from _walk(node["features"], path)
    else:
        properties = node.get("properties") or {}
        if geometry := node["geometry"] if node["type"] == "Feature" else node:
            with np.errstate(invalid="ignore"):
                drawn = shapely.force_2d(shapely.geometry.shape(geometry))
            name, class_name = properties.get("name"), _class_name(_nested(properties.get("classification")))
            # Beyond this, a double no longer holds two decimals. NaN fails the test too.
            if not (np.abs(shapely.get_coordinates(drawn)) < 1e12).all():
                raise SectioError(f"{path}: {name or class_name or 'an object'} has an infinite or missing coordinate.")
            metadata = {key: str(value) for key, value in (_nested(properties.get("metadata")) or {}).items()}
            kind = properties.get("objectType") or properties.get("object_type") or ""
            is_annotation = kind.casefold() not in ("detection", "cell", "tile", "tmacore", "tma_core")
            measured = tuple(_nested(properties.get("measurements")) or ())
            yield GeoObject(class_name, clean(drawn), name and str(name), metadata, drawn, is_annotation, measured)
        yield from _walk(_nested(properties.get("childObjects")) or [], path)


def _nested(value: Any) -> Any:
    """GeoPandas and QGIS may save a nested property as JSON text."""
    return json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value


def _class_name(classification: Any) -> str | None:
    if isinstance(classification, dict):
        classification = classification.get("name") or classification["names"]
    if isinstance(classification, list):
        return ": ".join(classification) or None
    return str(classification) if classification else None
