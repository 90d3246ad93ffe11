"""Generated slides of tissue: dense, pale, fibrous and fatty."""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from sectio.training.tissue.corrections import UM_PER_PX
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.scene import Array, Scene, blur, log_uniform, smooth_noise
from sectio.training.tissue.stains import EOSIN, HEMATOXYLIN

SLIDES = 48
SHAPE = (640, 640)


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
