"""Scores the cores and core names of tissue microarrays, beside QuPath's dearrayer, and looks for names elsewhere."""

import csv
import subprocess
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.typing import NDArray
from PIL import Image

import sectio
from research.tissue.folders import read_manifest
from sectio.arrangement.grid import Place, name_cores
from sectio.geometry.frames import Frame, Region
from sectio.geometry.raster import rasterize
from sectio.result import Result

OWN_SHARE = 0.7
"""A core has a section of its own if each holds this much of the other's found tissue."""
FIRST_PAST_MARKS = 256
"""Labels count sections to 200, and go on from here."""


@dataclass(frozen=True)
class LabelledArray:
    image: Path
    um_per_px: float
    cores: NDArray[np.intp]
    """A label image. Core N is line N of `centres` and `places`."""
    centres: NDArray[np.float64]
    places: list[Place | None]

    @classmethod
    def read(cls, image: Path, um_per_px: float) -> "LabelledArray":
        folder = image.parents[1] / "labels"
        labels = np.array(Image.open(folder / f"{image.stem}.png"), np.intp)
        cores = np.select([labels <= 200, labels >= FIRST_PAST_MARKS], [labels, labels - FIRST_PAST_MARKS + 201])
        with (folder / f"{image.stem}.cores.csv").open(newline="") as table:
            rows = list(csv.DictReader(table))
        places = [(int(row["row"]) - 1, int(row["column"]) - 1) if row["row"] else None for row in rows]
        return cls(image, um_per_px, cores, np.array([(row["x"], row["y"]) for row in rows], float), places)

    @property
    def diameter_px(self) -> float:
        """Of a core with few holes."""
        return float(2 * np.sqrt(np.quantile(np.bincount(self.cores.ravel())[1:], 0.75) / np.pi))

    def places_in(self, centres: NDArray[np.float64], columns: int) -> list[Place | None]:
        """Of a grid whose centres come row by row. A core takes the place whose circle holds its own centre."""
        gaps = np.linalg.norm(self.centres[:, None] - centres.reshape(-1, 2), axis=2)
        return [divmod(int(gap.argmin()), columns) if (gap < self.diameter_px / 2).any() else None for gap in gaps]


def score_sections(array: LabelledArray, result: Result) -> tuple[Counter[str], list[Place | None]]:
    """How many cores have a section of their own, and the place of the section that holds most of each."""
    frame = Frame(array.cores.shape[1], array.cores.shape[0], array.um_per_px, array.um_per_px)
    region, count = Region.covering(frame, array.um_per_px), len(array.places)
    outlines = [section.geometry for section in result.sections]
    shared = np.array(
        [np.bincount(array.cores[rasterize(each, region, frame)], minlength=count + 1)[1:] for each in outlines]
    )
    own = (shared > OWN_SHARE * shared.sum(axis=0)) & (shared > OWN_SHARE * shared.sum(axis=1, keepdims=True))
    grid = name_cores(outlines, result.frame)
    places = [grid.places[core.argmax()] if grid and core.any() else None for core in shared.T[:count]]
    counts = {"cores": count, "found": int(shared.any(axis=0).sum()), "with a section of their own": int(own.sum())}
    return Counter(counts), places


def score_names(truth: Sequence[Place | None], found: Sequence[Place | None]) -> Counter[str]:
    """A pair of neighbours is right if their places differ as they should, and wrong if they differ otherwise."""
    named = {place: name for place, name in zip(truth, found, strict=True) if place}
    counts = Counter({"labelled": len(named), "with the label's name": sum(named[place] == place for place in named)})
    for (row, column), name in named.items():
        for down, right in ((1, 0), (0, 1)):
            if (beside := (row + down, column + right)) in named:
                counts["pairs"] += 1
                if name and named[beside]:
                    counts["right" if named[beside] == (name[0] + down, name[1] + right) else "wrong"] += 1
    return counts


def dearray(arrays: Sequence[LabelledArray], qupath: Path) -> list[list[Place | None]]:
    """QuPath is told each array's core diameter, rows and columns."""
    lines = [
        [each.image, each.um_per_px, each.diameter_px * each.um_per_px / 1000, *np.max(known, axis=0) + 1]
        for each in arrays
        for known in [[place for place in each.places if place] or [(0, 0)]]
    ]
    command = ["java", "-cp", f"{qupath}/lib/app/*", "groovy.ui.GroovyMain", Path(__file__).with_name("dearray.groovy")]
    sent = "".join("\t".join(map(str, line)) + "\n" for line in lines)
    printed = subprocess.run(list(map(str, command)), input=sent, stdout=subprocess.PIPE, text=True, check=True).stdout
    cores = np.array([line.split()[1:] for line in printed.splitlines() if line.startswith("core ")], float).reshape(
        -1, 4
    )
    grids = (cores[cores[:, 0] == index] for index in range(len(arrays)))
    return [
        each.places_in(grid[:, 1:3], int(grid[:, 3].max(initial=1))) for each, grid in zip(arrays, grids, strict=True)
    ]


def main(
    data: Annotated[Path, typer.Argument(help="The folder above overviews and unusual.")],
    split: str = "val",
    model: str = "tissue",
    qupath: Annotated[Path | None, typer.Option(help="QuPath's folder. It needs java on the PATH.")] = None,
) -> None:
    arrays, others, mistaken = [], 0, []
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for folder in (data / "unusual", data / "overviews"):
        for row in read_manifest(data, split, folder.name):
            image, um_per_px = folder / "images" / f"{row['id']}.jpg", float(row["um_per_px"])
            result = sectio.segment(Image.open(image).convert("RGB"), um_per_px=um_per_px, model=model)
            if row.get("kind") == "TMA":
                arrays.append(LabelledArray.read(image, um_per_px))
                counts, places = score_sections(arrays[-1], result)
                counts += score_names(arrays[-1].places, places)
                totals["Sectio's sections"] += counts
                grid = result.microarray
                places = arrays[-1].places_in(np.array(grid.centres if grid else ()), grid.columns if grid else 0)
                totals["Sectio's grid"] += score_names(arrays[-1].places, places)
                print(row["id"], dict(counts))
            else:
                others += 1
                if result.microarray:
                    mistaken.append(row["id"])
    if qupath and arrays:
        found = zip(arrays, dearray(arrays, qupath), strict=True)
        totals["QuPath's grid"] = sum((score_names(array.places, places) for array, places in found), Counter[str]())
    for method, counts in totals.items():
        print(f"{method}: {counts['right'] / max(counts['pairs'], 1):.1%} of neighbours are right.", dict(counts))
    print(f"Of {others} other slides, {len(mistaken)} were taken for arrays.", *mistaken)
    print("Rows and columns are model-labelled, and no pathologist has reviewed them.")


if __name__ == "__main__":
    typer.run(main)
