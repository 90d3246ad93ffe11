"""Images of ordinary slides, on which a fine-tuned model must answer as it did before.

Users do not have the data that the bundled model learned from. Generated tissue stands in for it (dense, pale, fibrous
and fatty), and so does their own: without what lies around it, and at other scales, in other colours and out of focus.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from sectio.geometry.frames import RGB, Mask
from sectio.training.tissue.artefacts import scan
from sectio.training.tissue.composition import Layout
from sectio.training.tissue.mounting import fold, trap_air
from sectio.training.tissue.overviews import UM_PER_PX, Overview, Specimen
from sectio.training.tissue.sampler import Sampler, apply_changes
from sectio.training.tissue.scene import Array, Scene, blur, log_uniform, random_pose, smooth_noise
from sectio.training.tissue.stains import EOSIN, HEMATOXYLIN, draw_pen

OWN_SHARE = 0.5
KEPT = 400
SLIDES = 48
SHAPE = (640, 640)


class Rehearsal:
    """Few images resemble what is being corrected, and only those teach much. So the hardest come back."""

    def __init__(self, specimens: Sequence[Specimen], side: int) -> None:
        self._side = side
        self._generated = Sampler(generated_overviews(), UM_PER_PX, composed=0, layout=Layout())
        self._own = [(each, points) for each in specimens if len(points := np.argwhere(each.sections[::8, ::8]) * 8)]
        self._kept: dict[int, tuple[RGB, Mask]] = {}
        self._losses = np.zeros(KEPT)
        self._drawn = np.zeros(0, int)

    def draw(self, count: int, rng: Generator) -> list[tuple[RGB, Mask]]:
        """Images with their tissue. Half are new, and take the places of the easiest."""
        new = np.argsort(self._losses)[: count // 2 if self._kept else count]
        self._kept |= {int(place): self._new(rng) for place in new}
        again = rng.choice(KEPT, count - len(new), p=self._losses / self._losses.sum()) if len(new) < count else new[:0]
        self._drawn = np.concatenate([new, again])
        turns = int(rng.integers(4))
        kept = (self._kept[place] for place in self._drawn)
        return [(np.rot90(image, turns).copy(), np.rot90(tissue, turns).copy()) for image, tissue in kept]

    def note(self, losses: Sequence[float]) -> None:
        """Of the images that were drawn last."""
        self._losses[self._drawn] = np.fmax(losses, 1e-9)

    def _new(self, rng: Generator) -> tuple[RGB, Mask]:
        if self._own and rng.random() < OWN_SHARE:
            scene = self._patchwork(rng)
            _redye(scene, rng)
            apply_changes(((0.1, fold), (0.05, trap_air), (0.2, draw_pen)), scene, rng)
            image = scan(scene, rng, blur_chance=0.65)
        else:
            image, scene = self._generated.draw(self._side, rng)
        return sharpened(image, rng), scene.sections > 0

    def _patchwork(self, rng: Generator) -> Scene:
        """Several views of one slide's tissue, so that a biopsy can stand for a resection too."""
        specimen, points = self._own[rng.integers(len(self._own))]
        scene, zoom = Scene.blank(self._side, self._side, UM_PER_PX), log_uniform(rng, 0.5, 3)
        for _ in range(rng.integers(1, 6)):
            centre = rng.choice(points)[::-1] + rng.uniform(-0.4, 0.4, 2) * self._side / zoom
            view = specimen.draw(random_pose(rng, zoom), centre, scene.shape, UM_PER_PX)
            free = ((view.sections > 0) & (view.marks == 0) & (scene.sections == 0)).view(np.uint8)
            cv2.copyTo(view.density, free, scene.density)
            scene.sections |= free
        return scene


def sharpened(image: RGB, rng: Generator) -> RGB:
    """Turning and scaling soften every crop. Left so, a real slide's sharpness could pass for an artefact's texture."""
    amount = max(rng.uniform(-1.5, 2.5), 0)
    return np.asarray(cv2.addWeighted(image, 1 + amount, blur(image, 0.7), -amount, 0))


def _redye(scene: Scene, rng: Generator) -> None:
    """Keeps the tissue's pattern, at any contrast, and gives it any mean colour: mostly one of H&E."""
    mean = np.maximum(cv2.mean(scene.density, scene.sections)[:3], 0.02)
    nuclei, contrast = rng.uniform(0.1, 1), log_uniform(rng, 0.35, 1.5)
    dye = nuclei * HEMATOXYLIN + (1 - nuclei) * EOSIN + rng.uniform(0, 0.2) + rng.normal(0, 0.06, 3)
    dye = (dye if rng.random() < 0.8 else rng.uniform(0.1, 1, 3)) * log_uniform(rng, 0.15, 1.6)
    dyed = cv2.transform(scene.density, np.column_stack([np.diag(contrast * dye / mean), (1 - contrast) * dye]))
    scene.density = blur(cv2.copyTo(dyed, scene.sections), rng.uniform(0.3, 0.6))


