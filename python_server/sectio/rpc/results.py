"""A Result as the messages that carry it, and back."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.frames import RGB, Frame
from sectio.models.card import ModelIdentity, Task
from sectio.options import Options
from sectio.result import Result, Section
from sectio.result import vocabulary as words
from sectio.result.scores import ClassRegion, TumorScores
from sectio.rpc.chunks import parse_geometry, split_geometry
from sectio.rpc.wire import sectio_pb2 as wire

TASKS: dict[int, Task] = {wire.TASK_TISSUE: "tissue", wire.TASK_TUMOR: "tumor"}
Object = wire.SlideObject


def model_message(identity: ModelIdentity, description: str = "") -> wire.Model:
    task = f"TASK_{identity.task.upper()}"
    return wire.Model(task=task, name=identity.name, sha256=identity.sha256, description=description)


def result_messages(result: Result, want_thumbnail: bool) -> Iterator[wire.SegmentResponse]:
    """The objects in chunks, and last the summary."""
    objects = list(_objects(result))
    for message, geometry in objects:
        red, green, blue = words.CLASS_COLORS.get(message.class_name, words.OTHER_CLASS_COLOR)
        message.color = red << 16 | green << 8 | blue
        for chunk in split_geometry(geometry):
            response = wire.SegmentResponse(object=message)
            response.object.geometry.CopyFrom(chunk)
            yield response
    summary = wire.Summary(
        object_count=len(objects),
        models=[model_message(identity) for identity in result.models],
        measurements=_measurements(words.tumor_measurements(result.tumor) if result.tumor else {}),
        suspicion=_suspicion(result.tumor),
        dropped_sections=result.dropped_sections,
        uncertain_fraction=result.uncertain_fraction,
        notices=result.notices,
        thumbnail_jpeg=_jpeg(result.thumbnail) if want_thumbnail and result.thumbnail is not None else b"",
    )
    yield wire.SegmentResponse(summary=summary)


def read_result(chunks: Sequence[Object], summary: wire.Summary, frame: Frame, options: Options) -> Result:
    objects = list(_joined(chunks))
    if len(objects) != summary.object_count:
        raise SectioError(f"The server announced {summary.object_count} objects, but sent {len(objects)}.")
    sections: list[Section] = []
    pen = MultiPolygon()
    for message, geometry in objects:
        if message.kind == Object.KIND_SECTION:
            sections.append(_section(message, geometry))
        elif message.kind == Object.KIND_REGION:
            regions = (*sections[-1].regions, ClassRegion(message.class_name, geometry))
            sections[-1] = replace(sections[-1], regions=regions)
        elif message.kind == Object.KIND_PEN:
            pen = geometry
    return Result(
        frame=frame,
        options=options,
        models=tuple(ModelIdentity(TASKS[model.task], model.name, model.sha256) for model in summary.models),
        sections=tuple(sections),
        pen=pen,
        dropped_sections=summary.dropped_sections,
        uncertain_fraction=summary.uncertain_fraction,
        tumor=_scores(summary, {each.name: each.value for each in summary.measurements}),
        notices=tuple(summary.notices),
        thumbnail=np.array(Image.open(io.BytesIO(summary.thumbnail_jpeg))) if summary.thumbnail_jpeg else None,
    )


def _objects(result: Result) -> Iterator[tuple[Object, MultiPolygon]]:
    for section in result.sections:
        message = Object(
            kind=Object.KIND_SECTION,
            class_name=words.TISSUE,
            section=section.number,
            fixed_id=section.fixed_id,
            measurements=_measurements(words.section_measurements(section)),
            suspicion=_suspicion(section.tumor),
        )
        yield message, section.geometry
        for region in section.regions:
            area = _measurements({words.AREA: result.frame.area_mm2(region.geometry)})
            message = Object(kind=Object.KIND_REGION, class_name=region.name, section=section.number, measurements=area)
            yield message, region.geometry
    if not result.pen.is_empty:
        area = _measurements({words.AREA: result.pen_area_mm2})
        yield Object(kind=Object.KIND_PEN, class_name=words.PEN, measurements=area), result.pen


def _measurements(values: dict[str, float]) -> list[wire.Measurement]:
    return [wire.Measurement(name=name, value=value) for name, value in values.items()]


def _suspicion(scores: TumorScores | None) -> wire.Suspicion | None:
    if scores is None:
        return None
    suspicion = wire.Suspicion(not_scored=scores.not_scored)
    if scores.most_suspicious_box is not None:
        left, top, right, bottom = scores.most_suspicious_box
        suspicion.most_suspicious.CopyFrom(wire.Box(left=left, top=top, right=right, bottom=bottom))
    return suspicion


def _jpeg(thumbnail: RGB) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(thumbnail).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def _joined(chunks: Iterable[Object]) -> Iterator[tuple[Object, MultiPolygon]]:
    wkb = bytearray()
    for message in chunks:
        wkb += message.geometry.wkb
        if not message.geometry.more:
            yield message, parse_geometry(bytes(wkb))
            wkb.clear()


def _section(message: Object, geometry: MultiPolygon) -> Section:
    values = {each.name: each.value for each in message.measurements}
    return Section(
        number=message.section,
        geometry=geometry,
        area_mm2=values.pop(words.AREA),
        fragments=round(values.pop(words.FRAGMENTS)),
        pen_area_mm2=values.pop(words.PEN_AREA),
        fixed_id=message.fixed_id or None,
        tumor=_scores(message, values),
    )


def _scores(message: Object | wire.Summary, values: dict[str, float]) -> TumorScores | None:
    if not message.HasField("suspicion"):
        return None
    suspicion, box = message.suspicion, message.suspicion.most_suspicious
    suffix = f" {words.AREA.lower()}"
    return TumorScores(
        class_areas_mm2={name.removesuffix(suffix): area for name, area in values.items() if name.endswith(suffix)},
        tumor_score=values.get(words.TUMOR_SCORE),
        tumor_stroma_ratio=values.get(words.TUMOR_STROMA_RATIO),
        largest_focus_mm2=values.get(words.LARGEST_FOCUS),
        most_suspicious_box=(box.left, box.top, box.right, box.bottom)
        if suspicion.HasField("most_suspicious")
        else None,
        not_scored=suspicion.not_scored or None,
    )
