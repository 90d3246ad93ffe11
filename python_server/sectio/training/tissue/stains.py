"""Restains, fades and inks the tissue in a scene."""

import cv2
import numpy as np
from numpy.random import Generator

from sectio.training.tissue.scene import PEN, Array, Scene, blur, log_uniform, smooth_noise

# Optical density in red, green and blue.
HEMATOXYLIN = np.array([0.65, 0.70, 0.29])
EOSIN = np.array([0.07, 0.99, 0.11])
DAB = np.array([0.27, 0.57, 0.78])
COUNTERSTAIN = np.array([0.68, 0.60, 0.40])
MARGIN_INKS = np.array([[1, 1, 1], [1, 0.45, 0.8], [1, 0.7, 0.2], [0.05, 0.3, 1], [0.1, 0.8, 1]])
_UNMIX = np.linalg.pinv(np.column_stack([HEMATOXYLIN, EOSIN]))


def vary_stain_strength(scene: Scene, rng: Generator, spread: float) -> None:
    scene.density = np.asarray(
        cv2.transform(scene.density, np.diag(np.exp(rng.normal(0, spread) + rng.normal(0, spread / 3, 3))))
    )


def restain(scene: Scene, rng: Generator) -> None:
    """Another lab's H&E, a special stain or an immunostain, fresh or faded."""
    # Real ink is part of the image, and must stay recognizable.
    inked = scene.marked(PEN).any()
    kind = rng.random()
    if kind < 0.7 or (inked and kind < 0.95):
        mixing = np.eye(3) + rng.normal(0, 0.08, (3, 3))
    elif kind < 0.88 or inked:
        mixing = np.column_stack([_any_dye(rng), _any_dye(rng)]) @ _UNMIX * rng.uniform(0.8, 1.6)
        if rng.random() < 0.5:
            mixing = np.outer(_any_dye(rng), [0.6, 0.6, 0.6]) * rng.uniform(0.7, 2) + 0.2 * mixing
    else:
        _immunostain(scene, rng)
        return
    faded = not inked and rng.random() < 0.2
    strength = log_uniform(rng, 0.18, 0.6) if faded else log_uniform(rng, 0.7, 1.7)
    scene.density = np.asarray(cv2.transform(scene.density, mixing * strength))


def _any_dye(rng: Generator) -> Array:
    dye = rng.uniform(0.1, 1, 3)
    return dye / np.linalg.norm(dye)


def _immunostain(scene: Scene, rng: Generator) -> None:
    amount = scene.density.mean(axis=2)
    patches = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 60, 4000)))
    positive = np.clip((patches - rng.uniform(-0.5, 1.5)) * log_uniform(rng, 1, 30), 0, 1) * (scene.sections > 0)
    scene.density[:] = 0
    scene.absorb(amount * (1 - positive), (COUNTERSTAIN + rng.normal(0, 0.07, 3)) * log_uniform(rng, 0.3, 1.3))
    scene.absorb(amount * positive, DAB * rng.uniform(1.5, 6))


def ink_margins(scene: Scene, rng: Generator) -> None:
    """Surgical ink along part of the tissue's edge. It stays tissue."""
    tissue = (scene.sections > 0).astype(np.uint8)
    width = 2 * round(scene.px(rng.uniform(15, 70))) + 3
    rim = tissue - cv2.erode(tissue, np.ones((width, width), np.uint8))
    patchy = smooth_noise(rng, scene.shape, scene.px(3000)) + 0.5 * smooth_noise(rng, scene.shape, scene.px(50))
    scene.absorb(blur(rim * np.clip(patchy, 0, 1), 0.7), rng.choice(MARGIN_INKS) * rng.uniform(1, 3))


def wash_out(scene: Scene, rng: Generator) -> None:
    """Part of the tissue nearly as clear as glass, as swollen submucosa is."""
    part = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 1000, 5000))) - rng.uniform(0, 1)
    fading = np.clip(part * 10, 0, 1) * ((scene.sections > 0) & ~scene.marked(PEN))
    scene.density *= 1 - fading[..., None] * np.float32(rng.uniform(0.7, 0.92))


def fold(scene: Scene, rng: Generator) -> None:
    """A dark crease where the section lies on itself."""
    crease = np.zeros(scene.shape, np.uint8)
    path = rng.uniform(0, scene.shape[::-1]) + np.cumsum(rng.normal(rng.normal(0, 1, 2), 0.3, (8, 2)), 0) * scene.px(
        350
    )
    cv2.polylines(crease, [path.astype(np.int32)], False, 1, max(1, round(scene.px(rng.uniform(30, 200)))))
    scene.density *= 1 + blur(crease * np.float32(rng.uniform(0.7, 2)), 1)[..., None] * (scene.sections > 0)[..., None]
