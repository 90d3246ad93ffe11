"""Reads the folders of public overviews: manifest.csv, images/ and labels/."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from sectio.errors import SectioError
from sectio.training.tissue.overviews import UNSURE_LABEL, Overview


def read_manifest(data: Path, split: str, folder: str = "overviews") -> list[dict[str, str]]:
    """Images with no pixel size are left out."""
    with (data / folder / "manifest.csv").open(encoding="utf-8-sig", newline="") as manifest:
        return [row for row in csv.DictReader(manifest) if row["split"] == split and row["um_per_px"]]


def read_overviews(data: Path, split: str, folder: str = "overviews") -> list[Overview]:
    """The split "unlabelled" comes with every pixel unsure."""
    rows = read_manifest(data, split, folder)
    if not rows and split != "unlabelled":
        raise SectioError(f"The manifest in {data / folder} lists no overview of the split {split}.")
    return [_read_row(data / folder, row) for row in rows]


def _read_row(folder: Path, row: dict[str, str]) -> Overview:
    name, um_per_px = row["id"], float(row["um_per_px"])
    image = np.array(Image.open(folder / "images" / f"{name}.jpg").convert("RGB"))
    if row["split"] == "unlabelled":
        return Overview(name, row["case"], image, um_per_px, np.full(image.shape[:2], UNSURE_LABEL, np.uint8), False)
    labels = np.array(Image.open(folder / "labels" / f"{name}.png"))
    if labels.shape != image.shape[:2]:
        raise SectioError(f"The labels of {name} are not one channel of its image's size.")
    fat, artefacts = (
        np.array(Image.open(path)) if path.exists() else None
        for path in (folder / "labels" / f"{name}.{kind}.png" for kind in ("fat", "artefacts"))
    )
    # Folds and bubbles are so rare that a slide with no such tag teaches what only looks like them.
    if artefacts is None and row["split"] == "train" and not ("fold" in row["tags"] or "bubble" in row["tags"]):
        artefacts = np.zeros(labels.shape, np.uint8)
    certain, fat = row["sections_certain"] == "yes", None if fat is None else fat > 0
    return Overview(name, row["case"], image, um_per_px, labels, certain, fat, row["stain"], artefacts=artefacts)
