"""Labelled overview images, and the folder format that holds them."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sectio.errors import SectioError
from sectio.geometry.frames import RGB, Mask

MANIFEST = "manifest.csv"
LAST_SECTION = 200
PEN_LABEL = 253
UNSURE_LABEL = 255


@dataclass(frozen=True)
class Overview:
    name: str
    case: str
    image: RGB
    um_per_px: float
    labels: NDArray[np.uint8]
    """0 is glass, 1 to LAST_SECTION a section; or PEN_LABEL or UNSURE_LABEL."""
    sections_certain: bool = True
    fat: Mask | None = None
    stain: str = ""
    weight: float = 1.0
    """How often training draws it, relative to others of its size."""

    @property
    def tissue(self) -> Mask:
        return (self.labels > 0) & (self.labels <= LAST_SECTION)


def read_overviews(folder: Path, split: str) -> list[Overview]:
    """One split of a folder with manifest.csv, images/ and labels/. Images with no pixel size are left out.

    The split "unlabelled" comes with every pixel unsure.
    """
    try:
        with (folder / MANIFEST).open(encoding="utf-8-sig", newline="") as manifest:
            rows = [row for row in csv.DictReader(manifest) if row["split"] == split and row["um_per_px"]]
        return [_read_row(folder, row) for row in rows]
    except KeyError as error:
        raise SectioError(f"{folder / MANIFEST} has no column {error}.") from None
    except (OSError, ValueError) as error:
        raise SectioError(f"Cannot read the overviews in {folder}: {error}") from error


def _read_row(folder: Path, row: dict[str, str]) -> Overview:
    name = row["id"]
    image = np.array(Image.open(folder / "images" / f"{name}.jpg").convert("RGB"))
    if row["split"] == "unlabelled":
        labels = np.full(image.shape[:2], UNSURE_LABEL, np.uint8)
    else:
        labels = np.array(Image.open(folder / "labels" / f"{name}.png"))
    if labels.shape != image.shape[:2]:
        raise ValueError(f"the labels of {name} are not one channel of its image's size")
    fat_path = folder / "labels" / f"{name}.fat.png"
    fat = np.array(Image.open(fat_path)) > 0 if fat_path.exists() else None
    certain = row["sections_certain"] == "yes"
    return Overview(name, row["case"], image, float(row["um_per_px"]), labels, certain, fat, row["stain"])
