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

GENERATED = 8000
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


def _crushed(place: Place, random: np.random.Generator) -> Sample:
    """Kneaded and darker; and at times folded over itself, smeared into streaks, or torn."""
    rgb, labels = kneaded(place, random)
    if random.random() < 0.4:
        streak = np.ones((random.integers(1, 3), random.integers(2, 7)), np.uint8)
        rgb = cv2.addWeighted(cv2.erode(rgb, streak), 0.5, rgb, 0.5, 0)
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
