"""Scores the serial cuts against pieces.csv, on the sections that the pipeline itself finds."""

import csv
import itertools
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer
from numpy.typing import NDArray
from PIL import Image
from shapely.affinity import affine_transform

import sectio
from research.tissue.folders import read_manifest
from sectio.arrangement import arrange
from sectio.errors import SectioError
from sectio.geometry.frames import Region
from sectio.geometry.raster import rasterize
from sectio.options import WHOLE_SLIDE
from sectio.result import Result, Section
from sectio.training.metrics import format_table

NO_SECTION = 0, 253, 255
"""The labels of glass, pen and unsure pixels."""
TILE_PX = 240


@dataclass(frozen=True)
class Tally:
    true_pairs: int
    found_pairs: int
    made_pairs: int
    wrong_pairs: int
    dices: list[float]
    seconds: float


def tally(result: Result, labels: NDArray[Any], pieces: Sequence[Sequence[int]]) -> Tally:
    """A true pair is found if the two sections that hold most of its cuts are different and share a piece.

    A pair that Sectio made is wrong unless its sections lie mostly on different cuts of one piece. So a section that
    was missed or merged counts against the grouping too.
    """
    region = Region(0, 0, labels.shape[1], labels.shape[0], result.frame.um_per_px_x)
    shared = np.zeros((len(result.sections) + 1, max(256, int(labels.max()) + 1)))
    for each in result.sections:
        shared[each.number] = np.bincount(labels[rasterize(each.geometry, region, result.frame)], None, shared.shape[1])
    shared[:, NO_SECTION] = 0
    holder, cut = shared.argmax(axis=0), shared.argmax(axis=1)
    true = {frozenset(pair) for piece in pieces for pair in itertools.combinations(piece, 2)}
    numbers = ([each.number for each in cuts] for cuts in result.pieces.values())
    made = {frozenset(pair) for piece in numbers for pair in itertools.combinations(piece, 2)}
    found = sum(frozenset(holder[list(pair)]) in made for pair in true)
    wrong = sum(frozenset(cut[list(pair)]) not in true for pair in made)

    dices = []
    for each, best in _aligned(result):
        moved = affine_transform(each.geometry, each.to_best)
        dices.append(2 * (moved.buffer(0) & best.geometry).area / (moved.area + best.geometry.area))
    start = time.process_time()
    arrange(result, WHOLE_SLIDE)
    return Tally(len(true), found, len(made), wrong, dices, time.process_time() - start)


def overlay(result: Result, cut: Section, best: Section) -> NDArray[Any]:
    """The best cut in green and the other in magenta, so that grey is where they agree."""
    assert result.thumbnail is not None and cut.to_best is not None
    left, top, right, bottom = best.geometry.bounds
    zoom = 0.8 * TILE_PX / max(right - left, bottom - top)
    to_tile = np.array(
        [[zoom, 0, TILE_PX / 2 - zoom * (left + right) / 2], [0, zoom, TILE_PX / 2 - zoom * (top + bottom) / 2]]
    )
    to_frame = np.diag([*[result.frame.width / result.thumbnail.shape[1]] * 2, 1])
    a, b, d, e, x, y = cut.to_best
    ours, theirs = (
        cv2.warpAffine(result.thumbnail[..., 1], to_tile @ matrix @ to_frame, (TILE_PX, TILE_PX), borderValue=(255,))
        for matrix in (np.array([[a, b, x], [d, e, y], [0, 0, 1]]), np.eye(3))
    )
    return np.dstack([theirs, ours, theirs])


def _aligned(result: Result) -> Iterator[tuple[Section, Section]]:
    for cuts in result.pieces.values():
        best = next(each for each in cuts if each.best)
        yield from ((each, best) for each in cuts if each.to_best)


def _tallies(data: Path, split: str, model: str, overlays: Path | None) -> Iterator[Tally]:
    for folder in (data / "overviews", data / "unusual"):
        sizes = {row["id"]: row["um_per_px"] for row in read_manifest(data, split, folder.name)}
        for row in csv.DictReader((folder / "pieces.csv").read_text("utf-8-sig").splitlines()):
            if row["certain"] != "yes" or (name := row["id"]) not in sizes:
                continue
            image = Image.open(folder / "images" / f"{name}.jpg")
            result = sectio.segment(image, um_per_px=float(sizes[name]), model=model)
            pieces = [list(map(int, piece.split())) for piece in row["pieces"].split("|")]
            own = tally(result, np.array(Image.open(folder / "labels" / f"{name}.png")), pieces)
            if own.found_pairs < own.true_pairs or own.wrong_pairs:
                print(f"{name}: {own.true_pairs - own.found_pairs} missed, {own.wrong_pairs} wrong", flush=True)
            if overlays and (tiles := [overlay(result, *pair) for pair in _aligned(result)]):
                overlays.mkdir(parents=True, exist_ok=True)
                Image.fromarray(np.hstack(tiles)).save(overlays / f"{name}.png")
            yield own


def summary(tallies: Sequence[Tally]) -> dict[str, str]:
    def total(count: str) -> int:
        return sum(getattr(each, count) for each in tallies)

    dices, seconds = [dice for each in tallies for dice in each.dices], [each.seconds for each in tallies]
    return {
        "Slides": str(len(tallies)),
        "True pairs found": f"{total('found_pairs')} of {total('true_pairs')}",
        "Wrong pairs": f"{total('wrong_pairs')} of {total('made_pairs')}",
        "Aligned Dice, median": f"{np.median(dices):.3f}" if dices else "-",
        "Aligned Dice, lowest": f"{min(dices):.3f}" if dices else "-",
        "CPU seconds, median": f"{np.median(seconds):.2f}",
        "CPU seconds, most": f"{max(seconds):.2f}",
    }


def evaluate(
    data: Annotated[Path, typer.Argument(help="The folder that holds overviews and unusual.")],
    split: Annotated[list[str] | None, typer.Option(help="By default train and val.")] = None,
    model: str = "tissue",
    overlays: Annotated[Path | None, typer.Option(help="A folder for pictures of the aligned cuts.")] = None,
) -> None:
    """Score the serial cuts on the slides whose pieces are certain."""
    columns = {}
    for name in split or ("train", "val"):
        if not (tallies := list(_tallies(data, name, model, overlays))):
            raise SectioError(f"No slide of the split {name} has certain pieces.")
        columns[name] = summary(tallies)
    print(format_table("Serial cuts", columns), "The pieces are model-labelled.", sep="\n\n")


if __name__ == "__main__":
    try:
        typer.run(evaluate)
    except (SectioError, OSError) as error:
        sys.exit(f"Error: {error}")
