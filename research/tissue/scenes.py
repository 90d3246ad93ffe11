"""What the bundled tissue model is shown: close-ups for tissue and marks, and whole slides for sections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import IterableDataset, default_collate, get_worker_info

from research.tissue import contaminants, histology, shapes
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

UNCHANGED_SHARE = 0.22
ARTEFACTS_SHARE = 0.3
"""Folds and bubbles are learned only if some close-ups are full of them."""
CORES_SHARE, PALE_SHARE, DARK_SHARE, GLASS_SHARE = 0.05, 0.13, 0.1, 0.1
REAL_FOLDS_SHARE = 0.15
FATTY_SECTIONS, FATTY_SHARE = 500, 0.4
"""How many sections are given lobes of fat, and their weight beside all the others."""
PALE_LEVEL, DENSE_LEVEL = 228, 200
"""Of green."""
DARKEST_PERCENT = 2

Sizes = Sequence[tuple[int, int]]
"""How many images a batch holds, and their side. The choices take turns."""
Places = Sequence[tuple[Specimen, Array]]
"""Specimens, each with points (x, y) on it."""


class CloseUps(Sampler):
    """Adds cores, pale and dark tissue, crops full of artefacts, and all that can pass for pen or for tissue."""

    in_tissue: Changes = (
        (1, restain),
        (0.08, histology.counterstain),
        (0.04, histology.deposit_pigment),
        (0.04, histology.add_blood_or_bone),
        (0.06, histology.thicken),
        (0.04, histology.grow_nests),
        (0.07, histology.leave_counterstain),
        (0.1, histology.loosen),
        (0.04, wash_out),
    )
    on_slide: Changes = (
        (0.06, ink_margins),
        (0.12, trap_air),
        (0.05, contaminants.blot),
        (0.03, contaminants.print_fiducials),
        (0.05, contaminants.dirty_glass),
        (0.08, contaminants.dry_droplets),
        (0.2, draw_pen),
        (0.06, contaminants.draw_dry_stroke),
        (0.05, contaminants.draw_even_stroke),
        (0.85, soil),
    )
    before_folds: Changes = (
        (0.6, restain),
        (0.04, histology.counterstain),
        (0.05, histology.deposit_pigment),
        (0.05, histology.add_blood_or_bone),
        (0.12, histology.thicken),
        (0.25, histology.grow_nests),
    )
    after_folds: Changes = (
        (0.15, ink_margins),
        (0.4, trap_air),
        (0.08, trap_air),
        (0.05, contaminants.dry_droplets),
        (0.08, draw_pen),
        (0.06, contaminants.draw_dry_stroke),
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
        # Each spot counts once, or the slide's rim would be all the dirt there is.
        spots = cv2.connectedComponentsWithStats((glass & (green < specimen.glass[1] - 6)).view(np.uint8))[3][1:]
        if len(spots):
            self.dirt.append((specimen, spots * step))
        for places, where in (
            # Its own labels would teach the model its own mistakes in pale tissue.
            (self.pale, inside & (green >= PALE_LEVEL) & (specimen.weight == 1)),
            (self.dense, searched & (green <= DENSE_LEVEL)),
            (self.dark, searched & (green <= darkest)),
        ):
            if len(points := np.argwhere(where)[:, ::-1] * float(step)) > 20:
                places.append((specimen, points))

    def draw(self, side: int, rng: Generator) -> tuple[RGB, Scene]:
        if self.dense and rng.random() < ARTEFACTS_SHARE:
            return self._with_artefacts(side, rng)
        scene = self._scene(side, rng)
        if rng.random() < UNCHANGED_SHARE:
            return scene.render(), scene
        before = histology.visibility(scene)
        apply_changes(self.in_tissue, scene, rng)
        # To be told that what cannot be seen is tissue would teach the network to guess.
        faded = histology.visibility(scene) < np.minimum(histology.FAINTEST_TISSUE, 0.7 * before)
        scene.marks[faded & (scene.sections > 0)] |= TISSUE_UNKNOWN
        apply_changes(self.on_slide, scene, rng)
        return scan(scene, rng), scene

    def batch(self, count: int, side: int, rng: Generator) -> Batch:
        drawn = (self.draw(side, rng) for _ in range(count))
        return default_collate([close_up(sharpened(image, rng), scene) for image, scene in drawn])

    def _with_artefacts(self, side: int, rng: Generator) -> tuple[RGB, Scene]:
        real = self.folds and rng.random() < REAL_FOLDS_SHARE
        scene, zoom = self._around(self.folds if real else self.dense, side, rng)
        apply_changes(self.before_folds, scene, rng)
        if not real:
            apply_changes(
                [(0.7, fold), (0.35, fold), (0.4, histology.wrinkle), *[(0.4, self._copy_fold)] * 2], scene, rng
            )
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
            histology.copy_fold(self._around(self.folds, scene.shape[0], rng, off_centre=0.4)[0], scene, rng)

    def _scene(self, side: int, rng: Generator) -> Scene:
        if rng.random() < CORES_SHARE:
            scene = Scene.blank(side, side, self.um_per_px)
            histology.lay_cores(self.specimens[rng.choice(len(self.odds), p=self.odds)], scene, rng)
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
    layout = Layout(most_sections=6, needles=0.12, stretch=1.6)
    changes = (
        (0.75, shapes.bend),
        (0.12, histology.loosen),
        (0.25, shapes.lose_pale_tissue),
        (0.04, wash_out),
        (0.04, fold),
        (0.04, ink_margins),
        (0.1, draw_pen),
        (0.3, soil),
    )

    def __init__(self, overviews: Sequence[Overview]) -> None:
        super().__init__(overviews, UM_PER_PX)
        lobes, rng = shapes.fat_lobes(overviews), np.random.default_rng(0)
        for sampler in self._samplers:
            if lobes and (hosts := [each for each in sampler.cut_outs if not shapes.is_fat(each)]):
                weight = FATTY_SHARE * sum(each.weight for each in hosts) / FATTY_SECTIONS
                fatty = islice(shapes.with_fat(hosts, lobes, rng), FATTY_SECTIONS)
                # Fat that touches a section nearly always belongs to it.
                pale = [replace(each, weight=each.weight / 5) for each in sampler.cut_outs if shapes.is_fat(each)]
                sampler.cut_outs = hosts + pale + [replace(each, weight=weight) for each in fatty]


class Batches(IterableDataset[Batch]):
    """Without end."""

    def __init__(self, source: CloseUps | WholeSlides, sizes: Sizes) -> None:
        self.seed, self._source, self._sizes = 0, source, sizes

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        rng = np.random.default_rng([self.seed, worker.id if worker else 0])
        for count, side in cycle(self._sizes):
            yield self._source.batch(count, side, rng)
