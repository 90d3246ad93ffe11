"""Labelled overviews of slides, and their specimens: the same pixels, ready to be drawn into scenes at any pose."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage
from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Mask, Region
from sectio.geometry.polygons import unite
from sectio.geometry.raster import nearest_label, rasterize
from sectio.progress import Progress, ignore_progress
from sectio.result.classes import BUBBLE, FOLD, IGNORE, PEN, TISSUE
from sectio.slides.slide import read_whole
from sectio.tissue.glass import brightened, white_balance
from sectio.training.labels import REGION, LabelledSlide
from sectio.training.tissue.scene import (
    BUBBLE_UNKNOWN,
    BUBBLED,
    FOLD_UNKNOWN,
    FOLDED,
    INKED,
    PEN_UNKNOWN,
    TISSUE_UNKNOWN,
    Array,
    Bytes,
    Scene,
    to_density,
)

LAST_SECTION = 200
PEN_LABEL = 253
UNSURE_LABEL = 255
ARTEFACT_LABELS = {FOLD: 1, BUBBLE: 2}
UM_PER_PX = 8
SURELY_GLASS_UM = 600
"""Under real pen this far from all tissue, there is none."""
MOST_CUT_OUTS = 10
"""The cores of an array together count as this many sections."""
SMALLEST_CUT_OUT_MM2 = 0.15


@dataclass(frozen=True)
class Overview:
    name: str
    case: str
    image: RGB
    um_per_px: float
    labels: Array
    """0 is glass; PEN_LABEL and UNSURE_LABEL aside, each other number is a section."""
    sections_certain: bool = True
    fat: Mask | None = None
    stain: str = ""
    weight: float = 1.0
    """How often training draws it, relative to others of its size."""
    artefacts: Bytes | None = None
    """0 for none, a value of ARTEFACT_LABELS, or UNSURE_LABEL. None where nobody looked for them."""

    @property
    def tissue(self) -> Mask:
        return (self.labels > 0) & (self.labels != PEN_LABEL) & (self.labels != UNSURE_LABEL)


def overview_of(slide: LabelledSlide, progress: Progress = ignore_progress) -> Overview:
    """Where sections overlap, the smaller keeps the overlap. What lies under pen stays unknown, cut out or not."""
    frame = slide.pixels.frame
    region = Region.covering(frame, UM_PER_PX)
    image = read_whole(slide.pixels, region, progress)

    def outlines(wanted: str) -> list[MultiPolygon]:
        return [outline for name, outline in slide.labels if name == wanted]

    def mask(wanted: str) -> Mask:
        return rasterize(unite(outlines(wanted)), region, frame)

    labels = np.zeros(image.shape[:2], np.uint8)
    sections = sorted(outlines(TISSUE), key=lambda outline: -outline.area)
    for index, outline in enumerate(sections):
        labels[rasterize(outline, region, frame)] = index % LAST_SECTION + 1
    labels[mask(PEN)] = PEN_LABEL
    labels[mask(IGNORE)] = UNSURE_LABEL
    if outlines(REGION):
        labels[~mask(REGION)] = UNSURE_LABEL
    certain = len(sections) <= LAST_SECTION and not outlines(REGION)
    artefacts = np.zeros_like(labels)
    for name, label in ARTEFACT_LABELS.items():
        artefacts[mask(name)] = label
    artefacts[labels == UNSURE_LABEL] = UNSURE_LABEL
    return Overview(slide.name, slide.case, image, UM_PER_PX, labels, certain, artefacts=artefacts)


@dataclass(frozen=True)
class Specimen:
    image: Array
    sections: Bytes
    marks: Bytes
    um_per_px: float
    glass: tuple[float, float, float]
    certain: bool
    weight: float

    @classmethod
    def of(cls, overview: Overview, finest_um_per_px: float) -> "Specimen":
        """Brightened and white-balanced as in inference, and shrunk to `finest_um_per_px` if it is finer."""
        image: Array = brightened(overview.image)
        image = cv2.LUT(image, white_balance(image))
        marks: Array = _marks(overview)
        labels: Array = np.where(overview.tissue, (overview.labels - 1) % LAST_SECTION + 1, overview.labels)
        labels = labels.astype(np.uint8)
        zoom = min(1, overview.um_per_px / finest_um_per_px)
        if zoom < 1:
            size = [max(1, round(side * zoom)) for side in labels.shape[::-1]]
            image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
            labels, marks = (
                np.asarray(cv2.resize(each, size, interpolation=cv2.INTER_NEAREST_EXACT)) for each in (labels, marks)
            )
        glass = _glass_colour(image[::4, ::4], labels[::4, ::4])
        um_per_px = overview.um_per_px / zoom
        sections = _fill(labels) * ((marks & TISSUE_UNKNOWN > 0) | (labels < PEN_LABEL))
        return cls(image, sections, marks, um_per_px, glass, overview.sections_certain, overview.weight)

    @cached_property
    def slenderness(self) -> float:
        """Length over width."""
        return max(cv2.minAreaRect(cv2.findNonZero(self.sections))[1]) ** 2 / int(np.count_nonzero(self.sections))

    @cached_property
    def extent_um(self) -> float:
        return max(self.sections.shape) * self.um_per_px

    def draw(self, pose: Array, centre: Array, shape: tuple[int, int], um_per_px: float) -> Scene:
        """A scene of `shape` with the point `centre` (x, y) in its middle, and glass beyond this specimen's edges."""
        matrix = np.column_stack([pose, (np.array(shape[::-1]) - 1) / 2 - pose @ centre])
        image = cv2.warpAffine(self.image, matrix, shape[::-1], borderValue=self.glass)
        sections, marks = (
            np.asarray(cv2.warpAffine(labels, matrix, shape[::-1], flags=cv2.INTER_NEAREST), np.uint8)
            for labels in (self.sections, self.marks)
        )
        return Scene(to_density(image, self.glass), sections, marks, um_per_px, self.glass)

    def draw_whole(self, pose: Array, um_per_px: float) -> Scene:
        size = np.array(self.sections.shape[::-1])
        width, height = (np.abs(pose) @ size).astype(int) + 2
        scene = self.draw(pose, (size - 1) / 2, (height, width), um_per_px)
        x, y, width, height = cv2.boundingRect(scene.sections)
        box = np.s_[max(y - 3, 0) : y + height + 3, max(x - 3, 0) : x + width + 3]
        return replace(scene, density=scene.density[box], sections=scene.sections[box], marks=scene.marks[box])

    def cut_outs(self) -> list["Specimen"]:
        """Each whole section alone on clean glass. Where the count is uncertain, only its largest fragment."""
        cut_outs = []
        for number, box in enumerate(ndimage.find_objects(self.sections), start=1):
            if box is None:
                continue
            box = tuple(slice(max(span.start - 4, 0), span.stop + 4) for span in box)
            inside = (self.sections[box] == number).astype(np.uint8)
            if not self.certain:
                _, fragments, stats, _ = cv2.connectedComponentsWithStats(inside)
                inside = (fragments == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8)
            cut_off = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]]).mean() > 0.15
            if cut_off or inside.sum() * self.um_per_px**2 < SMALLEST_CUT_OUT_MM2 * 1e6:
                continue
            # The rim keeps the section's real, soft edge.
            with_rim = cv2.dilate(inside, np.ones((3, 3), np.uint8)) > 0
            image = np.where(with_rim[..., None], self.image[box], np.array(self.glass, np.uint8))
            cut_outs.append(replace(self, image=image, sections=inside, marks=self.marks[box] * with_rim))
        return [replace(each, weight=self.weight * min(1, MOST_CUT_OUTS / len(cut_outs))) for each in cut_outs]


