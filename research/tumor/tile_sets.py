"""The public sets of colorectal tiles and fields. Only their `train` parts become labelled images."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from research.tumor.atlas import MODEL_LABELLED, Row, clear_areas, read_rgb, read_rows
from research.tumor.distortions import UNMIXING, density_of
from research.tumor.vocabulary import CODES, SHOWS_CARCINOMA, LabelledImage
from sectio.geometry.frames import RGB, Mask

_TILE_PX = {"kather2016": 40, "kather2018": 56, "pathmnist": 28, "tcga_tumor": 128}
# The labels inside and outside a field's glands.
_EBHI = {
    "adenocarcinoma": ("carcinoma", "around carcinoma"),
    **dict.fromkeys(("high_grade_in", "low_grade_in", "serrated_adenoma"), ("adenoma", "around adenoma")),
    **dict.fromkeys(("normal", "polyp"), ("mucosa", "around crypts")),
}
_KATHER_2016 = {
    "TUMOR": "carcinoma",
    "STROMA": "fibrous",
    "COMPLEX": "complex stroma",
    "LYMPHO": "lymphoid",
    "MUCOSA": "mucosa",
    "ADIPOSE": "fat",
    "EMPTY": "glass",
    # DEBRIS goes by its model-labelled kind.
    "blood": "blood",
    "loose_collagen": "submucosa",
    "mucin": "mucin",
    "necrosis": "necrosis",
    "unclear_or_mixed": "debris",
}
_KATHER_2018 = {
    "TUM": "carcinoma",
    "STR": "stroma",
    "MUS": "muscle",
    "LYM": "lymphoid",
    "NORM": "mucosa",
    "ADI": "fat",
    "BACK": "glass",
    "DEB": "necrosis",
    "MUC": "mucin",
}
_TCGA_USUAL = "carcinoma and stroma"
# A whole tile is rarely pure.
_TCGA_LOOSER = {"stroma": "complex stroma"}
STITCHED_TILES = 4


def read_tiles(data: Path, source: str, **wanted: str) -> Iterator[tuple[Row, RGB]]:
    folder, side = data / "colorectal" / source, _TILE_PX[source]
    rows = read_rows(folder / "tiles.csv", **wanted)
    sheets = {name: read_rgb(folder / name) for name in {row["sheet"] for row in rows}}
    for row in rows:
        top, left = int(row["row"]) * side, int(row["col"]) * side
        tile = sheets[row["sheet"]][top : top + side, left : left + side]
        yield row, tile[1:38, 1:38] if source == "kather2016" else tile


def read_ebhi(data: Path, split: str) -> Iterator[tuple[Row, RGB, Mask]]:
    """Each field with the mask of its glands."""
    folder = data / "colorectal" / "ebhi_seg"
    for row in read_rows(folder / "images.csv", split=split):
        glands = read_rgb(folder / "masks" / f"{row['id']}.png")[..., 0] > 127
        yield row, read_rgb(folder / "images" / f"{row['id']}.jpg"), glands


def tile_images(data: Path) -> list[LabelledImage]:
    return [*_ebhi(data), *_kather_2016(data), *_kather_2018(data), *_tcga(data)]


def _source(name: str, label: str) -> str:
    """A set's carcinoma has a share of its own."""
    return f"{name} carcinoma" if label in SHOWS_CARCINOMA else name


def _ebhi(data: Path) -> Iterator[LabelledImage]:
    for row, rgb, glands in read_ebhi(data, "train"):
        inside, outside = _EBHI[row["label"]]
        labels = np.where(glands, CODES[inside], CODES[outside]).astype(np.uint8)
        labels[~glands & _flat(rgb)] = CODES["empty"]
        # One adenoma in twenty is serrated, and those look the most like mucosa.
        source = "ebhi serrated" if row["label"] == "serrated_adenoma" else _source("ebhi", inside)
        yield LabelledImage(rgb, labels, source, f"ebhi {row['case']}")


