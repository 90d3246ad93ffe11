"""Polygons that QuPath accepts: valid, and still valid with the two decimals that it keeps."""

from collections.abc import Iterable

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

DECIMALS = 2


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
