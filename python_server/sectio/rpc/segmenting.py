"""The Segment call."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import shapely
from shapely import MultiPolygon

from sectio.errors import ResourceError, SectioError
from sectio.geometry.frames import Frame
from sectio.models.devices import choose_device
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.rpc.catalog import resolve_model
from sectio.rpc.levels import BlockCache
from sectio.rpc.link import Link
from sectio.rpc.outlines import checked_outline, receive_outlines
from sectio.rpc.results import result_messages
from sectio.rpc.status import check_protocol
from sectio.rpc.streamed import StreamedSlide
from sectio.rpc.turns import Turns
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.scope import FixedSection, Scope


async def segment_call(link: Link, turns: Turns, models: Path | None) -> None:
    async with link.patience():
        start: wire.Start = await link.receive("start")
        check_protocol(start.protocol)
        slide = StreamedSlide(link, BlockCache(), start.image)
        options = await asyncio.to_thread(_options, start.options, models)
        shapes = await receive_outlines(link, "shape", start.shape_count)

    def job() -> list[wire.SegmentResponse]:
        result = segment_slide(slide, options, _scope(shapes, slide.frame), link.progress)
        return list(result_messages(result, start.want_thumbnail))

    for response in await link.run(job, turns):
        await link.send(response)


def _options(chosen: wire.Options, models: Path | None) -> Options:
    device = chosen.device or Options.device
    try:
        choose_device(device)
    except ResourceError as error:
        # To a client, exhausted resources mean "try again", which would not help.
        raise SectioError(str(error)) from None
    return Options(
        model=resolve_model(chosen.model or Options.model, "tissue", models),
        tumor_model=resolve_model(chosen.tumor_model, "tumor", models) if chosen.tumor_model else None,
        device=device,
        keep_pen=chosen.keep_pen,
        min_section_mm2=chosen.min_section_mm2 if chosen.HasField("min_section_mm2") else Options.min_section_mm2,
        tta=chosen.tta,
    )


def _scope(shapes: Sequence[tuple[wire.Shape, bytes]], frame: Frame) -> Scope:
    within: list[MultiPolygon] = []
    fixed: dict[str, FixedSection] = {}
    for shape, wkb in shapes:
        if shape.role == wire.Shape.ROLE_WITHIN:
            within.append(checked_outline(wkb, frame, "A region to segment"))
        elif shape.role != wire.Shape.ROLE_FIXED_SECTION:
            raise SectioError("A shape has no role that this server knows.")
        elif not shape.id or shape.id in fixed:
            raise SectioError("Each fixed section needs an id of its own.")
        else:
            geometry = checked_outline(wkb, frame, "A fixed section")
            if geometry.is_empty:
                raise SectioError("A fixed section is empty.")
            fixed[shape.id] = FixedSection(shape.id, geometry)
    united = MultiPolygon(list(shapely.get_parts(shapely.union_all(within)))) if len(within) > 1 else None
    return Scope(within[0] if len(within) == 1 else united, tuple(fixed.values()))
