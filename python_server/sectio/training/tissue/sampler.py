"""Draws batches of augmented images: close-ups that teach tissue and marks, and whole slides that teach sections."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import default_collate

from sectio.geometry.frames import RGB
from sectio.models.devices import in_parallel
from sectio.models.tissue_network import coarsening
from sectio.models.unet import CELL, COARSE_STRIDE
from sectio.training.loop import Batch
from sectio.training.tissue.artefacts import scan, soil
from sectio.training.tissue.composition import Layout, compose
from sectio.training.tissue.mounting import fold, trap_air
from sectio.training.tissue.overviews import Overview, Specimen
from sectio.training.tissue.scene import (
    INKED,
    TISSUE_UNKNOWN,
    Array,
    Scene,
    distance_maps,
    imperfect_tissue,
    log_uniform,
    random_pose,
    seams,
)
from sectio.training.tissue.stains import draw_pen, ink_margins, restain, wash_out

Changes = Sequence[tuple[float, Callable[[Scene, Generator], None]]]
"""Each with its chance."""


def apply_changes(changes: Changes, scene: Scene, rng: Generator) -> None:
    for chance, change in changes:
        if rng.random() < chance:
            change(scene, rng)


class Sampler:
    """Makes square images: a `composed` share of them from cut-outs, and the rest from whole overviews."""

    changes: Changes = (
        (0.08, wash_out),
        (0.3, fold),
        (0.1, ink_margins),
        (0.14, trap_air),
        (0.35, draw_pen),
        (1, soil),
    )

    def __init__(self, overviews: Sequence[Overview], um_per_px: float, composed: float, layout: Layout) -> None:
        self.um_per_px = um_per_px
        self.composed = composed
        self.layout = layout
        self.specimens = list(in_parallel(lambda overview: Specimen.of(overview, um_per_px), overviews))
        self.cut_outs = list(chain(*in_parallel(Specimen.cut_outs, self.specimens)))
        self.landmarks = [_landmarks(specimen) for specimen in self.specimens]
        odds = np.array([specimen.weight * np.sqrt(specimen.extent_um) for specimen in self.specimens])
        self.odds = odds / odds.sum()

    def draw(self, side: int, rng: Generator) -> tuple[RGB, Scene]:
        """An image, and the scene that holds its labels."""
        scene = self._scene(side, rng)
        # Some images stay as the scanner made them, since real slides mostly do.
        if rng.random() < 0.15:
            return scene.render(), scene
        restain(scene, rng)
        apply_changes(self.changes, scene, rng)
        return scan(scene, rng), scene

    def _scene(self, side: int, rng: Generator) -> Scene:
        if not self.cut_outs or rng.random() >= self.composed:
            return self._crop(side, rng)
        scene = Scene.blank(side, side, self.um_per_px)
        compose(self.cut_outs, scene, self.layout, rng)
        return scene

    def _crop(self, side: int, rng: Generator) -> Scene:
        index = rng.choice(len(self.specimens), p=self.odds)
        specimen = self.specimens[index]
        zoom = specimen.um_per_px / self.um_per_px
        if zoom > 1.5 and rng.random() < 0.4:
            # Shown nearer its own scale, a coarse image is sharp: so blur does not come to mean pen.
            zoom = log_uniform(rng, 1, zoom)
        zoom *= log_uniform(rng, 0.72, 1.4)
        size = np.array(specimen.sections.shape[::-1])
        landmarks = self.landmarks[index]
        if size.max() * zoom < side * 1.3:
            centre = size / 2
        elif len(landmarks) and rng.random() < 0.65:
            centre = rng.choice(landmarks)
        else:
            centre = rng.uniform(0, size)
        centre = centre + rng.uniform(-0.3, 0.3, 2) * side / zoom
        return specimen.draw(random_pose(rng, zoom), centre, (side, side), self.um_per_px)


def _landmarks(specimen: Specimen) -> Array:
    """Points (x, y) on the edges of tissue and pen, where there is most to learn."""
    kinds = ((specimen.sections[::4, ::4] > 0) + 2 * (specimen.marks[::4, ::4] & INKED)).astype(np.uint8)
    return np.argwhere(cv2.morphologyEx(kinds, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))[:, ::-1] * 4.0


def close_up(image: RGB, scene: Scene) -> dict[str, Array]:
    return {"image": image, "tissue": scene.sections > 0, "marks": scene.marks}


class CoarseSlides:
    """Whole slides, at the scales at which the coarse network sees them."""

    layout = Layout()
    changes: Changes = ((0.08, wash_out), (0.08, fold), (0.1, ink_margins), (0.2, draw_pen), (0.4, soil))

    def __init__(self, overviews: Sequence[Overview], um_per_px: float) -> None:
        self._samplers = [_slide_sampler(overviews, um_per_px, self.layout, large) for large in (False, True)]
        for sampler in self._samplers:
            sampler.changes = self.changes

    def batch(self, count: int, side: int, rng: Generator) -> Batch:
        return default_collate([self._slide(side, rng) for _ in range(count)])

    def _slide(self, side: int, rng: Generator) -> dict[str, Array]:
        image, scene = self._samplers[int(rng.random() < 0.45)].draw(side, rng)
        cells = np.s_[:: CELL // COARSE_STRIDE, :: CELL // COARSE_STRIDE]
        sections = np.ascontiguousarray(scene.sections[cells])
        distances, areas = distance_maps(sections)
        borders, near_tissue = seams(sections)
        return {
            "coarse_image": image,
            "coarse_tissue": imperfect_tissue(scene.sections, rng),
            "distances": distances,
            "areas": areas,
            "seams": borders,
            "near_tissue": near_tissue,
            "in_section": (sections > 0) & ~scene.marked(TISSUE_UNKNOWN)[cells],
        }


def _slide_sampler(overviews: Sequence[Overview], um_per_px: float, layout: Layout, large: bool) -> Sampler:
    """Mostly biopsies at the coarse part's own scale, or mostly `large` sections, shrunk as they are in inference."""
    weighted = []
    for overview in overviews:
        suits = (coarsening(overview.tissue[::4, ::4], overview.um_per_px * 4) > 1) == large
        # An uncertain count is partly wrong, so such slides teach sections less often.
        weight = overview.weight * (1 if suits else 0.2) * (1 if overview.sections_certain else 0.6)
        weighted.append(replace(overview, weight=weight))
    return Sampler(weighted, um_per_px * COARSE_STRIDE * (2.3 if large else 1), composed=0.7, layout=layout)
