"""Generated looks of healthy tissue that are common on slides and rare in the data."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from sectio.geometry.frames import RGB
from sectio.training.tumor.kneading import SIDE_PX, density_of, kneaded, noise, places_of, rgb_of
from sectio.training.tumor.labels import CODES, SETS
from sectio.training.tumor.samples import Sample

GENERATED = 800


def variant_samples(samples: Sequence[Sample]) -> Iterator[Sample]:
    random = np.random.default_rng(1)
    kinds = (
        ("generated oedema", ("submucosa",), "submucosa", _swollen),
        ("generated fat", ("fat",), "fat", _collapsed),
        ("generated infiltrates", ("muscle", "fibrous", "stroma"), "lymphoid", _infiltrated),
    )
    for source, origins, label, change in kinds:
        places = places_of(samples, origins)
        for index in random.integers(len(places), size=GENERATED if places else 0):
            rgb, labels = kneaded(places[index], random, zoom=random.uniform(1, 1.6))
            inside = np.isin(labels, [CODES[name] for name in origins]) * np.uint8(CODES[label])
            yield Sample(change(rgb, random), inside, SETS, None, source, places[index].scanner)


def _swollen(rgb: RGB, random: Generator) -> RGB:
    """Faded, as the fluid that lifts a polyp leaves submucosa. It would pass for fat."""
    density = density_of(rgb)
    glass = min(float(density.min()), 0.06)
    thickness = random.uniform(0.1, 0.45) * np.exp(0.6 * noise(12, 12, random))
    return rgb_of(glass + (density - glass) * thickness[..., None])


def _collapsed(rgb: RGB, random: Generator) -> RGB:
    """Fat cut thick, whose membranes fall over and lie across each other."""
    density = density_of(rgb)
    stain = density - np.percentile(density, 20, (0, 1))
    fallen = cv2.blur(cv2.dilate(stain[::-1].copy(), np.ones(random.integers(1, 5, 2), np.uint8)), (2, 2))
    return rgb_of(density + stain * random.uniform(0, 1) + fallen * random.uniform(0.2, 1))


def _infiltrated(rgb: RGB, random: Generator) -> RGB:
    """Lymphocytes strewn through other tissue: round, dark, and 5 to 8 µm wide."""
    finer = 4
    nuclei = np.zeros((finer * SIDE_PX, finer * SIDE_PX), np.float32)
    odds = np.exp(0.7 * noise(8, 8, random).astype(np.float64)).ravel()
    for spot in random.choice(len(odds), random.integers(250, 700), p=odds / odds.sum()):
        centre = (finer * np.array(divmod(spot, SIDE_PX)[::-1]) + random.integers(finer, size=2)).tolist()
        cv2.circle(nuclei, centre, int(random.integers(5, 9)), random.uniform(0.6, 1), -1)
    cover = cv2.resize(nuclei, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)[..., None]
    density = density_of(rgb)
    darkest = np.percentile(density, 99.7, (0, 1))
    return rgb_of(density + cover * (np.maximum(darkest, (1.1, 1.7, 0.85)) * random.uniform(0.9, 1.3) - density))
