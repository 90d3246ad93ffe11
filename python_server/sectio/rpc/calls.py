"""What the Segment and Train calls do, and the models that they may name."""

import asyncio
import logging
import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, cast, get_args

import shapely
from grpc import StatusCode
from shapely import MultiPolygon

from sectio.errors import ModelError, ResourceError, SectioError
from sectio.geometry.frames import Frame
from sectio.geometry.polygons import unite
from sectio.models.devices import choose_device
from sectio.models.folder import CARD, ModelFolder
from sectio.models.loading import Weights, named_models
from sectio.options import FixedSection, Options, Scope
from sectio.pipeline import segment_slide
from sectio.result import Task
from sectio.result.table import is_mark
from sectio.rpc.link import Link
from sectio.rpc.messages import CallError, joined, parse_geometry, read_facts, result_messages
from sectio.rpc.streamed import BlockCache, StreamedSlide
from sectio.rpc.turns import Turns
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.version import __version__

MOST_MINUTES = 7 * 24 * 60
MODEL_NAME = re.compile(r"\w([\w -]{0,62}[\w-])?")
WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)
MOST_OUTLINES = 10_000
MOST_MEBIBYTES = 64

log = logging.getLogger(__name__)


def offered_models(folder: Path | None) -> list[tuple[str, Weights]]:
    """Sectio's own models, then those in `folder` as it is now, by their folders' names. Clients never give a path."""
    offered = [(weights.card.name, weights) for weights in named_models()]
    for card in sorted(folder.resolve().glob(f"*/{CARD}")) if folder else ():
        try:
            offered.append((card.parent.name, ModelFolder.open(card.parent)))
        except (ModelError, OSError) as error:
            log.warning("A model is not offered: %s", error)
    return offered


def describe_model(name: str, weights: Weights) -> wire.Model:
    card = weights.card
    return wire.Model(task=card.task, name=name, sha256=weights.identity().sha256, description=card.description)


def _resolve_model(name: str, task: Task, folder: Path | None) -> str:
    """What the pipeline calls the offered model of this name."""
    offered = [offer for offer in offered_models(folder) if offer[1].card.task == task]
    matches = [weights for each, weights in offered if each.casefold() == name.strip().casefold()]
    if len(matches) > 1:
        raise SectioError(f"Two {task} models are named '{name.strip()}'. Rename the folder of the one that was added.")
    if not matches:
        names = ", ".join(each for each, _ in offered)
        raise CallError(StatusCode.NOT_FOUND, f"The server has no {task} model '{name[:80]}'. It offers: {names}.")
    was_added = folder is not None and matches[0].path.parent == folder.resolve()
    return str(matches[0].path) if was_added else matches[0].card.name


async def segment_call(link: Link, turns: Turns, models: Path | None) -> None:
    async with link.patience():
        start: wire.Start = await link.receive("start")
        _check_protocol(start.protocol)
        slide = StreamedSlide(link, BlockCache(), start.image)
        options = await asyncio.to_thread(_options, start.options, models)
        shapes = await _receive_outlines(link, "shape", start.shape_count)

    def job() -> list[wire.SegmentResponse]:
        result = segment_slide(slide, options, _scope(shapes, slide.frame), link.progress)
        return list(result_messages(result, start.want_pictures))

    for response in await link.run(job, turns):
        await link.send(response)


def _check_protocol(protocol: int) -> None:
    if protocol != wire.PROTOCOL_VERSION:
        older = "client" if protocol < wire.PROTOCOL_VERSION else "server"
        raise CallError(
            StatusCode.FAILED_PRECONDITION,
            f"The versions differ: the server (Sectio {__version__}) speaks protocol {wire.PROTOCOL_VERSION}, "
            f"and the client {protocol}. Update the {older}.",
        )


def _device(chosen: str) -> str:
    try:
        choose_device(chosen or Options.device)
    except ResourceError as error:
        # To a client, exhausted resources mean "try again", which would not help.
        raise SectioError(str(error)) from None
    return chosen or Options.device


def _options(chosen: wire.Options, models: Path | None) -> Options:
    return Options(
        model=_resolve_model(chosen.model or Options.model, "tissue", models),
        tumor_model=_resolve_model(chosen.tumor_model, "tumor", models) if chosen.tumor_model else None,
        device=_device(chosen.device),
        keep_pen=chosen.keep_pen,
        min_section_mm2=chosen.min_section_mm2 if chosen.HasField("min_section_mm2") else Options.min_section_mm2,
        tta=chosen.tta,
        sections=chosen.sections or Options.sections,
        blur=chosen.blur,
    )


def _scope(shapes: Sequence[tuple[wire.Shape, bytes]], frame: Frame) -> Scope:
    within: list[MultiPolygon] = []
    excluded: list[MultiPolygon] = []
    fixed: dict[str, FixedSection] = {}
    cores: dict[str, MultiPolygon] = {}
    marks: dict[str, MultiPolygon] = {}
    for shape, wkb in shapes:
        match shape.role:
            case wire.Shape.ROLE_WITHIN:
                within.append(_checked_outline(wkb, frame, "A region to segment"))
            case wire.Shape.ROLE_EXCLUDED:
                excluded.append(_checked_outline(wkb, frame, "An area to leave out"))
            case wire.Shape.ROLE_MARK:
                if not is_mark(shape.id):
                    raise SectioError("A mark's class ends in a star.")
                marks[shape.id] = _checked_outline(wkb, frame, "A mark")
            case wire.Shape.ROLE_CORE:
                cores[shape.id] = _named_outline(shape.id, cores, wkb, frame, "core")
            case wire.Shape.ROLE_FIXED_SECTION:
                geometry = _named_outline(shape.id, fixed, wkb, frame, "fixed section")
                fixed[shape.id] = FixedSection(shape.id, geometry, **read_facts(shape.facts))
            case _:
                raise SectioError("A shape has no role that this server knows.")
    return Scope(
        unite(within) if within else None, tuple(fixed.values()), unite(excluded) if excluded else None, cores, marks
    )