def _flat(rgb: RGB) -> Mask:
    """Glass, which a camera may show in any tint: as light as the field gets, and without texture."""
    green = cv2.medianBlur(np.ascontiguousarray(rgb[..., 1]), 3)
    spread = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    flat = (spread < 10) & (green > 0.85 * green.max())
    return cv2.dilate(flat.view(np.uint8), np.ones((5, 5), np.uint8)) > 0


def _kather_2016(data: Path) -> Iterator[LabelledImage]:
    """Each tile alone, and again among its neighbours. Others of its slide and label fill the gaps."""
    groups: dict[tuple[str, str], dict[tuple[str, int, int], RGB]] = defaultdict(dict)
    for row, tile in read_tiles(data, "kather2016", split="train"):
        place = row["region"], int(row["region_row"]), int(row["region_col"])
        groups[row["slide"], _KATHER_2016[row["model_label"] or row["label"]]][place] = tile
    random = np.random.default_rng(0)
    steps = range(STITCHED_TILES)
    for (slide, label), tiles in groups.items():
        spare = list(tiles.values())
        corners = sorted({(region, y - y % STITCHED_TILES, x - x % STITCHED_TILES) for region, y, x in tiles})
        stitched = [
            np.vstack(
                [
                    np.hstack(
                        [tiles.get((region, top + y, left + x), spare[random.integers(len(spare))]) for x in steps]
                    )
                    for y in steps
                ]
            )
            for region, top, left in corners
        ]
        for rgb in (*spare, *stitched):
            yield LabelledImage.uniform(rgb, label, _source("kather2016", label), f"kather2016 {slide}")


def _kather_2018(data: Path) -> Iterator[LabelledImage]:
    for row, tile in read_tiles(data, "kather2018", cohort="nct"):
        label = _KATHER_2018[row["label"]]
        yield LabelledImage.uniform(tile, label, _source("kather2018", label), "kather2018")


def _tcga(data: Path) -> Iterator[LabelledImage]:
    """Weak positives. The tiles that show something else are this source's negatives, so its look says nothing."""
    exceptions = {
        (row["sheet"], row["row"], row["col"]): row["label"] for row in read_rows(MODEL_LABELLED / "tcga_tiles.csv")
    }
    for row, tile in read_tiles(data, "tcga_tumor", split="train"):
        label = exceptions.get((row["sheet"], row["row"], row["col"]), _TCGA_USUAL)
        if label != "unusable":
            stained = _glands_and_stroma(tile) if label == _TCGA_USUAL else CODES[_TCGA_LOOSER.get(label, label)]
            labels = np.where(clear_areas(tile, 240), CODES["empty"], stained)
            yield LabelledImage(tile, labels.astype(np.uint8), _source("tcga", label), f"tcga {row['site']}")


def _glands_and_stroma(tile: RGB) -> NDArray[np.uint8]:
    """Glands hold more hematoxylin than the stroma between them. Left open, all of it would be learned as Tumor."""
    hematoxylin = density_of(tile) @ UNMIXING[:, 0]
    stained = (tile[..., 1] < 200).astype(np.float32)
    smooth = cv2.GaussianBlur(cv2.medianBlur(hematoxylin, 5) * stained, (0, 0), 3)
    smooth = smooth / (cv2.GaussianBlur(stained, (0, 0), 3) + 1e-3)
    low, high = np.percentile(smooth, (15, 85))
    pale = (smooth < min(low + 0.4 * (high - low), 0.72 * high)) & (cv2.medianBlur(stained, 5) > 0)
    dark = smooth > max(low + 0.6 * (high - low), 1.35 * low)
    labels = np.full(pale.shape, CODES[_TCGA_USUAL], np.uint8)
    # A narrow pale band may be a gland's cytoplasm, and a dark speck a few lymphocytes.
    rules = (dark, 9, "solid carcinoma"), (pale, 9, "complex stroma"), (pale, 17, "around carcinoma")
    for where, width, label in rules:
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
        labels[cv2.morphologyEx(where.view(np.uint8), cv2.MORPH_OPEN, disc) > 0] = CODES[label]
    return labels