def _marks(overview: Overview) -> Bytes:
    """The bits of Scene.marks."""
    pen, unsure = overview.labels == PEN_LABEL, overview.labels == UNSURE_LABEL
    bits = np.full(256, FOLD_UNKNOWN | BUBBLE_UNKNOWN, np.uint8)
    bits[[0, *ARTEFACT_LABELS.values()]] = 0, FOLDED, BUBBLED
    marks = bits[np.full(pen.shape, UNSURE_LABEL, np.uint8) if overview.artefacts is None else overview.artefacts]
    marks[(marks == BUBBLED) & ~overview.tissue] = BUBBLE_UNKNOWN
    marks[unsure] |= PEN_UNKNOWN | TISSUE_UNKNOWN
    if pen.any():
        gaps = cv2.distanceTransform((pen | (overview.labels == 0)).view(np.uint8), cv2.DIST_L2, 3)
        marks[pen] |= INKED
        marks[pen & (gaps < SURELY_GLASS_UM / overview.um_per_px)] |= TISSUE_UNKNOWN
    return marks


def _glass_colour(image: Array, labels: Array) -> tuple[float, float, float]:
    glass = image[labels == 0]
    colour = np.median(glass, axis=0) if len(glass) > 100 else np.percentile(image.reshape(-1, 3), 90, axis=0)
    red, green, blue = np.maximum(colour.round(), 128).tolist()
    return red, green, blue


def _fill(labels: Array) -> Bytes:
    """Give pen and unsure pixels the nearest other label, so that a stroke does not cut a section in two."""
    hidden = labels >= PEN_LABEL
    if hidden.all() or not hidden.any():
        return labels * ~hidden
    return nearest_label((labels + 1) * ~hidden)[0] - 1
