"""What a tumor network learns from, and how a bounded amount of it is read out of users' slides."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from sectio.geometry.frames import RGB, Frame, Region
from sectio.geometry.polygons import polygons_of, unite
from sectio.geometry.raster import rasterize
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.progress import Progress
from sectio.result.classes import BACKGROUND, FAT, MUCIN, SEMICOL_CLASSES, SUBMUCOSA, TUMOR
from sectio.result.table import is_mark
from sectio.slides.slide import read_whole
from sectio.tissue.glass import BrightenedSlide, brightening
from sectio.training.labels import OTHER, LabelledSlide, counted, reading
from sectio.training.tissue.overviews import UM_PER_PX
from sectio.training.tumor.challenge import Patch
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
SEMICOL_SETS = tuple(ClassSet((name, FAT) if name == SUBMUCOSA else (name,)) for name in SEMICOL_CLASSES)
Labels = NDArray[np.uint8]
Counts = dict[ClassSet, NDArray[np.intp]]
"""For each label that the user drew, how many of its pixels got each of a model's classes."""


@dataclass(frozen=True, eq=False)
class Sample:
    """An image of any size. Crops that overhang it see it mirrored."""

    rgb: RGB
    um_per_px: float
    labels: Labels | None = None
    """For each pixel, 0 if it is unlabelled, else one more than the index into `sets`."""
    sets: tuple[ClassSet, ...] = ()
    has_tumor: bool | None = None
    """The weak label. A sample that has one fills the weak part of a batch, with its `labels` if it has any."""
    kind: str = "annotated"
    """Or remembered, or listed. Each kind is drawn from equally often."""
    scanner: str = ""
    """Samples that share a look. Each look is one reference for the exchange of colour statistics."""


