"""A tissue network with its card: from an overview to masks of tissue and marks."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import call
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from sectio.geometry.frames import RGB, Mask
from sectio.geometry.raster import tidy
from sectio.models.card import ModelCard, threshold_name
from sectio.models.devices import in_parallel
from sectio.models.loading import load_model
from sectio.models.tissue_network import LOGIT_STEPS, PROBABILITY, Cells, Inference, Logits, OverviewNetwork, level
from sectio.progress import Progress, ignore_progress
from sectio.result import ModelIdentity
from sectio.result.classes import BUBBLE, FOLD, PEN, TISSUE
from sectio.tissue.glass import white_balance
from sectio.tissue.merging import Joining
from sectio.tissue.microarray import GRID_UM, core_radius
from sectio.tissue.votes import Peaks

SMALLEST_HOLE_MM2 = 0.05
SMALLEST_FRAGMENT_MM2 = 0.005
SMALLEST_MARK_MM2 = 0.03
ON_TISSUE = (FOLD, BUBBLE)
"""Marks that count only where they spoil tissue. A bubble on bare glass is glass."""
PROBABILITY_STRIDE = 4
UNCERTAIN_SPOT_UM = 1000
SMALL_ISLAND_MM2 = 1
SURE_UNDER_INK = 0.75
THRESHOLDS = {
    "sure_share": 0.2,
    "sure_probability": 0.92,
    "small_sure_probability": 0.92,
    "smallest_mm2": SMALLEST_MARK_MM2,
    # The lightest that any channel of black ink is. 0 turns that rule off.
    "black_ink": 60,
    # A narrow window keeps small biopsies apart. The surplus peaks that it finds are merged afterwards.
    "bin_um": 128,
    "sigma_bins": 1,
    "window_bins": 5,
    "percentile": 0,
    **Joining()._asdict(),
}
"""Where neither the card nor its architecture gives another. A class's own threshold is then 0.5.

The first four can be given for one class, as in `fold_sure_share`. The smallest area applies to marks.
"""


class Sure(NamedTuple):
    """How much of an island must have how high a probability. A share of 0 keeps every island."""

    sure_share: float
    sure_probability: float
    small_sure_probability: float
    """Of an island under SMALL_ISLAND_MM2. Dust that is out of focus looks much like a pale biopsy."""


@dataclass(frozen=True)
class TissueMaps:
    tissue: Mask
    """Under marks too."""
    marks: Mapping[str, Mask]
    """One for each further class of the card."""
    cells: Cells
    peaks: Peaks
    uncertain_fraction: float = 0.0
    uncertain_spot: tuple[float, float] | None = None
    """In the overview's pixels."""
    probabilities: Mapping[str, Logits] = field(default_factory=dict)
    """By class, in 255ths and before any rule. Each value stands for PROBABILITY_STRIDE pixels on a side."""
    joining: Joining = field(default_factory=Joining)

    @property
    def pen(self) -> Mask:
        return self.marks[PEN] if PEN in self.marks else np.zeros_like(self.tissue)


