"""Polygons that QuPath accepts: valid, and still valid with the two decimals that it keeps; and their order."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

DECIMALS = 2
Span = tuple[float, float]


def clean(geometry: BaseGeometry) -> MultiPolygon:
    """The geometry's polygonal parts, repaired and on the 0.01 px grid. Overlapping parts are united."""
    polygons = MultiPolygon(polygons_of(geometry))
    rounded = shapely.transform(polygons, lambda points: points.round(DECIMALS))
    if rounded.is_valid:
        return MultiPolygon(polygons_of(shapely.remove_repeated_points(rounded)))
    repaired = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    snapped = shapely.set_precision(repaired, 10.0**-DECIMALS)
    # Left on, the precision would make every later operation on this geometry snap as well.
    return MultiPolygon(polygons_of(shapely.set_precision(snapped, 0)))


def unite(outlines: Iterable[MultiPolygon]) -> MultiPolygon:
    return clean(shapely.union_all(list(outlines)))


def polygons_of(geometry: BaseGeometry) -> list[Polygon]:
    """The non-empty polygons in a geometry, however deeply it nests them."""
    parts = shapely.get_parts(geometry)
    while np.any(shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT):
        parts = shapely.get_parts(parts)
    return list(parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)])


def reading_order(geometries: Sequence[BaseGeometry]) -> list[int]:
    """Indices in rows from top to bottom, each from left to right.

    A row need not be level. Shapes stacked within a row, beside a taller one, are read downward. Empty ones come last.
    """
    bounds = {index: shape.bounds for index, shape in enumerate(geometries) if not shape.is_empty}
    order: list[int] = []
    for row in _bands({index: (box[1], box[3]) for index, box in bounds.items()}):
        for column in _bands({index: (bounds[index][0], bounds[index][2]) for index in row}):
            order += sorted(column, key=lambda index: bounds[index][1] + bounds[index][3])
    return order + [index for index in range(len(geometries)) if index not in bounds]


def _bands(spans: dict[int, Span]) -> list[list[int]]:
    """The longest spans found bands, and each other span joins the nearest band that holds its middle."""
    bands: dict[Span, list[int]] = {}
    for index, span in sorted(spans.items(), key=lambda item: (item[1][0] - item[1][1], item[1])):
        middle = sum(span) / 2
        holding = [(abs(sum(band) / 2 - middle), band) for band in bands if band[0] <= middle <= band[1]]
        bands.setdefault(min(holding)[1] if holding else span, []).append(index)
    return [bands[band] for band in sorted(bands, key=sum)]


def subtract(outline: MultiPolygon, other: BaseGeometry) -> MultiPolygon:
    return clean(outline - other) if outline.intersects(other) else outline
