"""Crushed, cauterized and folded benign tissue, real and generated.

Nearly every polypectomy has some. It is dark and disordered, so a network that has seen little calls it carcinoma.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from sectio.training.tumor.kneading import Place, density_of, kneaded, noise, places_of, rgb_of
from sectio.training.tumor.labels import CODES, SETS
from sectio.training.tumor.samples import Sample

GENERATED = 5000
"""Of each kind."""
_CELLULAR = ("inflamed", "complex stroma", "stroma", "lymphoid", "exudate", "damaged", "fibrous")
"""What looks most like lamina propria that has lost its crypts."""
_CRUSHABLE = ("mucosa", "lymphoid", "inflamed", "muscle", "submucosa", "fibrous", "damaged")


def artefact_samples(samples: Sequence[Sample]) -> Iterator[Sample]:
    """The damaged regions of `samples` again as a source of their own, and damage done to their benign regions."""
    random = np.random.default_rng(0)
    places = []
    for sample in samples:
        if sample.labels is None or sample.sets != SETS:
            continue
        damaged = sample.labels == CODES["damaged"]
        if damaged.any():
            yield replace(sample, labels=sample.labels * damaged, has_tumor=None, source="real artefacts")
        if not np.isin(sample.labels[::8, ::8], (CODES["carcinoma"], CODES["invasive"], CODES["adenoma"])).any():
            places += places_of([sample], _CRUSHABLE, step_px=64)
    for index in random.integers(len(places), size=GENERATED if places else 0):
        yield _crushed(places[index], random)
    cellular = places_of((sample for sample in samples if not sample.has_tumor), _CELLULAR)
    for index in random.integers(len(cellular), size=GENERATED if cellular else 0):
        yield _cauterized(cellular[index], random)


def _crushed(place: Place, random: np.random.Generator) -> Sample:
    """Kneaded and darker; and at times folded over itself, smeared into streaks, or torn."""
    rgb, labels = kneaded(place, random)
    if random.random() < 0.4:
        streak = np.ones((random.integers(1, 3), random.integers(2, 7)), np.uint8)
        rgb = np.asarray(cv2.addWeighted(cv2.erode(rgb, streak), 0.5, rgb, 0.5, 0), np.uint8)
    density = density_of(rgb)
    glass = min(float(density.min()), 0.06)
    density -= glass
    if random.random() < 0.35:
        folded = np.clip(2 * noise(4, 3, random) + 1, 0, 1)[..., None]
        density += density[::-1] * folded * random.uniform(0.4, 0.9)
    # Heat draws hematoxylin into everything, so red is absorbed more.
    density[..., 0] += density[..., 1] * random.uniform(0, 0.2)
    darker = np.clip(random.uniform(0.7, 1.4) / (density[..., 1].mean() + 0.01), 0.8, 3)
    thickness = darker * np.exp(0.25 * noise(6, 4, random))
    if random.random() < 0.6:
        rows, columns = random.integers(5, 14, 2).tolist()
        tears = noise(rows, columns, random) + 0.5 * noise(40, 20, random)
        thickness *= np.clip(2.5 * (random.uniform(0.9, 2.5) - tears), 0, 1)
    rgb = rgb_of(glass + density * thickness[..., None])
    return Sample(rgb, labels, SETS, None, "generated artefacts", place.scanner)


def _cauterized(place: Place, random: np.random.Generator) -> Sample:
    """Dark purple, with wiry nuclei and fine clefts, often at the tissue's edge.

    Its texture stays near the original's, or the network would only learn to know this function's work.
    """
    rgb, labels = kneaded(place, random, zoom=random.uniform(1.05, 1.45), bending=random.uniform(0, 0.6))
    density = density_of(rgb)
    if random.random() < 0.3:
        streak = np.ones((1, random.integers(2, 4)), np.uint8)
        density += (cv2.dilate(density, streak) - density) * random.uniform(0.3, 1)
    stained = density[density[..., 1] > 0.3]
    colour = np.array([random.uniform(0.5, 0.85), 1, random.uniform(0.5, 0.62)]) * random.uniform(0.85, 1.6)
    density *= (colour / np.vstack([stained, colour]).mean(0)).astype(np.float32)
    # The clear spaces between the cells are cooked shut.
    around = cv2.GaussianBlur(density, (0, 0), 3)
    density = np.maximum(density + (around - density) * random.uniform(0.2, 0.6), around * random.uniform(0.5, 0.95))
    clefts = noise(45, 22, random) + 0.5 * noise(6, 6, random)
    present = np.clip(0.8 * (random.uniform(1.8, 4) - clefts), 0.05, 1)
    if random.random() < 0.4:
        edge = noise(3, 3, random) + 0.1 * noise(12, 12, random)
        edge -= np.percentile(edge, random.uniform(10, 45))
        present *= np.clip(15 * edge, 0, 1)
        labels[edge < 0] = CODES["glass"]
    rgb = rgb_of(np.maximum(density * present[..., None], random.uniform(0.04, 0.1)))
    damaged = np.where(np.isin(labels, [CODES[name] for name in _CELLULAR]), CODES["damaged"], labels).astype(np.uint8)
    return Sample(rgb, damaged, SETS, None, "generated cautery", place.scanner)
