"""Generated looks of benign tissue that are common on slides and rare in the data.

Nearly every polypectomy has crush and cautery. They are dark and disordered, so a network that has seen little of them
calls them carcinoma.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from research.tumor.distortions import density_of, rgb_of
from research.tumor.vocabulary import CODES, LabelledImage, Labels, has_label
from sectio.geometry.frames import RGB

SIDE_PX = 128
ARTEFACTS, VARIANTS = 3500, 600
"""How many of each kind."""
_CELLULAR = ("inflamed", "complex stroma", "stroma", "lymphoid", "exudate", "damaged", "fibrous", "granulation")
"""What looks most like lamina propria that has lost its crypts."""
_CRUSHABLE = ("mucosa", "biopsy", "lymphoid", "inflamed", "muscle", "submucosa", "fibrous", "damaged")


class Place(NamedTuple):
    rgb: RGB
    labels: Labels
    scanner: str
    row: int
    column: int


def generated_images(images: Sequence[LabelledImage]) -> Iterator[LabelledImage]:
    random = np.random.default_rng(0)
    benign = [image for image in images if not image.source.endswith("carcinoma")]
    for origins, damage in ((_CRUSHABLE, _crushed), (_CELLULAR, _cauterized), (("mucosa", "biopsy"), _cauterized)):
        for place in _places(benign, origins, ARTEFACTS, random):
            yield damage(place, random)
    kinds = (
        ("generated oedema", ("submucosa",), "submucosa", _swollen),
        ("generated fat", ("fat",), "fat", _collapsed),
        ("generated infiltrates", ("muscle", "fibrous", "stroma"), "lymphoid", _infiltrated),
    )
    for source, tissues, label, change in kinds:
        for place in _places(benign, tissues, VARIANTS, random):
            rgb, labels = kneaded(place, random, zoom=random.uniform(1, 1.6))
            inside = has_label(labels, *tissues) * np.uint8(CODES[label])
            yield LabelledImage(change(rgb, random), inside, source, place.scanner)


def _places(images: Iterable[LabelledImage], labels: Sequence[str], count: int, random: Generator) -> list[Place]:
    """Random points that have one of `labels`. A large slide must not crowd out the others."""
    step = 32
    places = [
        Place(image.rgb, image.labels, image.scanner, *(point * step + step // 2))
        for image in images
        for point in np.argwhere(has_label(image.labels[step // 2 :: step, step // 2 :: step], *labels))
    ]
    sizes = Counter(place.scanner for place in places)
    odds = np.array([max(sizes[place.scanner], 500) ** -0.5 for place in places])
    return [places[index] for index in random.choice(len(places), count, p=odds / odds.sum())] if places else []


def kneaded(place: Place, random: Generator, zoom: float = 1, bending: float = 1) -> tuple[RGB, Labels]:
    """Pixels and labels around a place: squeezed one way, drawn out the other, and bent at two scales."""
    rows, columns = np.indices((SIDE_PX, SIDE_PX)) - SIDE_PX / 2
    points = columns * random.uniform(0.6, 1.1) + 1j * rows * random.uniform(1, 1.9)
    for cells, reach in ((5, 7), (13, 2)):
        points += random.uniform(0, reach * bending) * (noise(cells, cells, random) + 1j * noise(cells, cells, random))
    points *= np.exp(2j * np.pi * random.random()) / zoom
    x, y = np.stack([place.column + points.real, place.row + points.imag]).astype(np.float32)
    rgb = cv2.remap(place.rgb, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    labels = cv2.remap(place.labels, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(rgb, np.uint8), np.asarray(labels, np.uint8)


def noise(rows: int, columns: int, random: Generator) -> NDArray[np.float32]:
    field = cv2.resize(random.standard_normal((rows, columns)), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)
    return field.astype(np.float32)


def _crushed(place: Place, random: Generator) -> LabelledImage:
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
    return LabelledImage(rgb, labels, "generated artefacts", place.scanner)


def _cauterized(place: Place, random: Generator) -> LabelledImage:
    """Dark purple, with wiry nuclei and fine clefts, often at the tissue's edge.

    Its texture stays near the original's, or the network would only learn to know this function's work.
    """
    rgb, labels = kneaded(place, random, zoom=random.uniform(1.05, 1.45), bending=random.uniform(0, 1))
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
    damaged = np.where(has_label(labels, *_CELLULAR), CODES["damaged"], labels).astype(np.uint8)
    return LabelledImage(rgb, damaged, "generated cautery", place.scanner)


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
