"""Geometry on the wire: WKB, in chunks, so that no message grows with the slide."""

import struct
from collections.abc import Iterator

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from sectio.errors import SectioError
from sectio.rpc.wire import sectio_pb2 as wire

CHUNK_BYTES = 1 << 20
POLYGON, MULTIPOLYGON = 3, 6
BYTE_ORDERS = {0: ">", 1: "<"}


def split_geometry(geometry: MultiPolygon) -> Iterator[wire.WkbChunk]:
    wkb = shapely.to_wkb(geometry, output_dimension=2)
    for start in range(0, len(wkb), CHUNK_BYTES):
        yield wire.WkbChunk(wkb=wkb[start : start + CHUNK_BYTES], more=start + CHUNK_BYTES < len(wkb))


def parse_geometry(wkb: bytes) -> MultiPolygon:
    """The joined chunks of a Polygon or MultiPolygon, which may yet be invalid."""
    try:
        _check_layout(wkb)
        with np.errstate(invalid="ignore"):
            geometry = shapely.from_wkb(wkb)
    except (struct.error, LookupError, ValueError, shapely.errors.GEOSException):
        raise SectioError("An outline is not the WKB of a two-dimensional Polygon or MultiPolygon.") from None
    return MultiPolygon([geometry]) if isinstance(geometry, Polygon) else geometry


def _check_layout(wkb: bytes) -> None:
    """GEOS follows nested collections without limit, and a deep one would crash the process."""
    _, kind, count = _header(wkb, 0)
    at, polygons = (9, count) if kind == MULTIPOLYGON else (0, 1)
    for _ in range(polygons):
        order, kind, rings = _header(wkb, at)
        if kind != POLYGON:
            raise ValueError("not a polygon")
        at += 9
        for _ in range(rings):
            (points,) = struct.unpack_from(f"{order}I", wkb, at)
            at += 4 + 16 * points
    if at != len(wkb):
        raise ValueError("wrong length")


def _header(wkb: bytes, at: int) -> tuple[str, int, int]:
    order = BYTE_ORDERS[wkb[at]]
    kind, count = struct.unpack_from(f"{order}II", wkb, at + 1)
    return order, kind, count
