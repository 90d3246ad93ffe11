"""Reads the folders of public overviews: manifest.csv, images/ and labels/."""

import csv
from collections import defaultdict
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image

from research.tumor.atlas import read_rgb, read_rows
from sectio.errors import SectioError
from sectio.geometry.frames import Frame, Region
from sectio.geometry.raster import rasterize
from sectio.result.classes import BUBBLE, FOLD
from sectio.training.tissue.overviews import ARTEFACT_LABELS, UM_PER_PX, UNSURE_LABEL, Overview
from sectio.training.tissue.scene import Array, Bytes

FOLDS = Path(__file__).parent / "model_labelled" / "folds.csv"
"""Outlines for images that come with no artefacts' labels. Whatever else a listed image shows is no fold."""
LABELS = {"unsure": UNSURE_LABEL, "fold": ARTEFACT_LABELS[FOLD], "bubble": ARTEFACT_LABELS[BUBBLE]}
SLIDE_UM_PER_PX = 2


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


def read_slides(data: Path) -> list[Overview]:
    """The whole slides whose folds are outlined, with every pixel's tissue unsure."""
    if not (data / "slides").exists():
        return []
    overviews, zoom = [], SLIDE_UM_PER_PX / UM_PER_PX
    for row in read_rows(data / "slides" / "manifest.csv", split="train"):
        if ("slides", row["id"]) in _outlines():
            base = read_rgb(data / "slides" / f"{row['id']}.tif")
            size = round(int(row["width"]) * zoom), round(int(row["height"]) * zoom)
            image = cv2.resize(base, size, interpolation=cv2.INTER_AREA)
            overviews.append(_unlabelled(row["id"], image, UM_PER_PX, _outlined("slides", row["id"], size[::-1], zoom)))
    return overviews


def _unlabelled(name: str, image: Array, um_per_px: float, artefacts: Bytes | None) -> Overview:
    unsure = np.full(image.shape[:2], UNSURE_LABEL, np.uint8)
    return Overview(name, name, image, um_per_px, unsure, sections_certain=False, artefacts=artefacts)


@cache
def _outlines() -> dict[tuple[str, str], list[dict[str, str]]]:
    rows = defaultdict(list)
    for row in read_rows(FOLDS):
        rows[row["folder"], row["id"]].append(row)
    return dict(rows)


def _outlined(folder: str, name: str, shape: tuple[int, ...], zoom: float = 1) -> Bytes | None:
    if (folder, name) not in _outlines():
        return None
    artefacts, frame = np.zeros(shape, np.uint8), Frame(shape[1], shape[0], 1, 1)
    for kind, label in LABELS.items():
        for row in _outlines()[folder, name]:
            if row["label"] == kind:
                outline = shapely.transform(shapely.from_wkt(row["outline"]), lambda points: points * zoom)
                artefacts[rasterize(outline, Region.covering(frame, 1), frame)] = label
    return artefacts


def _read_row(folder: Path, row: dict[str, str]) -> Overview:
    name, um_per_px = row["id"], float(row["um_per_px"])
    image = np.array(Image.open(folder / "images" / f"{name}.jpg").convert("RGB"))
    outlined = _outlined(folder.name, name, image.shape[:2])
    if row["split"] == "unlabelled":
        return _unlabelled(name, image, um_per_px, outlined)
    labels = np.array(Image.open(folder / "labels" / f"{name}.png"))
    if labels.shape != image.shape[:2]:
        raise SectioError(f"The labels of {name} are not one channel of its image's size.")
    fat, artefacts = (
        np.array(Image.open(path)) if path.exists() else None
        for path in (folder / "labels" / f"{name}.{kind}.png" for kind in ("fat", "artefacts"))
    )
    artefacts = outlined if artefacts is None else artefacts
    # Folds and bubbles are so rare that a slide with no such tag teaches what only looks like them.
    if artefacts is None and row["split"] == "train" and not ("fold" in row["tags"] or "bubble" in row["tags"]):
        artefacts = np.zeros(labels.shape, np.uint8)
    certain, fat = row["sections_certain"] == "yes", None if fat is None else fat > 0
    return Overview(name, row["case"], image, um_per_px, labels, certain, fat, row["stain"], artefacts=artefacts)
