"""What a polypectomy does to benign tissue, real and generated.

Crushed, cauterized and folded tissue is dark and disordered, so a network that has seen little calls it carcinoma.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.training.tumor.labels import CODES, SETS
from sectio.training.tumor.samples import Sample

GENERATED = 8000
SIDE_PX = 128
_CRUSHABLE = [CODES[name] for name in ("mucosa", "lymphoid", "inflamed", "muscle", "submucosa", "fibrous", "damaged")]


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
            benign = np.argwhere(np.isin(sample.labels[32::64, 32::64], _CRUSHABLE)) * 64 + 32
            places += [(sample, sample.labels, place) for place in benign]
    for index in random.integers(len(places), size=GENERATED if places else 0):
        sample, labels, centre = places[index]
        yield _crushed(sample, labels, centre, random)


def oedema_samples(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Submucosa drawn apart and faded, as the fluid that lifts a polyp leaves it. It would pass for fat."""
    random = np.random.default_rng(1)
    places = [
        (sample, place)
        for sample in samples
        if sample.labels is not None and sample.sets == SETS
        for place in np.argwhere(sample.labels[16::32, 16::32] == CODES["submucosa"]) * 32 + 16
    ]
    for index in random.integers(len(places), size=GENERATED // 8 if places else 0):
        sample, centre = places[index]
        x, y = _kneaded(centre, random, spread=random.uniform(1.2, 2))
        density = -np.log((cv2.remap(sample.rgb, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT) + 1.0) / 256)
        glass = min(float(density.min()), 0.06)
        thickness = random.uniform(0.08, 0.4) * np.exp(0.6 * _noise(12, 12, random))
        rgb = (255 * np.exp(-glass - (density - glass) * thickness[..., None])).astype(np.uint8)
        assert sample.labels is not None
        inside = cv2.remap(sample.labels, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT) == CODES["submucosa"]
        yield Sample(rgb, inside * np.uint8(CODES["submucosa"]), SETS, None, "generated oedema", sample.scanner)


def _crushed(
    sample: Sample, labels: NDArray[np.uint8], centre: NDArray[np.intp], random: np.random.Generator
) -> Sample:
    """Kneaded and darker; and at times folded over itself, smeared into streaks, or torn."""
    x, y = _kneaded(centre, random)
    rgb = cv2.remap(sample.rgb, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    if random.random() < 0.4:
        streak = np.ones((random.integers(1, 3), random.integers(2, 7)), np.uint8)
        rgb = cv2.addWeighted(cv2.erode(rgb, streak), 0.5, rgb, 0.5, 0)
    density = -np.log((rgb.astype(np.float32) + 1) / 256)
    glass = min(float(density.min()), 0.06)
    density -= glass
    if random.random() < 0.35:
        folded = np.clip(2 * _noise(4, 3, random) + 1, 0, 1)[..., None]
        density += density[::-1] * folded * random.uniform(0.4, 0.9)
    # Heat draws hematoxylin into everything, so red is absorbed more.
    density[..., 0] += density[..., 1] * random.uniform(0, 0.2)
    darker = np.clip(random.uniform(0.7, 1.4) / (density[..., 1].mean() + 0.01), 0.8, 3)
    thickness = darker * np.exp(0.25 * _noise(6, 4, random))
    if random.random() < 0.6:
        rows, columns = random.integers(5, 14, 2).tolist()
        tears = _noise(rows, columns, random) + 0.5 * _noise(40, 20, random)
        thickness *= np.clip(2.5 * (random.uniform(0.9, 2.5) - tears), 0, 1)
    rgb = (255 * np.exp(-glass - density * thickness[..., None])).astype(np.uint8)
    moved = cv2.remap(labels, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return Sample(rgb, np.asarray(moved, np.uint8), SETS, None, "generated artefacts", sample.scanner)


def _kneaded(centre: NDArray[np.intp], random: np.random.Generator, spread: float = 1) -> NDArray[np.float32]:
    """The x and y that each pixel comes from: squeezed one way, drawn out the other, and bent at two scales."""
    rows, columns = np.indices((SIDE_PX, SIDE_PX)) - SIDE_PX / 2
    points = columns * random.uniform(0.6, 1.1) + 1j * rows * random.uniform(1, 1.9)
    for cells, reach in ((5, 7), (13, 2)):
        points += random.uniform(0, reach) * (_noise(cells, cells, random) + 1j * _noise(cells, cells, random))
    points *= np.exp(2j * np.pi * random.random()) / spread
    return np.stack([centre[1] + points.real, centre[0] + points.imag]).astype(np.float32)


def _noise(rows: int, columns: int, random: np.random.Generator) -> NDArray[np.float32]:
    field = cv2.resize(random.standard_normal((rows, columns)), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)
    return field.astype(np.float32)
