"""The `train` slides as samples: their diagnosis says what they cannot hold, and model-labelled regions say more."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB, Mask, Region
from sectio.training.tumor.files import MODEL_LABELLED, UM_PER_PX, Row, read_rgb, read_rows
from sectio.training.tumor.labels import CODES, SETS
from sectio.training.tumor.samples import Sample

_ELSEWHERE = {"benign": CODES["benign"], "adenoma": CODES["not carcinoma"], "carcinoma": 0}
_MAY_BE_CLEAR = ("fat", "submucosa", "connective", "mucin", "glass")
BLOCK_PX = 768
# Levels of the smoothed image that tell apart what is too fine to outline in a carcinoma.
PALE_GREEN = 172
DARK_RED = 122


def slide_samples(data: Path) -> Iterator[Sample]:
    """The labelled blocks of each slide. Those of a slide without carcinoma are weak negatives too."""
    for row in read_rows(data / "slides" / "manifest.csv", split="train"):
        rgb = read_rgb(data / "slides" / f"{row['id']}.tif")
        labels = slide_labels(rgb, row["label"], read_rows(MODEL_LABELLED / "slide_regions.csv", slide=row["id"]))
        weak, source = (None, "carcinoma slides") if row["label"] == "carcinoma" else (False, "other slides")
        for block in Region(0, 0, rgb.shape[1], len(rgb), UM_PER_PX).blocks(BLOCK_PX):
            box = np.s_[block.y : block.y + block.height, block.x : block.x + block.width]
            if np.mean(labels[box] > CODES["glass"]) > 0.01:
                yield Sample(rgb[box].copy(), labels[box].copy(), SETS, weak, source, row["id"])
        yield from _invasive_glands(rgb, labels, row["id"])


def _invasive_glands(rgb: RGB, labels: NDArray[np.uint8], scanner: str) -> Iterator[Sample]:
    """A source of its own, since nothing else shows carcinoma as these scanners do."""
    for block in Region(0, 0, rgb.shape[1], len(rgb), UM_PER_PX).blocks(BLOCK_PX // 4):
        box = np.s_[block.y : block.y + block.height, block.x : block.x + block.width]
        if np.isin(labels[box], (CODES["carcinoma"], CODES["solid carcinoma"])).mean() > 0.12:
            yield Sample(rgb[box].copy(), labels[box].copy(), SETS, None, "invasive glands", scanner)


def slide_labels(rgb: RGB, diagnosis: str, regions: list[Row]) -> NDArray[np.uint8]:
    clear = clear_areas(rgb, float(np.percentile(rgb[::16, ::16, 1], 90)))
    labels = np.full(clear.shape, _ELSEWHERE[diagnosis], np.uint8)
    if diagnosis != "carcinoma":
        labels[clear] = CODES["glass"]
    for region in regions:
        points = np.array(region["polygon"].split(), np.int32).reshape(-1, 2)
        left, top, width, height = cv2.boundingRect(points)
        box = np.s_[top : top + height, left : left + width]
        inside = cv2.fillPoly(np.zeros_like(labels[box]), [points - (left, top)], (1,)) > 0
        np.copyto(labels[box], _region_labels(region["label"], rgb[box], clear[box]), where=inside)
    return labels


def clear_areas(rgb: RGB, glass_green: float) -> Mask:
    """Unstained stretches that are wider than a goblet cell or a narrow lumen."""
    clear = cv2.blur(np.ascontiguousarray(rgb[..., 1]), (3, 3)) > glass_green - 12
    return cv2.morphologyEx(clear.view(np.uint8), cv2.MORPH_OPEN, np.ones((13, 13), np.uint8)) > 0


def _region_labels(label: str, rgb: RGB, clear: Mask) -> NDArray[np.uint8]:
    labels = np.full(clear.shape, CODES[label.removeprefix("dense ")], np.uint8)
    if label.endswith("invasive"):
        smooth = cv2.GaussianBlur(rgb, (0, 0), 3)
        labels[smooth[..., 1] > PALE_GREEN] = CODES["mucin pool"]
        labels[smooth[..., 0] < DARK_RED] = CODES["carcinoma" if label == "dense invasive" else "solid carcinoma"]
    elif label not in _MAY_BE_CLEAR:
        labels[clear] = CODES["empty"]
    return labels
