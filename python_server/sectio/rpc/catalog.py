"""The models that a server offers. Clients choose among them by name, and never give a path."""

import logging
from dataclasses import replace
from pathlib import Path

from grpc import StatusCode

from sectio.errors import ModelError
from sectio.models.card import Task
from sectio.models.folder import BUNDLED, CARD, ModelFolder
from sectio.rpc.results import model_message
from sectio.rpc.status import CallError
from sectio.rpc.wire import sectio_pb2 as wire

log = logging.getLogger(__name__)


def offered_models(folder: Path | None) -> list[ModelFolder]:
    """The bundled models, then those in `folder` as it is now. Each goes by its own folder's name."""
    offered: dict[str, ModelFolder] = {}
    for parent in filter(None, (BUNDLED, folder)):
        for path in sorted(card.parent for card in parent.resolve().glob(f"*/{CARD}")):
            if path.name.casefold() in offered:
                log.warning("%s is not offered: another model has its name.", path)
                continue
            try:
                offered[path.name.casefold()] = ModelFolder.open(path)
            except (ModelError, OSError) as error:
                log.warning("A model is not offered: %s", error)
    return list(offered.values())


def resolve_model(name: str, task: Task, folder: Path | None) -> str:
    """What the pipeline calls the offered model of this name."""
    offered = [model.path for model in offered_models(folder) if model.card.task == task]
    for path in offered:
        if path.name.casefold() == name.strip().casefold():
            return path.name if path.parent == BUNDLED.resolve() else str(path)
    names = ", ".join(path.name for path in offered) or "none"
    raise CallError(StatusCode.NOT_FOUND, f"The server has no {task} model '{name[:80]}'. It offers: {names}.")


def describe_model(model: ModelFolder) -> wire.Model:
    return model_message(replace(model.identity(), name=model.path.name), model.card.description)
