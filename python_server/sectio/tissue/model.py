"""A tissue network with its card: from an overview to masks of tissue and marks."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import call
from typing import Any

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
from sectio.tissue.microarray import GRID_UM, core_radius
from sectio.tissue.votes import Peaks

SMALLEST_HOLE_MM2 = 0.05
SMALLEST_FRAGMENT_MM2 = 0.005
SMALLEST_MARK_MM2 = 0.03
"""Unless the card gives another, as `fold_mm2`."""
ON_TISSUE = (FOLD, BUBBLE)
"""Marks that count only where they spoil tissue. A bubble on bare glass is glass."""
PROBABILITY_STRIDE = 4
SURE_PROBABILITY = 0.92
UNCERTAIN_SPOT_UM = 1000
THRESHOLDS = {
    # How much of an island must be sure, and the lightest that any channel of black ink is. 0 turns either rule off.
    "sure_share": 0.2,
    "black_ink": 60,
    # A narrow window keeps small biopsies apart. The surplus peaks that it finds are merged afterwards.
    "bin_um": 128,
    "sigma_bins": 1,
    "window_bins": 5,
    "percentile": 0,
}
"""Where neither the card nor its architecture gives another. A class's own threshold is then 0.5."""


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
        for name, mark in logits.items():
            erase_doubts(mark, least[name], thresholds["sure_share"])
        follow_black_ink(pen, tissue, overview, least.get(PEN, 0.5), thresholds["black_ink"])
        under_pen = pen[::2, ::2] >= level(least.get(PEN, 0.5))
        core_area = _core_area(tissue, least[TISSUE], self.um_per_px * inference.stride)
        erase_doubts(tissue, least[TISSUE], thresholds["sure_share"], under_pen, core_area)

        def masks() -> tuple[Mask, dict[str, Mask]]:
            size = overview.shape[0], overview.shape[1]
            found = tidy_tissue(_mask(tissue, least[TISSUE], inference.stride, size), self.um_per_px)
            marks = {name: _mask(mark, least[name], inference.stride, size) for name, mark in logits.items()}
            for name, mark in marks.items():
                if name in ON_TISSUE:
                    mark &= found
                tidy_mark(mark, self.um_per_px, thresholds.get(f"{threshold_name(name)}_mm2", SMALLEST_MARK_MM2))
            return found, marks

        jobs: tuple[Callable[[], Any], ...] = (lambda: inference.cells(tissue), masks)
        cells, (found, marks) = (in_parallel if self._device.type == "cpu" else map)(call, jobs)
        peaks = Peaks(*(thresholds[name] for name in Peaks._fields))
        return TissueMaps(found, marks, cells, peaks, uncertain, spot, probabilities)

    def logits(self, overview: RGB) -> Logits:
        """Of each class, before any rule, as bytes. See LOGIT_STEPS."""
        return self._infer(overview, ignore_progress).logits

    def _infer(self, overview: RGB, progress: Progress) -> Inference:
        return self._network.infer(overview, white_balance(overview), self.um_per_px, self._thresholds, progress)


def load_tissue_model(name_or_path: str, device: torch.device) -> TissueModel:
    return load_model(TissueModel, name_or_path, "tissue", device)


def tidy_tissue(tissue: Mask, um_per_px: float) -> Mask:
    return tidy(tissue, SMALLEST_FRAGMENT_MM2 * 1e6 / um_per_px**2, SMALLEST_HOLE_MM2 * 1e6 / um_per_px**2)


def tidy_mark(mark: Mask, um_per_px: float, smallest_mm2: float = SMALLEST_MARK_MM2) -> Mask:
    return tidy(mark, smallest_mm2 * 1e6 / um_per_px**2, SMALLEST_MARK_MM2 * 1e6 / um_per_px**2)


def erase_doubts(
    logits: Logits, threshold: float, sure_share: float, hidden: Mask | None = None, core_area: float = 0
) -> None:
    """Remove each island that the network is nowhere sure of: a smudge, a shadow, the halo of a stroke.

    `hidden`, at half the resolution of `logits`, is where being sure does not count. On a tissue microarray, an
    island about as large as `core_area` is a pale core, and stays.
    """
    coarse = logits[::2, ::2]
    present = coarse >= level(threshold)
    count, islands = cv2.connectedComponents(present.view(np.uint8))
    sure = coarse >= level(SURE_PROBABILITY)
    if hidden is not None:
        sure &= ~hidden
    sizes, sure_sizes = (np.bincount(islands[where], minlength=count) for where in (present, sure))
    doubtful = (sure_sizes < sure_share * sizes) & ~((4 * sizes > core_area / 4) & (4 * sizes < 2 * core_area))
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


def _core_area(tissue: Logits, threshold: float, um_per_px: float) -> float:
    """In pixels of `tissue`. 0 unless the slide is a tissue microarray."""
    step = max(round(GRID_UM / um_per_px), 1)
    return math.pi * (step * (core_radius(tissue[::step, ::step] >= level(threshold), step * um_per_px) or 0)) ** 2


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
    pen[black] = np.where(is_pen[strokes[black].astype(np.intp)], level(SURE_PROBABILITY), pen[black])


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