class TissueModel:
    """Safe to share between threads."""

    def __init__(
        self, network: OverviewNetwork, card: ModelCard, identity: ModelIdentity, device: torch.device
    ) -> None:
        self.card, self.identity, self.um_per_px, self._device = card, identity, card.um_per_px, device
        of_classes = dict.fromkeys(map(threshold_name, card.classes), 0.5)
        self._thresholds = {**THRESHOLDS, **of_classes, **network.thresholds, **card.thresholds}
        self._network = copy.deepcopy(network).prepare(device)

    def predict(self, overview: RGB, progress: Progress = ignore_progress) -> TissueMaps:
        inference, thresholds = self._infer(overview, progress), self._thresholds
        logits = dict(zip(self.card.classes, inference.logits, strict=True))
        least = {name: thresholds[threshold_name(name)] for name in logits}
        probabilities = {name: _probabilities(each, inference.stride) for name, each in logits.items()}
        tissue = logits.pop(TISSUE)
        pen = logits[PEN] if PEN in logits else np.zeros_like(tissue)
        # Doubts are counted before they are erased, so that a slide with little else gets a second look.
        uncertain, spot = uncertainty(tissue, pen, UNCERTAIN_SPOT_UM / self.um_per_px, inference.stride)
        um_per_px = self.um_per_px * inference.stride
        sure = {name: Sure(*(self._limit(name, key) for key in Sure._fields)) for name in least}
        under_pen = pen[::2, ::2] >= 128  # Doubtful pen too, or tissue of a pen's colour would be neither.
        for name, mark in logits.items():
            erase_doubts(mark, least[name], sure[name], um_per_px)
        follow_black_ink(pen, tissue, overview, least.get(PEN, 0.5), thresholds["black_ink"])
        core = _smallest_core(tissue, least[TISSUE], um_per_px)
        erase_doubts(tissue, least[TISSUE], sure[TISSUE], um_per_px, under_pen, core)

        def masks() -> tuple[Mask, dict[str, Mask]]:
            size = overview.shape[0], overview.shape[1]
            found = tidy_tissue(_mask(tissue, least[TISSUE], inference.stride, size), self.um_per_px)
            marks = {name: _mask(mark, least[name], inference.stride, size) for name, mark in logits.items()}
            for name, mark in marks.items():
                if not mark.any():
                    continue
                if name == BUBBLE:
                    tidy(mark, 0, math.inf)  # The middle of a large one is out of its rim's sight.
                if name in ON_TISSUE:
                    mark &= found
                tidy_mark(mark, self.um_per_px, self._limit(name, "smallest_mm2"))
            return found, marks

        jobs: tuple[Callable[[], Any], ...] = (lambda: inference.cells(tissue), masks)
        cells, (found, marks) = (in_parallel if self._device.type == "cpu" else map)(call, jobs)
        peaks = Peaks(*(thresholds[name] for name in Peaks._fields))
        joining = Joining(*(thresholds[name] for name in Joining._fields))
        return TissueMaps(found, marks, cells, peaks, uncertain, spot, probabilities, joining)

    def logits(self, overview: RGB) -> Logits:
        """Of each class, before any rule, as bytes. See LOGIT_STEPS."""
        return self._infer(overview, ignore_progress).logits

    def _limit(self, class_name: str, key: str) -> float:
        return self._thresholds.get(f"{threshold_name(class_name)}_{key}", self._thresholds[key])

    def _infer(self, overview: RGB, progress: Progress) -> Inference:
        return self._network.infer(overview, white_balance(overview), self.um_per_px, self._thresholds, progress)


def load_tissue_model(name_or_path: str, device: torch.device) -> TissueModel:
    return load_model(TissueModel, name_or_path, "tissue", device)


def tidy_tissue(tissue: Mask, um_per_px: float) -> Mask:
    return tidy(tissue, SMALLEST_FRAGMENT_MM2 * 1e6 / um_per_px**2, SMALLEST_HOLE_MM2 * 1e6 / um_per_px**2)


def tidy_mark(mark: Mask, um_per_px: float, smallest_mm2: float = SMALLEST_MARK_MM2) -> Mask:
    return tidy(mark, smallest_mm2 * 1e6 / um_per_px**2, SMALLEST_MARK_MM2 * 1e6 / um_per_px**2)


