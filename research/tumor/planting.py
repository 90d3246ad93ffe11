"""Plants held-out tissue in held-out slides, since the data has no held-out slide of colorectal carcinoma."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from research.tumor.tile_sets import read_ebhi, read_tiles
from research.tumor.vocabulary import UM_PER_PX
from sectio.geometry.frames import RGB

AREAS_MM2 = (0.3, 2.0)
LEAST_TILES = 4
_CARCINOMA = ("adenocarcinoma", "TUMOR", "TUM")
_BENIGN = ("normal", "polyp", "MUCOSA", "STROMA", "LYMPHO", "NORM", "MUS", "LYM")


@dataclass(frozen=True)
class Donor:
    """The tiles of one label from one patient, as far as their set names patients."""

    source: str
    name: str
    is_carcinoma: bool
    tiles: list[RGB]


def read_donors(data: Path) -> list[Donor]:
    groups = defaultdict(list)
    for row, rgb, _ in read_ebhi(data, "val"):
        groups["EBHI", row["case"], row["label"]].append(rgb)
    for row, rgb in read_tiles(data, "tcga_tumor", split="val"):
        groups["TCGA", row["patient"], "TUM"].append(rgb)
    for row, rgb in read_tiles(data, "kather2016", split="val"):
        groups["Kather", row["slide"], row["label"]].append(rgb)
    for row, rgb in read_tiles(data, "kather2018", cohort="val7k"):
        groups["Kather", "val7k", row["label"]].append(rgb)
    return [
        Donor(source, f"{source} {patient} {label}", label in _CARCINOMA, tiles)
        for (source, patient, label), tiles in groups.items()
        if len(tiles) >= LEAST_TILES and label in (*_CARCINOMA, *_BENIGN)
    ]


def random_radius_px(random: Generator) -> int:
    area_mm2 = math.exp(random.uniform(*np.log(AREAS_MM2)))
    return round(math.sqrt(area_mm2 / math.pi) * 1000 / UM_PER_PX)


def plant(host: RGB, x: int, y: int, radius: int, donor: Donor, recolour: bool, random: Generator) -> RGB:
    """A copy of `host` with a disc of the donor's tiles, each flipped at random."""
    height, width = donor.tiles[0].shape[:2]

    def tile() -> RGB:
        return donor.tiles[random.integers(len(donor.tiles))][:: random.choice((-1, 1)), :: random.choice((-1, 1))]

    mosaic = np.vstack(
        [np.hstack([tile() for _ in range(0, host.shape[1], width)]) for _ in range(0, len(host), height)]
    )
    mosaic = np.ascontiguousarray(mosaic[: len(host), : host.shape[1]])
    rows, columns = np.ogrid[: len(host), : host.shape[1]]
    cover = ((radius - np.hypot(rows - y, columns - x)) / 6 + 0.5).clip(0, 1).astype(np.float32)
    return np.asarray(cv2.blendLinear(_reinhard(mosaic, host) if recolour else mosaic, host, cover, 1 - cover))


def _reinhard(rgb: RGB, target: RGB) -> RGB:
    """Reinhard et al.'s transfer of colours (2001). Training uses another, so this one is no cue."""
    own, other = (cv2.cvtColor(image, cv2.COLOR_RGB2LAB).astype(np.float32) for image in (rgb, target))
    ours, theirs = (lab[::4, ::4][lab[::4, ::4, 0] < 0.92 * lab[..., 0].max()] for lab in (own, other))
    moved = (own - ours.mean(0)) * (theirs.std(0) / ours.std(0)) + theirs.mean(0)
    return np.asarray(cv2.cvtColor(moved.clip(0, 255).astype(np.uint8), cv2.COLOR_LAB2RGB))
