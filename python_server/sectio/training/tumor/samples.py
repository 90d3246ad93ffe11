"""What a tumor network learns from, and how a bounded amount of it is read out of users' slides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Frame, Region
from sectio.geometry.polygons import polygons_of, unite
from sectio.geometry.raster import rasterize
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.progress import Progress
from sectio.result.classes import BACKGROUND, FAT, MUCIN, TUMOR
from sectio.result.table import is_mark
from sectio.training.labels import OTHER, LabelledSlide, classes_of
from sectio.tumor.classifier import TumorModel

POSSIBLE_WEIGHT = 0.2
BLOCK_PX = 512
TILE_PX, LEAST_TISSUE = 300, 0.5
CLEAR_GREEN = 226
WIDER_THAN_FAT_UM = 150
OVERRULED_SHARE = 0.25


@dataclass(frozen=True)
class ClassSet:
    """A label that may name several classes. Any of them is right, but a `possible` one takes more evidence."""

    likely: tuple[str, ...]
    possible: tuple[str, ...] = ()

    def weights(self, classes: Sequence[str]) -> list[float]:
        likely = {*classes} - {TUMOR} if self.likely == (OTHER,) and OTHER not in classes else self.likely
        return [1.0 if name in likely else POSSIBLE_WEIGHT * (name in self.possible) for name in classes]


UNSTAINED = (ClassSet((BACKGROUND, FAT, MUCIN)), ClassSet((BACKGROUND,), (MUCIN,)))
"""What a narrow and a wide clear stretch may be. Few users annotate the background, but the model needs it."""


@dataclass(frozen=True, eq=False)
class Sample:
    """An image of any size at the model's pixel size. Crops that overhang it see it mirrored."""

    rgb: RGB
    labels: NDArray[np.uint8] | None = None
    """For each pixel, 0 if it is unlabelled, else one more than the index into `sets`."""
    sets: tuple[ClassSet, ...] = ()
    has_tumor: bool | None = None
    """The weak label. A sample that has one fills the weak part of a batch, with its `labels` if it has any."""
    kind: str = ""
    """Annotated, remembered or listed. Each kind is drawn from equally often."""
    scanner: str = ""
    """Samples that share a look. Each look is one reference for the exchange of colour statistics."""

    def tally(self, predicted: NDArray[np.uint8], classes: int) -> dict[ClassSet, NDArray[np.intp]]:
        """For each label that the user drew here, how many of its pixels got each class."""
        counts = {
            label: np.bincount(predicted[self.labels == code], minlength=classes)
            for code, label in enumerate(self.sets, start=1)
            if label not in UNSTAINED
        }
        return {label: each for label, each in counts.items() if each.any()}


