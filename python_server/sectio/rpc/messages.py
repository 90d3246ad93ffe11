"""Geometry and results as the messages that carry them, and back."""

import io
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, cast

import numpy as np
import shapely
from grpc import StatusCode
from numpy.typing import NDArray
from PIL import Image
from shapely import MultiPolygon, Polygon

from sectio.arrangement.grid import core_name
from sectio.errors import SectioError
from sectio.geometry.frames import Frame
from sectio.options import Options
from sectio.result import Microarray, ModelIdentity, Result, Section, Task, table
from sectio.result.classes import TISSUE, TUMOR
from sectio.result.geojson import SECTION_FACTS
from sectio.result.probabilities import Probabilities, probability_grid
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.rpc.wire import sectio_pb2 as wire

CHUNK_BYTES = 1 << 20
POLYGON, MULTIPOLYGON = 3, 6
BYTE_ORDERS = {0: ">", 1: "<"}
Object = wire.SlideObject


class CallError(SectioError):
    """Ends a call with a status of its own. Any other SectioError is the client's invalid argument."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def result_messages(result: Result, want_pictures: bool) -> Iterator[wire.SegmentResponse]:
    """The objects and probabilities in chunks, and last the summary."""
    objects = list(_objects(result))
    for message, geometry in objects:
        for wkb, more in _chunks(shapely.to_wkb(geometry, output_dimension=2)):
            message.geometry.wkb, message.geometry.more = wkb, more
            yield wire.SegmentResponse(object=message)
    um_per_px = probability_grid(result.frame).um_per_px
    for name in (each for each in result.probabilities if want_pictures or each == TUMOR):
        for png, _ in _chunks(_encoded(result.probabilities[name], "PNG", compress_level=1)):
            piece = wire.Probabilities(class_name=name, um_per_px=um_per_px, png=png)
            yield wire.SegmentResponse(probabilities=piece)
    thumbnail = result.thumbnail if want_pictures else None
    summary = wire.Summary(
        object_count=len(objects),
        models=[wire.Model(**vars(identity)) for identity in result.models],
        measurements=_measurements(result, "slide"),
        dropped_sections=result.dropped_sections,
        uncertain_fraction=result.uncertain_fraction,
        notices=result.notices,
        thumbnail_jpeg=b"" if thumbnail is None else _encoded(thumbnail, "JPEG", quality=85),
        flags=result.flags,
        uncertain_spot=result.uncertain_spot,
        version=result.sectio_version,
        microarray=_grid_message(result.microarray) if result.microarray else None,
    )
    yield wire.SegmentResponse(summary=summary)


def read_result(responses: Sequence[wire.SegmentResponse], frame: Frame, options: Options) -> Result:
    """From all that `result_messages` gave."""
    summary = responses[-1].summary
    objects = list(joined(each.object for each in responses if each.HasField("object")))
    if len(objects) != summary.object_count:
        raise SectioError(f"The server announced {summary.object_count} objects, but sent {len(objects)}.")
    sections: list[Section] = []
    marks = {}
    for message, wkb in objects:
        measured, geometry = message.measurements, parse_geometry(wkb)
        if message.kind == Object.KIND_SECTION:
            known = read_facts(message.facts) | {"number": message.number, "fixed_id": message.fixed_id or None}
            known |= {"tumor": _scores(measured), "to_best": tuple(message.facts.to_best) or None}
            sections.append(table.build(Section, measured.values, geometry=geometry, **known))
        elif message.kind == Object.KIND_REGION:
            regions = (*sections[-1].regions, ClassRegion(message.class_name, geometry))
            sections[-1] = replace(sections[-1], regions=regions)
        elif message.kind == Object.KIND_FOCUS:
            focus = table.build(
                Focus, measured.values, number=message.number, geometry=geometry, x=message.x, y=message.y
            )
            sections[-1] = replace(sections[-1], foci=(*sections[-1].foci, focus))
        elif message.kind == Object.KIND_MARK:
            marks[message.class_name] = geometry
    return table.build(
        Result,
        summary.measurements.values,
        frame=frame,
        options=options,
        models=tuple(ModelIdentity(cast(Task, each.task), each.name, each.sha256) for each in summary.models),
        sections=tuple(sections),
        marks=marks,
        dropped_sections=summary.dropped_sections,
        uncertain_fraction=summary.uncertain_fraction,
        tumor=_scores(summary.measurements),
        notices=tuple(summary.notices),
        thumbnail=_decoded(summary.thumbnail_jpeg) if summary.thumbnail_jpeg else None,
        probabilities=_probabilities(each.probabilities for each in responses if each.HasField("probabilities")),
        microarray=_microarray(summary.microarray) if summary.HasField("microarray") else None,
        flags=tuple(summary.flags),
        sectio_version=summary.version,
        uncertain_spot=(summary.uncertain_spot[0], summary.uncertain_spot[1]) if summary.uncertain_spot else None,
    )


def read_facts(facts: wire.Facts) -> dict[str, Any]:
    """As keywords of a section. On the wire, an empty text and the piece 0 stand for None."""
    values = {fact: getattr(facts, fact) for fact in SECTION_FACTS}
    return {fact: value if isinstance(value, bool) else value or None for fact, value in values.items()}


def _objects(result: Result) -> Iterator[tuple[Object, MultiPolygon]]:
    for section in result.sections:
        message = Object(kind=Object.KIND_SECTION, class_name=TISSUE, number=section.number, fixed_id=section.fixed_id)
        message.measurements.CopyFrom(_measurements(section, "section"))
        message.facts.CopyFrom(wire.Facts(**{fact: getattr(section, fact) for fact in (*SECTION_FACTS, "to_best")}))
        yield message, section.geometry
        for region in section.regions:
            yield Object(kind=Object.KIND_REGION, class_name=region.name), region.geometry
        for focus in section.foci:
            message = Object(kind=Object.KIND_FOCUS, class_name=TUMOR, number=focus.number, x=focus.x, y=focus.y)
            message.measurements.values.update(table.values(focus, "focus"))
            yield message, focus.geometry
    for name, mark in result.marks.items():
        yield Object(kind=Object.KIND_MARK, class_name=name), mark


def _measurements(measured: Result | Section, level: table.Level) -> wire.Measurements:
    return wire.Measurements(
        values=table.values(measured, level),
        areas=[wire.ClassArea(class_name=name, mm2=area) for name, area in table.class_areas(measured).items()],
        not_scored=measured.tumor.not_scored or "" if measured.tumor else None,
    )


def _scores(measured: wire.Measurements) -> TumorScores | None:
    if not measured.HasField("not_scored"):
        return None
    areas = {area.class_name: area.mm2 for area in measured.areas if not table.is_mark(area.class_name)}
    return table.build(TumorScores, measured.values, class_areas_mm2=areas, not_scored=measured.not_scored or None)


def _grid_message(grid: Microarray) -> wire.Microarray:
    places = [
        wire.Microarray.Place(name=core_name(*divmod(index, grid.columns)), x=x, y=y)
        for index, (x, y) in enumerate(grid.centres)
    ]
    return wire.Microarray(rows=grid.rows, columns=grid.columns, core_diameter_um=grid.core_diameter_um, places=places)


def _microarray(grid: wire.Microarray) -> Microarray:
    return Microarray(grid.rows, grid.columns, grid.core_diameter_um, tuple((each.x, each.y) for each in grid.places))


def _probabilities(pieces: Iterable[wire.Probabilities]) -> Probabilities:
    by_class = groupby(pieces, lambda piece: piece.class_name)
    return {name: _decoded(b"".join(piece.png for piece in same)) for name, same in by_class}


def _encoded(pixels: NDArray[np.uint8], kind: str, **settings: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **settings)
    return buffer.getvalue()


def _decoded(picture: bytes) -> NDArray[np.uint8]:
    return np.array(Image.open(io.BytesIO(picture)))


def _chunks(content: bytes) -> Iterator[tuple[bytes, bool]]:
    """Each with whether more follow."""
    for start in range(0, len(content), CHUNK_BYTES):
        yield content[start : start + CHUNK_BYTES], start + CHUNK_BYTES < len(content)


def joined(chunks: Iterable[Any]) -> Iterator[tuple[Any, bytes]]:
    """Each SlideObject, Shape or Label with its whole WKB."""
    wkb = bytearray()
    for message in chunks:
        wkb += message.geometry.wkb
        if not message.geometry.more:
            yield message, bytes(wkb)
            wkb.clear()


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
