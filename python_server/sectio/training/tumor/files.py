"""Reads the public colorectal data: tables, images, and the tiles of a sheet."""

import csv
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from sectio.errors import SectioError
from sectio.geometry.frames import RGB, Mask

UM_PER_PX = 2.0
MODEL_LABELLED = Path(__file__).parent / "model_labelled"
Row = dict[str, str]
_TILE_PX = {"kather2016": 40, "kather2018": 56, "pathmnist": 28, "tcga_tumor": 128}


def read_rows(path: Path, **wanted: str) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if all(row[key] == value for key, value in wanted.items())]


def read_rgb(path: Path) -> RGB:
    """Of a pyramid, the base."""
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise SectioError(f"{path} is not a readable image.")
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)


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
