"""Training images as Lucassen et al. make them: one whole overview each, augmented, with real pen marks pasted in.

The chances and strengths are those in the settings that were published with the paper's weights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from sectio.geometry.frames import RGB
from sectio.training.tissue.corrections import UM_PER_PX
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.scene import PEN, PEN_UNKNOWN, Array, Scene, blur, random_pose
from sectio.training.tissue.sources import Source

PEN_CHANCE, MOST_PEN_MARKS = 0.6, 10
SHIFT_PX = 256


class PaperSampler:
    """Each side is the overview's own, padded up to a multiple of `multiple`, and cropped to at most `crop_px`."""

    def __init__(self, overviews: Sequence[Overview], multiple: int, crop_px: int) -> None:
        self.multiple, self.crop_px = multiple, crop_px
        self.sources = [Source.of(overview, UM_PER_PX) for overview in overviews]
        self.pen_marks = [mark for source in self.sources for mark in _pen_on_glass(source)]

    def draw(self, rng: Generator) -> tuple[RGB, Scene]:
        source = self.sources[rng.integers(len(self.sources))]
        pose = np.diag(rng.choice([-1.0, 1.0], 2)) @ _turn(rng.integers(4) * np.pi / 2 * (rng.random() < 0.25))
        shift = np.zeros(2)
        if rng.random() < 0.5:
            pose = pose @ _turn(rng.uniform(-np.pi, np.pi)) * rng.uniform(0.95, 1.05)
            shift = rng.uniform(-SHIFT_PX, SHIFT_PX, 2)
        scene = self._view(source, pose, shift, rng.uniform(-0.5, 0.5, 2))
        for _ in range(MOST_PEN_MARKS if self.pen_marks else 0):
            if rng.random() >= PEN_CHANCE:
                break
            _paste(self.pen_marks[rng.integers(len(self.pen_marks))], scene, rng)
        return _degrade(_recolour(scene.render(), rng), rng), scene

    def plain(self) -> Iterator[tuple[RGB, Scene]]:
        """The middle of each overview, unchanged."""
        for source in self.sources:
            scene = self._view(source, np.eye(2), np.zeros(2), np.zeros(2))
            yield scene.render(), scene

    def _view(self, source: Source, pose: Array, shift: Array, place: Array) -> Scene:
        """`place` says, from -0.5 to 0.5 along x and y, where a crop lies in an overview that is too large."""
        zoom = source.um_per_px / UM_PER_PX
        size = np.array(source.sections.shape[::-1])
        extent = size * zoom
        width, height = np.minimum(np.ceil(extent / self.multiple).astype(int) * self.multiple, self.crop_px).tolist()
        offset = shift + place * np.maximum(extent - (width, height), 0)
        centre = (size - 1) / 2 + np.linalg.solve(pose * zoom, offset)
        return source.draw(pose * zoom, centre, (height, width), UM_PER_PX)


def _turn(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _pen_on_glass(source: Source) -> Iterator[Source]:
    """Each mark that touches no tissue, alone."""
    marks, _ = ndimage.label(source.marks & PEN)
    for number, box in enumerate(ndimage.find_objects(marks), start=1):
        inside = marks[box] == number
        if not source.sections[box][inside].any():
            image = np.where(inside[..., None], source.image[box], np.array(source.glass, np.uint8))
            yield replace(source, image=image, sections=inside.view(np.uint8), marks=inside.view(np.uint8))


def _paste(mark: Source, scene: Scene, rng: Generator) -> None:
    pose = random_pose(rng, mark.um_per_px / UM_PER_PX)
    offset = rng.uniform(-0.5, 0.5, 2) * scene.shape[::-1]
    centre = np.array(mark.sections.shape[::-1]) / 2 + np.linalg.solve(pose, offset)
    ink = mark.draw(pose, centre, scene.shape, UM_PER_PX)
    scene.density += cv2.transform(ink.density, np.diag(rng.uniform(0.8, 1.2, 3)))
    inked = ink.marked(PEN)
    scene.marks[inked] = scene.marks[inked] & (255 ^ PEN_UNKNOWN) | PEN


def _recolour(image: Array, rng: Generator) -> Array:
    levels = np.arange(256.0)
    if rng.random() < 0.5:
        hue, saturation = (levels + rng.integers(-25, 26)) % 180, np.clip(levels + rng.integers(-5, 6), 0, 255)
        table = np.stack([hue, saturation, levels], axis=1).astype(np.uint8)[:, None]
        image = cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)
    if rng.random() < 0.25:
        levels = np.clip(levels * rng.uniform(0.8, 1.2) + 255 * rng.uniform(-0.2, 0.2), 0, 255)
    if rng.random() < 0.25:
        levels = 255 * (levels / 255) ** rng.uniform(0.67, 1.5)
    return cv2.LUT(image, levels.round().astype(np.uint8))


def _degrade(image: Array, rng: Generator) -> RGB:
    if rng.random() < 0.2:
        noise = rng.standard_normal(image.shape, dtype=np.float32) * rng.uniform(0, 25) ** 0.5
        image = cv2.add(image, noise, dtype=cv2.CV_8U)
    if rng.random() < 0.2:
        image = blur(image, rng.uniform(0, 2))
    if rng.random() < 0.2:
        _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 101))])
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image
