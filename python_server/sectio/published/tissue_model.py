"""Runs the tissue paper's network as its authors do: on the whole overview at once, and in full precision."""

import getpass
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from pydantic import BaseModel, Field
from torch import Tensor
from torch.nn import functional

from sectio.errors import ModelError
from sectio.geometry.frames import RGB
from sectio.models.card import ModelCard, ModelIdentity
from sectio.models.memory import require_memory
from sectio.progress import Progress, ignore_progress
from sectio.published.tissue_network import ARCHITECTURE, DISTANCE_UNIT_PX, PaperTissueNetwork
from sectio.result.vocabulary import PEN, TISSUE
from sectio.tissue.maps import TissueMaps, tidy_pen, tidy_tissue
from sectio.tissue.votes import PAPER_PEAKS, Peaks

BYTES_PER_PIXEL_AND_FILTER = 45
"""Measured on the CPU, with a tenth to spare."""
PAPER_CARD = ModelCard(
    name="paper",
    task="tissue",
    architecture=ARCHITECTURE,
    um_per_px=8,
    classes=(TISSUE, PEN),
    thresholds={"tissue": 0.5, "pen": 0.5, "padding": 1, "distance_unit_px": DISTANCE_UNIT_PX, **asdict(PAPER_PEAKS)},
)


class _Thresholds(BaseModel):
    tissue: float = Field(gt=0, lt=1)
    pen: float = Field(gt=0, lt=1)
    padding: float = Field(ge=0, le=1)
    distance_unit_px: float = Field(gt=0, le=1e4)
    bin_um: float = Field(ge=8, le=1e4)
    sigma_bins: float = Field(ge=0, le=100)
    window_bins: int = Field(ge=1, le=1000)
    percentile: float = Field(ge=0, le=100)


class PaperTissueModel:
    def __init__(self, card: ModelCard, identity: ModelIdentity, device: torch.device) -> None:
        """With random weights, until some are loaded into `network`."""
        self.identity, self.um_per_px, self._device = identity, card.um_per_px, device
        try:
            self._settings = _Thresholds.model_validate(card.thresholds)
            self.network = PaperTissueNetwork(**card.settings).to(device).eval()
        except (TypeError, ValueError) as error:
            cause = " ".join(str(error).splitlines()[:3])
            raise ModelError(f"The model '{card.name}' has unusable settings: {cause}") from error

    @torch.inference_mode()
    def predict(self, overview: RGB, progress: Progress = ignore_progress) -> TissueMaps:
        settings = self._settings
        with _one_at_a_time(progress):
            tissue, pen, distances = self._outputs(overview, progress)
        tissue, pen = tissue[0].sigmoid(), pen[0].sigmoid()
        doubt = tissue[(pen < settings.pen) & (tissue > 0.27)]
        return TissueMaps(
            tissue=tidy_tissue((tissue >= settings.tissue).contiguous().numpy(), self.um_per_px),
            pen=tidy_pen((pen >= settings.pen).contiguous().numpy(), self.um_per_px),
            cell=1,
            distances=(distances * settings.distance_unit_px).numpy(),
            seams=None,
            uncertain_fraction=float((doubt < 0.73).float().mean()) if len(doubt) else 0.0,
            paper_peaks=Peaks(settings.bin_um, settings.sigma_bins, settings.window_bins, settings.percentile),
        )

    def _outputs(self, overview: RGB, progress: Progress) -> list[Tensor]:
        height, width = overview.shape[:2]
        rows, columns = -height % self.network.multiple, -width % self.network.multiple
        require_memory(
            (height + rows) * (width + columns) * self.network.filters * BYTES_PER_PIXEL_AND_FILTER,
            self._device,
            f"The model '{self.identity.name}' cannot work in tiles, so for this overview of {width} x {height} px it",
            "Use the bundled model, or a machine with more memory.",
        )
        progress("Finding tissue", 0)
        top, left = rows // 2, columns // 2
        rgb = torch.tensor(overview, device=self._device).permute(2, 0, 1)[None] / 255
        padded = functional.pad(rgb, (left, columns - left, top, rows - top), value=self._settings.padding)
        outputs = self.network(padded.contiguous(), lambda fraction: progress("Finding tissue", fraction))
        return [output[0, :, top : top + height, left : left + width].cpu() for output in outputs]


@contextmanager
def _one_at_a_time(progress: Progress) -> Iterator[None]:
    """Across threads and a cohort's workers, each of which would otherwise count on the same free memory."""
    lock = FileLock(Path(tempfile.gettempdir()) / f"sectio-{getpass.getuser()}-paper-network.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            progress("Waiting for memory", 0)
    try:
        yield
    finally:
        lock.release()
