"""Reads the samples that a tumor model learns from out of users' slides, a bounded number from each."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Frame, Region
from sectio.geometry.polygons import polygons_of, unite
from sectio.geometry.raster import rasterize
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.progress import Progress
from sectio.result.classes import BACKGROUND, FAT, MUCIN, SEMICOL_CLASSES, SUBMUCOSA, TUMOR
from sectio.result.vocabulary import PEN
from sectio.training.class_names import IGNORE, classes_of
from sectio.training.examples import Example
from sectio.training.tumor.samples import ClassSet, Sample
from sectio.training.tumor.semicol import Patch
from sectio.training.tumor.slide_samples import clear_areas

BLOCK_PX = 512
TILE_PX, LEAST_TISSUE = 300, 0.5
GLASS_GREEN = 238
UNSTAINED = (ClassSet((BACKGROUND, FAT, MUCIN)), ClassSet((BACKGROUND,), (MUCIN,)))
"""What a narrow and a wide clear stretch may be. Few users annotate the background, but the model needs it."""
WIDER_THAN_FAT_UM = 150
_NOTHING = MultiPolygon()
# The challenge's submucosa includes the adventitia's fat.
_SEMICOL_SETS = tuple(ClassSet((name, FAT) if name == SUBMUCOSA else (name,)) for name in SEMICOL_CLASSES)


def annotated_samples(example: Example, um_per_px: float, most_px: int, progress: Progress) -> Iterator[Sample]:
    """Where annotations overlap, the smaller counts. Each class gets its turn, so a rare one is not crowded out."""
    frame, names = example.slide.frame, classes_of([example])
    parts = [
        (0 if name in (PEN, IGNORE) else names.index(name) + 1, part)
        for name, outline in example.labels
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
    for done, (block, rgb) in enumerate(zip(chosen, example.slide.read(chosen), strict=True)):
        progress("Reading", done / len(chosen))
        clear = clear_areas(rgb, GLASS_GREEN).view(np.uint8)
        wide = cv2.morphologyEx(clear, cv2.MORPH_OPEN, np.ones((round(WIDER_THAN_FAT_UM / um_per_px) | 1,) * 2))
        labels = (clear * (len(names) + 1) + wide).astype(np.uint8)
        for index in touched[block]:
            labels[rasterize(parts[index][1], block, frame)] = parts[index][0]
        yield Sample(rgb, labels, sets, source="annotated", scanner=example.name)


def weak_samples(
    example: Example, um_per_px: float, most_px: int, ruled_out_from: Sequence[str], device: str, progress: Progress
) -> Iterator[Sample]:
    """Without tumor, their pixels are labelled as any other of `ruled_out_from`."""
    others = ClassSet(tuple(name for name in ruled_out_from if name != TUMOR))
    scanner = example.name.rpartition("/")[0] or example.name
    for rgb in tissue_tiles(example, um_per_px, most_px, device, progress):
        if others.likely and not example.has_tumor:
            yield Sample.uniform(rgb, others, "listed", scanner, has_tumor=False)
        else:
            yield Sample(rgb, has_tumor=example.has_tumor, source="listed", scanner=scanner)


def patch_sample(patch: Patch, um_per_px: float) -> Sample:
    return Sample(*patch.read(um_per_px), _SEMICOL_SETS, source="annotated", scanner=patch.scanner)


def tissue_tiles(
    example: Example, um_per_px: float, most_px: int, device: str, progress: Progress, avoided: MultiPolygon = _NOTHING
) -> Iterator[RGB]:
    """A random choice of the tiles that are at least half tissue."""
    frame = example.slide.frame
    found = segment_slide(example.slide, Options(device=device), progress=lambda *_: progress("Reading", 0))
    tissue = unite(section.geometry for section in found.sections)
    shapely.prepare([tissue, avoided])

    def suits(tile: Region) -> bool:
        box = _box(tile, frame)
        return tissue.intersects(box) and not avoided.intersects(box) and (tissue & box).area >= LEAST_TISSUE * box.area

    tiles = list(Region.covering(frame, um_per_px).blocks(TILE_PX))
    np.random.default_rng(0).shuffle(tiles)
    chosen = list(islice(filter(suits, tiles), max(most_px // TILE_PX**2, 1)))
    for done, rgb in enumerate(example.slide.read(chosen)):
        progress("Reading", done / len(chosen))
        yield rgb


def _box(region: Region, frame: Frame) -> shapely.Polygon:
    return region.to_frame(shapely.box(0, 0, region.width, region.height), frame)
