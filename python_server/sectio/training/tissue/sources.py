"""Real overviews and their cut-out sections, ready to be drawn into scenes at any pose."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from sectio.geometry.nearest import nearest_label
from sectio.tissue.glass import white_balance
from sectio.training.tissue.overviews import PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.scene import PEN, PEN_UNKNOWN, TISSUE_UNKNOWN, Array, Bytes, Scene, to_density

SMALLEST_CUT_OUT_MM2 = 0.15


@dataclass(frozen=True)
class Source:
    image: Array
    sections: Bytes
    marks: Bytes
    um_per_px: float
    glass: tuple[float, float, float]
    certain: bool
    weight: float

    @classmethod
    def of(cls, overview: Overview, finest_um_per_px: float) -> "Source":
        """White-balanced as in inference, and shrunk to `finest_um_per_px` if it is finer."""
        image, labels = cv2.LUT(overview.image, white_balance(overview.image)), overview.labels
        zoom = min(1, overview.um_per_px / finest_um_per_px)
        if zoom < 1:
            size = [max(1, round(side * zoom)) for side in labels.shape[::-1]]
            image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
            labels = np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT))
        marks = np.zeros(256, np.uint8)
        marks[[PEN_LABEL, UNSURE_LABEL]] = PEN | TISSUE_UNKNOWN, PEN_UNKNOWN | TISSUE_UNKNOWN
        glass = _glass_colour(image[::4, ::4], labels[::4, ::4])
        um_per_px = overview.um_per_px / zoom
        return cls(image, _fill(labels), marks[labels], um_per_px, glass, overview.sections_certain, overview.weight)

    @property
    def extent_um(self) -> float:
        return max(self.sections.shape) * self.um_per_px

    def draw(self, pose: Array, centre: Array, shape: tuple[int, int], um_per_px: float) -> Scene:
        """A scene of `shape` with the point `centre` (x, y) in its middle, and glass beyond this source's edges."""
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

    def cut_outs(self) -> list["Source"]:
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
        return cut_outs


def _glass_colour(image: Array, labels: Bytes) -> tuple[float, float, float]:
    glass = image[labels == 0]
    colour = np.median(glass, axis=0) if len(glass) > 100 else np.percentile(image.reshape(-1, 3), 90, axis=0)
    red, green, blue = np.maximum(colour.round(), 128).tolist()
    return red, green, blue


def _fill(labels: Bytes) -> Bytes:
    """Give pen and unsure pixels the nearest other label, so that a stroke does not cut a section in two."""
    hidden = labels >= PEN_LABEL
    if hidden.all() or not hidden.any():
        return labels * ~hidden
    return nearest_label((labels + 1) * ~hidden)[0] - 1
