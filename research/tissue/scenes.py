"""What the bundled tissue model is shown: close-ups for tissue and marks, and whole slides for sections."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import IterableDataset, default_collate, get_worker_info

from research.tissue import generators
from research.tissue.replay import SLACK_PX
from sectio.geometry.frames import RGB
from sectio.training.loop import Batch
from sectio.training.tissue.artefacts import scan, soil
from sectio.training.tissue.composition import Layout
from sectio.training.tissue.mounting import fold, trap_air
from sectio.training.tissue.overviews import UM_PER_PX, Overview, Specimen
from sectio.training.tissue.rehearsal import sharpened
from sectio.training.tissue.sampler import Changes, CoarseSlides, Sampler, apply_changes, close_up
from sectio.training.tissue.scene import (
    FOLD_UNKNOWN,
    FOLDED,
    INKED,
    TISSUE_UNKNOWN,
    Array,
    Scene,
    log_uniform,
    random_pose,
)
from sectio.training.tissue.stains import draw_pen, ink_margins, restain, wash_out

SIDE_PX = 384
ARTEFACTS_SHARE = 0.3
"""Folds and bubbles are learned only if some close-ups are full of them."""
CORES_SHARE, PALE_SHARE, DARK_SHARE, GLASS_SHARE = 0.05, 0.13, 0.12, 0.05
REAL_FOLDS_SHARE = 0.15
PALE_LEVEL, DENSE_LEVEL = 228, 200
"""Of green."""
DARKEST_PERCENT = 2

Places = Sequence[tuple[Specimen, Array]]
"""Specimens, each with points (x, y) on it."""


class CloseUps(Sampler):
    """Adds cores, pale and dark tissue, crops full of artefacts, and all that can pass for pen or for tissue."""

    changes = (
        (0.08, generators.counterstain),
        (0.04, generators.deposit_pigment),
        (0.04, generators.add_blood_or_bone),
        (0.06, generators.thicken),
        (0.08, wash_out),
        (0.08, ink_margins),
        (0.05, generators.blot),
        (0.03, generators.print_fiducials),
        (0.07, generators.dirty_glass),
        (0.16, generators.dry_droplets),
        (0.25, draw_pen),
        (0.07, generators.draw_even_stroke),
        (0.85, soil),
    )
    before_folds: Changes = (
        (0.6, restain),
        (0.04, generators.counterstain),
        (0.05, generators.deposit_pigment),
        (0.05, generators.add_blood_or_bone),
        (0.12, generators.thicken),
    )
    after_folds: Changes = (
        (0.15, ink_margins),
        (0.35, trap_air),
        (0.08, trap_air),
        (0.05, generators.dry_droplets),
        (0.08, draw_pen),
        (0.3, soil),
    )

    def __init__(self, overviews: Sequence[Overview]) -> None:
        super().__init__(overviews, UM_PER_PX, composed=0.12, layout=Layout(most_sections=4, least_visible=0.2))
        self.folds = [
            (specimen, centres)
            for specimen in self.specimens
            if len(centres := cv2.connectedComponentsWithStats(specimen.marks & FOLDED)[3][1:])
        ]
        self.pale: list[tuple[Specimen, Array]] = []
        self.dense, self.dark, self.dirt = self.pale.copy(), self.pale.copy(), self.pale.copy()
        for specimen in self.specimens:
            self._note_places(specimen)

    def _note_places(self, specimen: Specimen) -> None:
        step = 4
        green, marks = cv2.blur(specimen.image[::step, ::step, 1], (3, 3)), specimen.marks[::step, ::step]
        taken = (specimen.sections[::step, ::step] > 0) | (marks & (TISSUE_UNKNOWN | INKED) > 0)
        inside, glass = (cv2.erode(each.view(np.uint8), np.ones((5, 5), np.uint8)) > 0 for each in (taken, ~taken))
        inside &= marks & (TISSUE_UNKNOWN | INKED) == 0
        searched = inside & (marks & (FOLD_UNKNOWN | FOLDED) == 0)
        darkest = np.percentile(green[searched], DARKEST_PERCENT) if searched.any() else 0
        # Its own labels would teach the model its own mistakes in pale tissue and dirt.
        labelled = specimen.weight == 1
        for places, where in (
            (self.pale, inside & (green >= PALE_LEVEL) & labelled),
            (self.dirt, glass & (green < specimen.glass[1] - 12) & labelled),
            (self.dense, searched & (green <= DENSE_LEVEL)),
            (self.dark, searched & (green <= darkest)),
        ):
            if len(points := np.argwhere(where)[:, ::-1] * float(step)) > 20:
                places.append((specimen, points))

    def draw(self, side: int, rng: Generator) -> tuple[RGB, Scene]:
        if not self.dense or rng.random() >= ARTEFACTS_SHARE:
            return super().draw(side, rng)
        real = self.folds and rng.random() < REAL_FOLDS_SHARE
        scene, zoom = self._around(self.folds if real else self.dense, side, rng)
        apply_changes(self.before_folds, scene, rng)
        if not real:
            apply_changes([(0.7, fold), (0.5, fold), *[(0.4, self._copy_fold)] * 2], scene, rng)
        apply_changes(self.after_folds, scene, rng)
        if real or zoom < 2:
            return scan(scene, rng, blur_chance=0.35), scene
        # On a coarse image, sharpness alone would give a generated fold away.
        small = cv2.resize(
            scan(scene, rng, blur_chance=0), None, fx=1 / zoom, fy=1 / zoom, interpolation=cv2.INTER_AREA
        )
        return np.asarray(cv2.resize(small, (side, side), interpolation=cv2.INTER_CUBIC)), scene

    def _copy_fold(self, scene: Scene, rng: Generator) -> None:
        if self.folds:
            generators.copy_fold(self._around(self.folds, scene.shape[0], rng, off_centre=0.4)[0], scene, rng)

    def _scene(self, side: int, rng: Generator) -> Scene:
        if rng.random() < CORES_SHARE:
            scene = Scene.blank(side, side, self.um_per_px)
            generators.lay_cores(self.specimens[rng.choice(len(self.odds), p=self.odds)], scene, rng)
            return scene
        for share, places in ((PALE_SHARE, self.pale), (DARK_SHARE, self.dark), (GLASS_SHARE, self.dirt)):
            if places and rng.random() < share:
                return self._around(places, side, rng)[0]
        return super()._scene(side, rng)

    def _around(self, places: Places, side: int, rng: Generator, off_centre: float = 0.25) -> tuple[Scene, float]:
        """A scene, and how much it is enlarged."""
        odds = np.array([len(points) for _, points in places]) ** 0.2
        specimen, points = places[rng.choice(len(places), p=odds / odds.sum())]
        zoom = specimen.um_per_px / self.um_per_px * log_uniform(rng, 0.72, 1.5)
        centre = rng.choice(points) + rng.uniform(-off_centre, off_centre, 2) * side / zoom
        return specimen.draw(random_pose(rng, zoom), centre, (side, side), self.um_per_px), zoom


class WholeSlides(CoarseSlides):
    """There are only some hundred real sections, and the network must not learn to know each by its shape."""

    layout = Layout(most_sections=9, needles=0.15)
    changes = ((0.75, generators.bend), (0.25, generators.lose_pale_tissue), *CoarseSlides.changes)


class Batches(IterableDataset[Batch]):
    """Without end. Each has twice as many close-ups as slides."""

    def __init__(self, overviews: Sequence[Overview], slides: int) -> None:
        self.seed, self.count = 0, slides
        self.close_ups = CloseUps(overviews)
        self.slides = WholeSlides(overviews, UM_PER_PX)

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        rng = np.random.default_rng([self.seed, len(self.close_ups.specimens), worker.id if worker else 0])
        while True:
            drawn = (self.close_ups.draw(SIDE_PX + SLACK_PX, rng) for _ in range(2 * self.count))
            crops = [close_up(sharpened(image, rng), scene) for image, scene in drawn]
            yield default_collate(crops) | self.slides.batch(self.count, SIDE_PX, rng)