def annotated_samples(
    patches: Sequence[Patch], slides: Sequence[LabelledSlide], um_per_px: float, most_px: int, progress: Progress
) -> Iterator[Sample]:
    """A random choice of the patches, or an equal share of each annotated slide."""
    left_px, annotated = most_px, [slide for slide in slides if slide.classes]
    for index in counted(np.random.default_rng(0).permutation(len(patches)).tolist(), "Reading the patches", progress):
        rgb, codes = patches[index].read(um_per_px)
        yield Sample(rgb, um_per_px, codes, SEMICOL_SETS, scanner=patches[index].scanner)
        if (left_px := left_px - codes.size) <= 0:
            break
    for slide, part in reading(annotated, progress):
        yield from _annotated_blocks(slide, um_per_px, most_px // len(annotated), part)


def _annotated_blocks(slide: LabelledSlide, um_per_px: float, most_px: int, progress: Progress) -> Iterator[Sample]:
    """Where annotations overlap, the smaller counts, and under a mark none does.

    Each class gets its turn, so a rare one is not crowded out.
    """
    frame, names = slide.pixels.frame, slide.classes
    parts = [
        (0 if is_mark(name) else names.index(name) + 1, part)
        for name, outline in slide.labels
        for part in polygons_of(outline)
    ]
    parts.sort(key=lambda coded: (coded[0] == 0, -coded[1].area))
    tree = shapely.STRtree([part for _, part in parts])
    touched = {block: sorted(tree.query(box, "intersects")) for block, box in _shuffled(frame, um_per_px, BLOCK_PX)}
    queues = [
        [block for block, near in touched.items() if any(parts[index][0] == code for index in near)]
        for code in range(1, len(names) + 1)
    ]
    in_turn = list(dict.fromkeys(block for row in zip_longest(*queues) for block in row if block))
    chosen = in_turn[: max(most_px // BLOCK_PX**2, len(names))]

    sets = (*(ClassSet((name,)) for name in names), *UNSTAINED)
    for block, rgb in zip(chosen, _read(slide, chosen, progress), strict=True):
        clear = _unstained(rgb, um_per_px)
        labels = np.where(clear, clear + len(names), 0).astype(np.uint8)
        for index in touched[block]:
            labels[rasterize(parts[index][1], block, frame)] = parts[index][0]
        yield Sample(rgb, um_per_px, labels, sets, scanner=slide.name)


def weak_samples(
    slide: LabelledSlide, um_per_px: float, most_px: int, ruled_out_from: Sequence[str], device: str, progress: Progress
) -> Iterator[Sample]:
    """Without tumor, their pixels are labelled as any other of `ruled_out_from`."""
    others = ClassSet(tuple(name for name in ruled_out_from if name != TUMOR))
    sets, scanner = (others,) if others.likely and not slide.has_tumor else (), slide.name.rpartition("/")[0]
    for rgb in _tissue_tiles(slide, um_per_px, most_px, slide.marked, device, progress):
        labels = np.ones(rgb.shape[:2], np.uint8) if sets else None
        yield Sample(rgb, um_per_px, labels, sets, slide.has_tumor, "listed", scanner or slide.name)


def remembered_samples(
    model: TumorModel, slide: LabelledSlide, annotated: Iterable[Sample], most_px: int, progress: Progress
) -> Iterator[Sample]:
    """Tiles without annotations, which keep a fine-tuned model from losing the classes that nobody annotated.

    Their labels, the model's own, rule nothing out, and only see to it that each class is drawn. A class that the model
    put on much of what the user calls something else stays unlabelled, since the same mistake is likely all around.
    """
    classes, um_per_px = model.card.classes, model.card.um_per_px
    sets, codes = tuple(ClassSet((name,), classes) for name in classes), np.arange(1, len(classes) + 1, dtype=np.uint8)
    for label, found in tally(model, annotated).items():
        codes[(found >= OVERRULED_SHARE * found.sum()) & np.equal(label.weights(classes), 0)] = 0
    drawn = unite(outline for _, outline in slide.labels)
    for rgb in _tissue_tiles(slide, um_per_px, most_px, drawn, str(model.device), progress):
        yield Sample(rgb, um_per_px, codes[classify(model, rgb, um_per_px)], sets, None, "remembered", slide.name)


def tally(model: TumorModel, samples: Iterable[Sample], tta: bool = False) -> Counts:
    counts: Counts = {}
    for sample in samples:
        found = classify(model, sample.rgb, sample.um_per_px, tta)
        for code, label in enumerate(sample.sets, start=1):
            if label not in UNSTAINED and (under := found[sample.labels == code]).size:
                counts[label] = counts.get(label, 0) + np.bincount(under, minlength=len(model.card.classes))
    return counts


def classify(model: TumorModel, rgb: RGB, um_per_px: float, tta: bool = False) -> Labels:
    """Each pixel's index into the model's classes."""
    size = [max(1, round(side * um_per_px / model.card.um_per_px)) for side in rgb.shape[1::-1]]
    scaled = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
    classes = model.decide(model.probabilities(scaled[np.newaxis], tta)[0])
    return np.asarray(cv2.resize(classes, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))


def _unstained(rgb: RGB, um_per_px: float) -> Labels:
    """1 on clear stretches that are wider than a goblet cell or a narrow lumen, and 2 on those wider than fat."""
    clear = (cv2.blur(np.ascontiguousarray(rgb[..., 1]), (3, 3)) > CLEAR_GREEN).view(np.uint8)
    narrow = cv2.morphologyEx(clear, cv2.MORPH_OPEN, np.ones((13, 13), np.uint8))
    wide = cv2.morphologyEx(narrow, cv2.MORPH_OPEN, np.ones((round(WIDER_THAN_FAT_UM / um_per_px) | 1,) * 2))
    return np.asarray(narrow + wide, np.uint8)


def _tissue_tiles(
    slide: LabelledSlide, um_per_px: float, most_px: int, avoided: shapely.MultiPolygon, device: str, progress: Progress
) -> Iterator[RGB]:
    """A random choice of the tiles that are at least half tissue."""
    found = segment_slide(slide.pixels, Options(device=device), progress=lambda *_: progress("Reading", 0))
    tissue = unite(section.geometry for section in found.sections)
    shapely.prepare([tissue, avoided])
    suitable = (
        tile
        for tile, box in _shuffled(slide.pixels.frame, um_per_px, TILE_PX)
        if tissue.intersects(box) and not avoided.intersects(box) and (tissue & box).area >= LEAST_TISSUE * box.area
    )
    return _read(slide, list(islice(suitable, max(most_px // TILE_PX**2, 1))), progress)


def _read(slide: LabelledSlide, regions: Sequence[Region], progress: Progress) -> Iterator[RGB]:
    """As the pipeline would show them to a model, which sees a dim or tinted scan only after it is brightened."""
    whole = Region.covering(slide.pixels.frame, UM_PER_PX)
    overview = read_whole(slide.pixels, whole, lambda *_: progress("Reading", 0))
    pixels = slide.pixels if (table := brightening(overview)) is None else BrightenedSlide(slide.pixels, table)
    return pixels.read(counted(regions, "Reading", progress))


def _shuffled(frame: Frame, um_per_px: float, side: int) -> Iterator[tuple[Region, shapely.Polygon]]:
    """The frame's blocks, each with its outline, in an order that is random and always the same."""
    blocks = list(Region.covering(frame, um_per_px).blocks(side))
    np.random.default_rng(0).shuffle(blocks)
    return ((block, block.to_frame(shapely.box(0, 0, block.width, block.height), frame)) for block in blocks)
