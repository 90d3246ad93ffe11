"""annotations.geojson: a flat FeatureCollection in QuPath's coordinates, and reading it back as QuPath exports it."""

import json
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapely
from shapely import MultiPolygon
from shapely.errors import ShapelyError

from sectio.errors import SectioError
from sectio.geometry.polygons import clean
from sectio.result import Result, vocabulary

ANNOTATIONS = "annotations.geojson"
KIND_KEY = "sectio.kind"
"""The metadata key that marks an object as Sectio's. Its value is "section", "pen" or "region"."""

_ID_NAMESPACE = uuid.UUID("6f1c2a52-8a0e-4b5d-9c77-53ec710a11ab")


@dataclass(frozen=True)
class GeoObject:
    class_name: str | None
    geometry: MultiPolygon
    name: str | None
    metadata: Mapping[str, str]


def write_geojson(result: Result, path: Path) -> None:
    """One feature a line. The same result always gives the same bytes."""
    lines = [
        json.dumps(_feature(found, measurements), separators=(",", ":"), allow_nan=False)
        for found, measurements in _objects(result)
        if not found.geometry.is_empty
    ]
    path.write_bytes(('{"type":"FeatureCollection","features":[\n' + ",\n".join(lines) + "\n]}\n").encode())


def read_objects(path: Path) -> list[GeoObject]:
    """Every object with an area, nested ones included, made valid. Points and lines are left out."""
    try:
        return [found for found in _walk(json.loads(path.read_bytes())) if not found.geometry.is_empty]
    except OSError as error:
        raise SectioError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, ShapelyError) as error:
        raise SectioError(f"{path} is not GeoJSON as QuPath exports it ({type(error).__name__}: {error}).") from error


def _objects(result: Result) -> Iterator[tuple[GeoObject, dict[str, float]]]:
    for section in result.sections:
        number = {vocabulary.SECTION_KEY: str(section.number)}
        metadata = {KIND_KEY: "section", **number}
        if section.tumor and section.tumor.not_scored:
            metadata[vocabulary.NOT_SCORED_KEY] = section.tumor.not_scored
        outline = GeoObject(vocabulary.TISSUE, section.geometry, f"Section {section.number}", metadata)
        yield outline, vocabulary.section_measurements(section)
        for region in section.regions:
            area = {vocabulary.AREA: result.frame.area_mm2(region.geometry)}
            yield GeoObject(region.name, region.geometry, None, {KIND_KEY: "region", **number}), area
    yield GeoObject(vocabulary.PEN, result.pen, None, {KIND_KEY: "pen"}), {vocabulary.AREA: result.pen_area_mm2}


def _feature(found: GeoObject, measurements: dict[str, float]) -> dict[str, Any]:
    # QuPath refuses the whole file for one invalid polygon, one null, or one class without a colour.
    valid = shapely.orient_polygons(clean(found.geometry))
    geometry = shapely.geometry.mapping(valid.geoms[0] if len(valid.geoms) == 1 else valid)
    color = vocabulary.CLASS_COLORS.get(found.class_name or "", vocabulary.OTHER_CLASS_COLOR)
    properties = {
        "objectType": "annotation",
        **({"name": found.name} if found.name else {}),
        "classification": {"name": found.class_name, "color": color},
        "measurements": measurements,
        "metadata": found.metadata,
    }
    identity = uuid.uuid5(_ID_NAMESPACE, f"{found.class_name} {valid.wkb_hex}")
    return {"type": "Feature", "id": str(identity), "properties": properties, "geometry": geometry}


def _walk(node: Any) -> Iterator[GeoObject]:
    if isinstance(node, list):
        for child in node:
            yield from _walk(child)
    elif node["type"] == "FeatureCollection":
        yield from _walk(node["features"])
    else:
        properties = node.get("properties") or {}
        if geometry := node["geometry"] if node["type"] == "Feature" else node:
            metadata = {key: str(value) for key, value in (properties.get("metadata") or {}).items()}
            outline = clean(shapely.geometry.shape(geometry))
            yield GeoObject(_class_name(properties.get("classification")), outline, properties.get("name"), metadata)
        yield from _walk(properties.get("childObjects", []))


def _class_name(classification: Any) -> str | None:
    if isinstance(classification, dict):
        return classification.get("name") or ": ".join(classification["names"])
    return str(classification) if classification else None
