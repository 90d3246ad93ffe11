"""Whole slides of the Pathology Atlas, labelled by their diagnoses and by model-labelled regions."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from research.tumor.vocabulary import CODES, LabelledImage, Labels
from sectio.errors import SectioError
from sectio.geometry.frames import RGB, Mask

MODEL_LABELLED = Path(__file__).parent / "model_labelled"
Row = dict[str, str]
HELD_OUT = ("pa-bs21", "pa-bs32-he2")
"""Hard `train` cases that are never trained on, since the benign `val` slides are easier than users' slides."""
FURTHER_CASES = {
    "BS27": 4 * 560,
    "BS5": 4 * 1538,
    "BS7": 4 * 1205,
    "ectopic-pancreas": 4 * 1492,
    "sarcina-ventriculi": 4 * 2461,
    "anthracosis": 4 * 1643,
    "keloid-scar": 4 * 1900,
}
"""The repositories of benign cases that are `train` among the overviews, each with its slide's width at 2 µm/px."""

_ELSEWHERE = {"benign": CODES["benign"], "adenoma": CODES["not carcinoma"], "carcinoma": 0}
_MAY_BE_CLEAR = ("fat", "submucosa", "connective", "mucin", "glass")
FAT_CELL_PX = 75
# Levels of the smoothed image that tell apart what is too fine to outline in a mucinous carcinoma.
PALE_GREEN = 172
DARK_RED = 122


def read_rows(path: Path, **wanted: str) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if all(row[key] == value for key, value in wanted.items())]


def read_rgb(path: Path) -> RGB:
    """Of a pyramid, the base."""
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise SectioError(f"{path} is not a readable image.")
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)


def slide_images(data: Path) -> Iterator[LabelledImage]:
    for row in read_rows(data / "slides" / "manifest.csv", split="train"):
        if row["id"] in HELD_OUT:
            continue
        rgb = read_rgb(data / "slides" / f"{row['id']}.tif")
        labels = slide_labels(rgb, row["label"], read_rows(MODEL_LABELLED / "slide_regions.csv", slide=row["id"]))
        yield LabelledImage(rgb, labels, f"{row['label']} slides", row["id"])


def further_images(repositories: Path) -> Iterator[LabelledImage]:
    """`repositories` holds a clone of each of `FURTHER_CASES`."""
    for name, width in FURTHER_CASES.items():
        rgb = read_deepzoom(repositories / name / "HE.dzi", width)
        yield LabelledImage(rgb, slide_labels(rgb, "benign", []), "further slides", f"pa-{name}")


def read_deepzoom(path: Path, width: int) -> RGB:
    """The whole image at `width` pixels, from the smallest level that is about as wide."""
    image = ElementTree.parse(path).getroot()
    tile, overlap = int(image.attrib["TileSize"]), int(image.attrib["Overlap"])
    full = np.array([int(image[0].attrib[side]) for side in ("Height", "Width")])
    halvings = int(math.log2(full[1] / width * 1.02))
    folder = path.with_name(f"{path.stem}_files") / str(math.ceil(math.log2(full.max())) - halvings)
    rows, columns = np.ceil(full / 2**halvings / tile).astype(int).tolist()

    def read(row: int, column: int) -> RGB:
        rgb = read_rgb(folder / f"{column}_{row}.{image.attrib['Format']}")
        return rgb[overlap * (row > 0) :, overlap * (column > 0) :][:tile, :tile]

    level = np.vstack([np.hstack([read(row, column) for column in range(columns)]) for row in range(rows)])
    return np.asarray(cv2.resize(level, (width, round(width * full[0] / full[1])), interpolation=cv2.INTER_AREA))


def slide_labels(rgb: RGB, diagnosis: str, regions: list[Row]) -> Labels:
    clear = clear_areas(rgb, float(np.percentile(rgb[::16, ::16, 1], 97)))
    labels = np.full(clear.shape, _ELSEWHERE[diagnosis], np.uint8)
    labels[clear] = CODES["clear"]
    labels[cv2.morphologyEx(clear.view(np.uint8), cv2.MORPH_OPEN, np.ones((FAT_CELL_PX,) * 2)) > 0] = CODES["empty"]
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


def _region_labels(label: str, rgb: RGB, clear: Mask) -> Labels:
    labels = np.full(clear.shape, CODES[label.removeprefix("dense ")], np.uint8)
    if label.endswith("invasive"):
        smooth = cv2.GaussianBlur(rgb, (0, 0), 3)
        labels[smooth[..., 1] > PALE_GREEN] = CODES["mucin pool"]
        labels[smooth[..., 0] < DARK_RED] = CODES["carcinoma" if label == "dense invasive" else "solid carcinoma"]
    elif label not in _MAY_BE_CLEAR:
        labels[clear] = CODES["empty"]
    return labels