@cache
def generated_overviews() -> list[Overview]:
    return [_overview(f"generated-{index}", rng) for index, rng in enumerate(np.random.default_rng(0).spawn(SLIDES))]


def _overview(name: str, rng: Generator) -> Overview:
    scene = Scene.blank(*SHAPE, UM_PER_PX)
    towards_edge = np.hypot(*(np.indices(SHAPE, dtype=np.float32) / SHAPE[0] - 0.5)) ** 2
    depth = _rough(rng, log_uniform(rng, 60, 300), rng.uniform(0.25, 0.5)) + rng.uniform(0.5, 2) - 14 * towards_edge
    inside = blur((depth > 0).astype(np.float32), 0.6)
    zones = _rough(rng, log_uniform(rng, 80, 300), 0.4)
    limits = [-np.inf, *np.sort(rng.normal(0, 0.7, 2)), np.inf]
    for low, high in pairwise(limits):
        zone = inside * blur(((zones > low) & (zones <= high)).astype(np.float32), rng.uniform(0.6, 4))
        texture = (_cellular, _fibrous, _fatty)[rng.choice(3, p=(0.4, 0.2, 0.4))](rng)
        nuclei = rng.uniform(0.1, 0.9) * np.exp(0.3 * smooth_noise(rng, SHAPE, log_uniform(rng, 1, 20)))
        scene.absorb(zone * texture * nuclei, HEMATOXYLIN)
        scene.absorb(zone * texture, EOSIN * rng.uniform(0.1, 0.7) + rng.uniform(0, 0.2))
    return Overview(name, name, scene.render(), UM_PER_PX, (depth > 0).astype(np.uint8), sections_certain=False)


def _rough(rng: Generator, grain_px: float, roughness: float) -> Array:
    """Noise with detail at four scales."""
    return np.sum([smooth_noise(rng, SHAPE, grain_px / 3**octave) * roughness**octave for octave in range(4)], axis=0)


def _cellular(rng: Generator) -> Array:
    glands = smooth_noise(rng, SHAPE, log_uniform(rng, 3, 16))
    lumina = np.clip(2.5 * (glands - rng.uniform(0.4, 2)), 0, 1)
    grain = np.exp(smooth_noise(rng, SHAPE, rng.uniform(1, 3)) * rng.uniform(0.05, 0.45))
    rims = 1 + rng.uniform(0, 2.5) * np.exp(-log_uniform(rng, 2, 16) * (glands - rng.uniform(0, 0.7)) ** 2)
    return rims * (1 - lumina) * grain * log_uniform(rng, 0.15, 1)


def _fibrous(rng: Generator) -> Array:
    long, short = rng.uniform(6, 30), rng.uniform(1.5, 4)
    coarse = rng.standard_normal((int(SHAPE[0] / long), int(SHAPE[1] / short)), dtype=np.float32)
    y, x = np.indices(SHAPE, dtype=np.float32)
    waves = x + 25 * smooth_noise(rng, SHAPE, 70)
    fibres = cv2.remap(coarse, waves / np.float32(short), y / np.float32(long), cv2.INTER_CUBIC, None, cv2.BORDER_WRAP)
    return np.clip(1 + fibres * rng.uniform(0.15, 1), 0.03, None) * log_uniform(rng, 0.06, 0.9)


def _fatty(rng: Generator) -> Array:
    """Empty cells with thin walls, and a few septa."""
    empty = (rng.random(SHAPE) > rng.uniform(6, 16) ** -2).astype(np.uint8)
    _, cells = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    walls = ((cells != np.roll(cells, 1, 0)) | (cells != np.roll(cells, 1, 1))).astype(np.float32)
    septa = np.clip(1 - abs(_rough(rng, 120, 0.3)) * rng.uniform(10, 60), 0, 1)
    uneven = np.exp(rng.uniform(0.4, 1) * smooth_noise(rng, SHAPE, log_uniform(rng, 3, 40)))
    density = log_uniform(rng, 0.02, 0.35)
    return (blur(walls * uneven, 0.6) + septa * rng.uniform(0, 3)) * density + 0.002
