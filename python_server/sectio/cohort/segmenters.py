"""Who runs the networks: this process or a server. Either is pickled and sent to a worker process."""

import os
from dataclasses import dataclass
from typing import Protocol

from sectio.errors import ModelError, ResourceError
from sectio.models.card import ModelIdentity, Task
from sectio.options import Options
from sectio.progress import Progress
from sectio.result import Result
from sectio.rpc.transport import TOKEN_VARIABLE
from sectio.slides.slide import Slide


@dataclass(frozen=True)
class Setup:
    models: tuple[ModelIdentity, ...]
    most_jobs: int
    """How many slides at once are worth it, given cores and memory enough."""


class Segmenter(Protocol):
    def check(self, options: Options) -> Setup:
        """Raises `SectioError` if no slide could be segmented with these options."""

    def segment(self, slide: Slide, options: Options, progress: Progress) -> Result: ...


class LocalSegmenter:
    def check(self, options: Options) -> Setup:
        from sectio.loading import find_weights
        from sectio.models.devices import choose_device
        from sectio.published import tissue_network, tumor_network

        # Each process holds the GPU's memory for itself, and two keep it busy while they take turns to read.
        most_jobs = 16 if choose_device(options.device).type == "cpu" else 2
        chosen = [find_weights(options.model, "tissue")]
        if options.tumor_model:
            chosen.append(find_weights(options.tumor_model, "tumor"))
        # The papers' networks need many times a job's share of memory.
        if any(each.card.architecture in (tissue_network.ARCHITECTURE, tumor_network.ARCHITECTURE) for each in chosen):
            most_jobs = 1
        return Setup(tuple(each.identity() for each in chosen), most_jobs)

    def segment(self, slide: Slide, options: Options, progress: Progress) -> Result:
        from sectio.pipeline import segment_slide

        return segment_slide(slide, options, progress=progress)


@dataclass(frozen=True)
class RemoteSegmenter:
    address: str

    def check(self, options: Options) -> Setup:
        from sectio.rpc.client import describe_server
        from sectio.rpc.results import TASKS

        server = describe_server(self.address, _token())
        if options.device.strip().lower().partition(":")[0] not in ("auto", *server.devices):
            choices = ", ".join(("auto", *server.devices))
            raise ResourceError(f"The server has no device '{options.device}'. Choose from: {choices}.")
        offered = [ModelIdentity(TASKS[model.task], model.name, model.sha256) for model in server.models]
        models = [_pick(offered, "tissue", options.model)]
        if options.tumor_model is not None:
            models.append(_pick(offered, "tumor", options.tumor_model))
        return Setup(tuple(models), most_jobs=2)

    def segment(self, slide: Slide, options: Options, progress: Progress) -> Result:
        from sectio.rpc.client import segment_remote

        return segment_remote(slide, options, self.address, _token(), progress=progress)


def _token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "")


def _pick(offered: list[ModelIdentity], task: Task, name: str) -> ModelIdentity:
    by_name = {model.name.lower(): model for model in offered if model.task == task}
    if name.lower() not in by_name:
        raise ModelError(f"The server has no {task} model '{name}'. Choose from: {', '.join(by_name)}.")
    return by_name[name.lower()]
