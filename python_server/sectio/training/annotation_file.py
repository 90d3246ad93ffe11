"""Reads a slide's GeoJSON as labels, and reports what cannot be trusted in it."""

import json
from pathlib import Path
from typing import Any

import shapely
from shapely import MultiPolygon

from sectio.exports.geojson import KIND_KEY, read_objects
from sectio.geometry.polygons import clean
from sectio.training.findings import Findings

# QuPath lays its files out otherwise, so one that starts like this has not been through it.
_AS_SECTIO_WRITES = b'{"type":"FeatureCollection","features":[\n{"type":"Feature","id":'
HARMLESS_REPAIR = 0.01
"""Rounding on export can make an outline touch itself. Mending that changes far less than this share of its area."""


def read_labels(path: Path, findings: Findings) -> list[tuple[str, MultiPolygon]]:
    """An annotation without a class has the name ""."""
    objects = read_objects(path)
    text = path.read_bytes()
    if text.startswith(_AS_SECTIO_WRITES) and all(KIND_KEY in found.metadata for found in objects):
        findings.problems.append(
            f"{path.name} is a prediction as Sectio wrote it. Review it in QuPath, and export it from there."
        )

    def check(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") in ("Polygon", "MultiPolygon") and "coordinates" in node:
            _check_polygon(shapely.geometry.shape(node), path, findings)
        return node

    json.loads(text, object_hook=check)
    return [(found.class_name or "", found.geometry) for found in objects]


def _check_polygon(drawn: shapely.Geometry, path: Path, findings: Findings) -> None:
    if drawn.is_valid:
        return
    flaw = f"{path.name} has an invalid polygon: {shapely.is_valid_reason(drawn).replace('[', ' at [')}."
    mended = clean(drawn).area
    if abs(mended - drawn.area) < HARMLESS_REPAIR * mended:
        findings.notices.append(f"{flaw} It was mended, which changed under {HARMLESS_REPAIR:.0%} of it.")
    else:
        findings.problems.append(f"{flaw} Draw it again.")
