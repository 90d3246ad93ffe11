"""The old model and the new one on the held-out slides: a table, a verdict and pictures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from sectio.geometry.frames import RGB
from sectio.result.table import Color
from sectio.training.metrics import format_table

ERROR = "Error"
"""The one figure that decides the verdict."""
LEAST_GAIN, LEAST_SHARE_GAINED = 0.002, 0.05
MOST_PICTURES = 12
PANEL_PX = 800


@dataclass(frozen=True)
class Picture:
    image: RGB
    """The slide with your labels."""
    predicted: RGB
    legend: Mapping[str, Color]


@dataclass(frozen=True)
class Evaluation:
    """Of one model."""

    figures: dict[str, float]
    pictures: dict[str, Picture] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    improved: bool
    report: str


def compare(before: Evaluation, after: Evaluation, old_name: str, title: str) -> Comparison:
    old, new = before.figures[ERROR], after.figures[ERROR]
    improved = old - new >= max(LEAST_GAIN, LEAST_SHARE_GAINED * old)
    change = f"on the held-out slides, the error went from {old:.4f} to {new:.4f}"
    if improved:
        verdict = f"The new model is better than '{old_name}': {change}."
    else:
        verdict = f"The new model is no better than '{old_name}': {change}. Keep using '{old_name}'."
    table = format_table(title, {"Before": before.figures, "After": after.figures})
    return Comparison(improved, f"{table}\n\n{verdict}")


def paint(image: RGB, labels: NDArray[np.integer], colors: Sequence[Color]) -> RGB:
    """At most PANEL_PX large. Label 0 stays as it is, and label n is tinted and outlined with color n - 1."""
    zoom = min(1, PANEL_PX / max(labels.shape))
    size = [max(1, round(side * zoom)) for side in labels.shape[::-1]]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    codes = cv2.resize(labels.astype(np.uint16), size, interpolation=cv2.INTER_NEAREST_EXACT)
    border = cv2.morphologyEx(codes, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    strength = ((codes > 0) * np.where(border, 1, 0.3))[..., None]
    return (small + strength * (np.array([(0, 0, 0), *colors])[codes.astype(int)] - small)).astype(np.uint8)


def write_comparison(model: Path, report: str, before: Evaluation, after: Evaluation) -> Path:
    """Beside the model and not in it: the pictures and names of slides must not travel with a model that is shared."""
    names = (f"{model.name}.comparison{f'-{number}' if number > 1 else ''}" for number in count(1))
    folder = next(path for path in map(model.with_name, names) if not path.exists())
    folder.mkdir()
    (folder / "report.txt").write_text(report, encoding="utf-8", errors="replace")
    for number, (name, new) in enumerate(after.pictures.items(), start=1):
        old, stem = before.pictures[name], re.sub(r"[^\w-]+", "_", name)[-80:]
        panels = {"Your labels": new.image, "Before": old.predicted, "After": new.predicted}
        _sheet(panels, {**old.legend, **new.legend}).save(folder / f"{number:02}-{stem}.png")
    return folder


def _sheet(panels: Mapping[str, RGB], legend: Mapping[str, Color]) -> Image.Image:
    height, width = next(iter(panels.values())).shape[:2]
    step = max(width, 150) + 10
    sheet = Image.new("RGB", (len(panels) * step + 220, max(height, 26 * len(legend)) + 50), "white")
    draw = ImageDraw.Draw(sheet)
    for index, (title, panel) in enumerate(panels.items()):
        draw.text((10 + index * step, 8), title, "black", font_size=20)
        sheet.paste(Image.fromarray(panel), (10 + index * step, 40))
    for index, (name, color) in enumerate(legend.items()):
        left, top = len(panels) * step + 10, 40 + 26 * index
        draw.rectangle((left, top, left + 18, top + 18), color)
        draw.text((left + 26, top), name, "black", font_size=16)
    return sheet