def _named_outline(name: str, taken: Container[str], wkb: bytes, frame: Frame, what: str) -> MultiPolygon:
    if not name or name in taken:
        raise SectioError(f"Each {what} needs an id of its own.")
    geometry = _checked_outline(wkb, frame, f"A {what}")
    if geometry.is_empty:
        raise SectioError(f"A {what} is empty.")
    return geometry


async def train_call(link: Link, turns: Turns, models: Path) -> None:
    async with link.patience():
        start: wire.TrainStart = await link.receive("start")
        _check_protocol(start.protocol)
        _check_request(start)
        _new_folder(start.name, models)
        device = await asyncio.to_thread(_device, start.device)
        cache = BlockCache()
        slides = [_slide(link, cache, image, index) for index, image in enumerate(start.images)]
        labels = await _receive_outlines(link, "label", start.label_count)

    def job() -> wire.TrainSummary:
        # A server that only segments never loads the training code.
        from sectio.training.finetune import fine_tune
        from sectio.training.labels import LabelledSlide

        # The name may have been taken while this call waited.
        out = _new_folder(start.name, models)
        outlines = _labels(start.images, slides, labels)
        labelled = [
            LabelledSlide(image.name, image.case_id or f"image {at + 1}: {image.name}", slides[at], outlines[at])
            for at, image in enumerate(start.images)
        ]
        comparison = fine_tune(cast(Task, start.task), labelled, out, start.minutes, device, link.progress)
        model = describe_model(out.name, ModelFolder.open(out))
        return wire.TrainSummary(model=model, improved=comparison.improved, report=comparison.report)

    await link.send(wire.TrainResponse(summary=await link.run(job, turns)))


def _check_request(start: wire.TrainStart) -> None:
    if start.task not in get_args(Task):
        raise SectioError("Choose what to train: tissue or tumor.")
    if not 0 < start.minutes <= MOST_MINUTES:
        raise SectioError(f"Training takes more than 0 and at most {MOST_MINUTES:,} minutes, not {start.minutes:g}.")
    if not start.images:
        raise SectioError("There are no reviewed images to train on.")


def _new_folder(name: str, models: Path) -> Path:
    """With no dot, slash or colon in it, a name cannot leave the models' folder."""
    name = name.strip()
    if not MODEL_NAME.fullmatch(name) or WINDOWS_DEVICE.fullmatch(name):
        raise SectioError(
            "A model's name has up to 64 letters, digits, spaces, '-' and '_', starts with a letter or digit, "
            "and is none that Windows reserves, such as NUL."
        )
    taken = {card.parent.name.casefold() for card in models.glob(f"*/{CARD}")}
    taken |= {weights.card.name for weights in named_models()}
    out = models.resolve() / name
    # A plain folder without a card is an interrupted run, which goes on.
    if name.casefold() in taken or out.is_symlink() or out.is_file():
        raise CallError(StatusCode.ALREADY_EXISTS, f"There is already a model '{name}'. Choose another name.")
    return out


def _slide(link: Link, cache: BlockCache, image: wire.TrainImage, index: int) -> StreamedSlide:
    try:
        return StreamedSlide(link, cache, image.image, index)
    except SectioError as error:
        raise SectioError(f"{image.name}: {error}") from None


def _labels(
    images: Sequence[wire.TrainImage], slides: Sequence[StreamedSlide], labels: Sequence[tuple[wire.Label, bytes]]
) -> list[list[tuple[str, MultiPolygon]]]:
    outlines: list[list[tuple[str, MultiPolygon]]] = [[] for _ in images]
    for label, wkb in labels:
        if label.image >= len(images):
            raise SectioError(f"A label belongs to image {label.image}, but there are only {len(images)}.")
        what = f"An annotation of class '{label.class_name}' on {images[label.image].name}"
        outlines[label.image].append((label.class_name, _checked_outline(wkb, slides[label.image].frame, what)))
    return outlines


async def _receive_outlines(link: Link, kind: str, count: int) -> list[tuple[Any, bytes]]:
    """Each Shape or Label with its joined WKB. Parsing takes time, so it waits for the call's turn."""
    if count > MOST_OUTLINES:
        raise SectioError(f"One call takes at most {MOST_OUTLINES:,} outlines, not {count:,}.")
    chunks, received = [], 0
    while count:
        chunks.append(message := await link.receive(kind))
        count -= not message.geometry.more
        if (received := received + message.ByteSize()) > MOST_MEBIBYTES << 20:
            raise SectioError(f"The outlines take over {MOST_MEBIBYTES} MiB. Simplify them, or send fewer.")
    return list(joined(chunks))


def _checked_outline(wkb: bytes, frame: Frame, what: str) -> MultiPolygon:
    """A valid outline that strays from the image by no more than the image's own size."""
    geometry = parse_geometry(wkb)
    if not geometry.is_valid:
        raise SectioError(f"{what} is not a valid polygon: {shapely.is_valid_reason(geometry)}.")
    reach = max(frame.width, frame.height)
    left, top, right, bottom = geometry.bounds
    if min(left, top) < -reach or right > frame.width + reach or bottom > frame.height + reach:
        raise SectioError(f"{what} reaches far outside the image.")
    return geometry