def erase_doubts(
    logits: Logits,
    threshold: float,
    sure: Sure,
    um_per_px: float,
    hidden: Mask | None = None,
    smallest_core: float = math.inf,
) -> None:
    """Remove each island that the network is nowhere sure of: a smudge, a shadow, the halo of a stroke.

    `hidden`, at half the resolution of `logits`, is where ink hides so much that less will do. On a tissue microarray,
    an island of `smallest_core` pixels or more is a pale core or several, and stays.
    """
    coarse = logits[::2, ::2]
    # The highest of four, so that no hairline slips between the samples.
    present = cv2.dilate(logits, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2] >= level(threshold)
    if not present.any():
        return
    count, islands = cv2.connectedComponents(present.view(np.uint8))
    seen = np.zeros_like(present) if hidden is None else present & hidden & (coarse >= level(SURE_UNDER_INK))
    sizes = np.bincount(islands[present], minlength=count)
    of_large, of_small = (
        np.bincount(islands[seen | (coarse >= level(probability))], minlength=count)
        for probability in (sure.sure_probability, max(sure.sure_probability, sure.small_sure_probability))
    )
    sure_sizes = np.where(sizes * (2 * um_per_px) ** 2 < SMALL_ISLAND_MM2 * 1e6, of_small, of_large)
    doubtful = (sure_sizes < sure.sure_share * sizes) & (4 * sizes < smallest_core)
    if doubtful.any():
        erased = cv2.resize(
            doubtful.view(np.uint8).take(np.asarray(islands, np.int32)),
            None,
            fx=2,
            fy=2,
            interpolation=cv2.INTER_NEAREST,
        )
        erased = cv2.dilate(erased, np.ones((3, 3), np.uint8))
        logits[erased[: logits.shape[0], : logits.shape[1]] > 0] = 0


def _smallest_core(tissue: Logits, threshold: float, um_per_px: float) -> float:
    """A quarter of a typical core's pixels, and infinite unless the slide is a tissue microarray."""
    step = max(round(GRID_UM / um_per_px), 1)
    radius = core_radius(tissue[::step, ::step] >= level(threshold), step * um_per_px)
    return math.pi * (step * radius) ** 2 / 4 if radius else math.inf


def follow_black_ink(pen: Logits, tissue: Logits, overview: RGB, threshold: float, black_ink: float) -> None:
    """Extend pen along the near-black glass that it touches.

    Up close, a straight black stroke looks like the slide's rim. Pure black is left out: it fills unscanned areas.
    """
    found = pen >= level(threshold)
    if not found.any():
        return
    pixels = cv2.resize(overview, pen.shape[::-1], interpolation=cv2.INTER_NEAREST)
    black = (cv2.inRange(pixels, np.full(3, 4), np.full(3, int(black_ink))) > 0) & (tissue < 128) & ~found
    count, strokes = cv2.connectedComponents((found | black).view(np.uint8))
    is_pen = np.bincount(strokes[found], minlength=count) > 0
    pen[black] = np.where(is_pen[strokes[black].astype(np.intp)], 255, pen[black])


def _mask(logits: Logits, threshold: float, stride: int, size: tuple[int, int]) -> Mask:
    if logits.max() < level(threshold):
        return np.zeros(size, bool)
    enlarged = cv2.resize(logits, None, fx=stride, fy=stride, interpolation=cv2.INTER_LINEAR)
    return enlarged[: size[0], : size[1]] >= level(threshold)


def _probabilities(logits: Logits, stride: int) -> Logits:
    step = PROBABILITY_STRIDE // stride
    padded = cv2.copyMakeBorder(logits, 0, -len(logits) % step, 0, -logits.shape[1] % step, cv2.BORDER_REPLICATE)
    return np.asarray(
        cv2.resize(cv2.LUT(padded, PROBABILITY), None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    )


def uncertainty(tissue: Logits, pen: Logits, window_px: float, stride: int) -> tuple[float, tuple[float, float] | None]:
    """The share of the possible tissue that is undecided, and the middle of the window with the most of that.

    Outside pen, tissue is possible above a probability of 0.27, and undecided up to 0.73.
    """
    possible = (tissue[::2, ::2] > 128 - LOGIT_STEPS) & (pen[::2, ::2] < 128)
    undecided = possible & (tissue[::2, ::2] < 128 + LOGIT_STEPS)
    if not undecided.any():
        return 0.0, None
    points = (np.argwhere(undecided)[:, ::-1] + 0.25) * 2 * stride
    columns, rows = (points // window_px).astype(int).T
    windows = rows * (columns.max() + 1) + columns
    x, y = points[windows == np.bincount(windows).argmax()].mean(axis=0)
    return float(len(points) / np.count_nonzero(possible)), (float(x), float(y))