def annotated_samples(slide: LabelledSlide, um_per_px: float, most_px: int, progress: Progress) -> Iterator[Sample]:
    """Where annotations overlap, the smaller counts, and under a mark none does.

    Each class gets its turn, so a rare one is not crowded out.
    """
    frame, names = slide.pixels.frame, classes_of([slide])
    parts = [
        (0 if is_mark(name) else names.index(name) + 1, part)
        for name, outline in slide.labels
        for part in polygons_of(outline)
    ]
    parts.sort(key=lambda coded: (coded[0] == 0, -coded[1].area))
    tree = shapely.STRtree([part for _, part in parts])
    blocks = list(Region.covering(frame, um_per_px).blocks(BLOCK_PX))
    np.random.default_rng(0).shuffle(blocks)
    touched = {block: sorted(tree.query(_box(block, frame), "intersects")) for block in blocks}
    queues = [
        [block for block in blocks if any(parts[index][0] == code for index in touched[block])]
        for code in range(1, len(names) + 1)
    ]
    in_turn = dict.fromkeys(block for row in zip_longest(*queues) for block in row if block)
    chosen = list(islice(in_turn, max(most_px // BLOCK_PX**2, len(names))))

    sets = (*(ClassSet((name,)) for name in names), *UNSTAINED)
    for done, (block, rgb) in enumerate(zip(chosen, slide.pixels.read(chosen), strict=True)):
        progress("Reading", done / len(chosen))
        clear = _unstained(rgb, um_per_px)
        labels = np.where(clear, clear + len(names), 0).astype(np.uint8)
        for index in touched[block]:
            labels[rasterize(parts[index][1], block, frame)] = parts[index][0]
        yield Sample(rgb, labels, sets, kind="annotated", scanner=slide.name)


def weak_samples(
    slide: LabelledSlide, um_per_px: float, most_px: int, ruled_out_from: Sequence[str], device: str, progress: Progress
) -> Iterator[Sample]:
    """Without tumor, their pixels are labelled as any other of `ruled_out_from`."""
    others = ClassSet(tuple(name for name in ruled_out_from if name != TUMOR))
    scanner = slide.name.rpartition("/")[0] or slide.name
    for rgb in _tissue_tiles(slide, um_per_px, most_px, slide.marked, device, progress):
        if others.likely and not slide.has_tumor:
            yield Sample(rgb, np.ones(rgb.shape[:2], np.uint8), (others,), False, "listed", scanner)
        else:
            yield Sample(rgb, has_tumor=slide.has_tumor, kind="listed", scanner=scanner)


def remembered_samples(
    model: TumorModel, slide: LabelledSlide, annotated: Sequence[Sample], most_px: int, progress: Progress
) -> Iterator[Sample]:
    """Tiles without annotations, which keep a fine-tuned model from losing the classes that nobody annotated.

    Their labels, the model's own, rule nothing out, and only see to it that each class is drawn. A class that the user
    overruled on this slide stays unlabelled, since the same mistake is likely all around.
    """
    classes, um_per_px = model.card.classes, model.card.um_per_px
    sets = tuple(ClassSet((name,), classes) for name in classes)
    codes = (np.arange(1, len(classes) + 1) * ~_overruled(model, annotated)).astype(np.uint8)
    drawn = unite(outline for _, outline in slide.labels)
    for rgb in _tissue_tiles(slide, um_per_px, most_px, drawn, str(model.device), progress):
        yield Sample(rgb, codes[classify(model, rgb, um_per_px)], sets, kind="remembered", scanner=slide.name)


def classify(model: TumorModel, rgb: RGB, um_per_px: float, tta: bool = False) -> NDArray[np.uint8]:
    """Each pixel's index into the model's classes."""
    size = [max(1, round(side * um_per_px / model.card.um_per_px)) for side in rgb.shape[1::-1]]
    scaled = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
    classes = model.decide(model.probabilities(scaled[np.newaxis], tta)[0])
    return np.asarray(cv2.resize(classes, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))


def _overruled(model: TumorModel, annotated: Sequence[Sample]) -> NDArray[np.bool_]:
    """For each class, whether the model put it on much of what the user calls something else."""
    classes = model.card.classes
    counts: dict[ClassSet, NDArray[np.intp]] = {}
    for sample in annotated:
        for label, found in sample.tally(classify(model, sample.rgb, model.card.um_per_px), len(classes)).items():
            counts[label] = counts.get(label, 0) + found
    wrong = [found / found.sum() * np.equal(label.weights(classes), 0) for label, found in counts.items()]
    return np.asarray(np.max([np.zeros(len(classes)), *wrong], axis=0) >= OVERRULED_SHARE)


def _unstained(rgb: RGB, um_per_px: float) -> NDArray[np.uint8]:
    """1 on clear stretches that are wider than a goblet cell or a narrow lumen, and 2 on those wider than fat."""
    clear = (cv2.blur(np.ascontiguousarray(rgb[..., 1]), (3, 3)) > CLEAR_GREEN).view(np.uint8)
    narrow = cv2.morphologyEx(clear, cv2.MORPH_OPEN, np.ones((13, 13), np.uint8))
    wide = cv2.morphologyEx(narrow, cv2.MORPH_OPEN, np.ones((round(WIDER_THAN_FAT_UM / um_per_px) | 1,) * 2))
    return np.asarray(narrow + wide, np.uint8)


def _tissue_tiles(
    slide: LabelledSlide, um_per_px: float, most_px: int, avoided: MultiPolygon, device: str, progress: Progress
) -> Iterator[RGB]:
    """A random choice of the tiles that are at least half tissue."""
    frame = slide.pixels.frame
    found = segment_slide(slide.pixels, Options(device=device), progress=lambda *_: progress("Reading", 0))
    tissue = unite(section.geometry for section in found.sections)
    shapely.prepare([tissue, avoided])

    def suits(tile: Region) -> bool:
        box = _box(tile, frame)
        return tissue.intersects(box) and not avoided.intersects(box) and (tissue & box).area >= LEAST_TISSUE * box.area

    tiles = list(Region.covering(frame, um_per_px).blocks(TILE_PX))
    np.random.default_rng(0).shuffle(tiles)
    chosen = list(islice(filter(suits, tiles), max(most_px // TILE_PX**2, 1)))
    for done, rgb in enumerate(slide.pixels.read(chosen)):
        progress("Reading", done / len(chosen))
        yield rgb


def _box(region: Region, frame: Frame) -> shapely.Polygon:
    return region.to_frame(shapely.box(0, 0, region.width, region.height), frame)
