"""The Train call."""

import re
from collections.abc import Sequence
from pathlib import Path

from grpc import StatusCode
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.models.folder import BUNDLED, CARD, ModelFolder
from sectio.rpc.catalog import describe_model
from sectio.rpc.levels import BlockCache
from sectio.rpc.link import Link
from sectio.rpc.outlines import checked_outline, receive_outlines
from sectio.rpc.results import TASKS
from sectio.rpc.status import CallError, check_protocol
from sectio.rpc.streamed import StreamedSlide
from sectio.rpc.turns import Turns
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.training.labels import LabelledSlide
from sectio.training.finetune import fine_tune

MOST_MINUTES = 7 * 24 * 60
MODEL_NAME = re.compile(r"\w([\w -]{0,62}[\w-])?")
WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)


async def train_call(link: Link, turns: Turns, models: Path) -> None:
    async with link.patience():
        start: wire.TrainStart = await link.receive("start")
        check_protocol(start.protocol)
        _check_request(start)
        _new_folder(start.name, models)
        cache = BlockCache()
        slides = [_slide(link, cache, image, index) for index, image in enumerate(start.images)]
        labels = await receive_outlines(link, "label", start.label_count)

    def job() -> wire.TrainSummary:
        # The name may have been taken while this call waited.
        out = _new_folder(start.name, models)
        examples = _examples(start.images, slides, labels)
        comparison = fine_tune(TASKS[start.task], examples, out, start.minutes, "auto", link.progress)
        model = describe_model(ModelFolder.open(out))
        return wire.TrainSummary(model=model, improved=comparison.improved, report=comparison.report)

    await link.send(wire.TrainResponse(summary=await link.run(job, turns)))


def _check_request(start: wire.TrainStart) -> None:
    if start.task not in TASKS:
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
    taken = {card.parent.name.casefold() for parent in (BUNDLED, models) for card in parent.glob(f"*/{CARD}")}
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


def _examples(
    images: Sequence[wire.TrainImage], slides: Sequence[StreamedSlide], labels: Sequence[tuple[wire.Label, bytes]]
) -> list[LabelledSlide]:
    outlines: list[list[tuple[str, MultiPolygon]]] = [[] for _ in images]
    for label, wkb in labels:
        if label.image >= len(images):
            raise SectioError(f"A label belongs to image {label.image}, but there are only {len(images)}.")
        what = f"An annotation of class '{label.class_name}' on {images[label.image].name}"
        outlines[label.image].append((label.class_name, checked_outline(wkb, slides[label.image].frame, what)))
    return [
        LabelledSlide(image.name, image.case_id or f"image {index + 1}: {image.name}", slides[index], outlines[index])
        for index, image in enumerate(images)
    ]
