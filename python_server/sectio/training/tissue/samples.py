"""Draws augmented training images: close-ups that teach tissue and pen, and whole slides that teach sections."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from sectio.geometry.frames import RGB
from sectio.training.tissue.artefacts import scan, soil
from sectio.training.tissue.layout import Layout, compose
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.pen import draw_pen
from sectio.training.tissue.scene import PEN, Array, Scene, log_uniform, random_pose
from sectio.training.tissue.sources import Source
from sectio.training.tissue.stains import fold, ink_margins, restain, wash_out

_CHANGES = ((0.08, wash_out), (0.1, ink_margins), (0.08, fold), (0.35, draw_pen), (0.08, draw_pen), (1, soil))


class Sampler:
    """Makes square images: a `composed` share of them from cut-outs, and the rest from whole overviews."""

    def __init__(self, overviews: Sequence[Overview], um_per_px: float, composed: float, layout: Layout) -> None:
        self.um_per_px = um_per_px
        self.composed = composed
        self.layout = layout
        self.sources = [Source.of(overview, um_per_px) for overview in overviews]
        self.cut_outs = [cut_out for source in self.sources for cut_out in source.cut_outs()]
        self.landmarks = [_landmarks(source) for source in self.sources]
        odds = np.array([source.weight * np.sqrt(source.extent_um) for source in self.sources])
        self.odds = odds / odds.sum()

    def draw(self, side: int, rng: Generator) -> tuple[RGB, Scene]:
        """An image, and the scene that holds its labels."""
        if self.cut_outs and rng.random() < self.composed:
            scene = Scene.blank(side, side, self.um_per_px)
            compose(self.cut_outs, scene, self.layout, rng)
        else:
            scene = self._crop(side, rng)
        # Some images stay as the scanner made them, since real slides mostly do.
        if rng.random() < 0.15:
            return scene.render(), scene
        restain(scene, rng)
        for chance, change in _CHANGES:
            if rng.random() < chance:
                change(scene, rng)
        return scan(scene, rng), scene

    def _crop(self, side: int, rng: Generator) -> Scene:
        index = rng.choice(len(self.sources), p=self.odds)
        source = self.sources[index]
        zoom = source.um_per_px / self.um_per_px
        if zoom > 1.5 and rng.random() < 0.4:
            # Shown nearer its own scale, a coarse image is sharp: so blur does not come to mean pen.
            zoom = log_uniform(rng, 1, zoom)
        zoom *= log_uniform(rng, 0.72, 1.4)
        size = np.array(source.sections.shape[::-1])
        landmarks = self.landmarks[index]
        if size.max() * zoom < side * 1.3:
            centre = size / 2
        elif len(landmarks) and rng.random() < 0.65:
            centre = rng.choice(landmarks)
        else:
            centre = rng.uniform(0, size)
        centre = centre + rng.uniform(-0.3, 0.3, 2) * side / zoom
        return source.draw(random_pose(rng, zoom), centre, (side, side), self.um_per_px)


def _landmarks(source: Source) -> Array:
    """Points (x, y) on the edges of tissue and pen, where there is most to learn."""
    kinds = ((source.sections[::4, ::4] > 0) + 2 * (source.marks[::4, ::4] & PEN)).astype(np.uint8)
    return np.argwhere(cv2.morphologyEx(kinds, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))[:, ::-1] * 4.0
