"""Draws training crops so that neither a source's look nor its surroundings say what a tissue is."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from research.tumor import distortions
from research.tumor.vocabulary import CODES, SHOWS_CARCINOMA, LabelledImage, Labels
from sectio.geometry.frames import RGB

SHARES = {
    "ebhi carcinoma": 13,
    "tcga carcinoma": 15,
    "kather2016 carcinoma": 4,
    "kather2018 carcinoma": 0.7,
    "glands on slides": 4,
    "ebhi": 10,
    "ebhi serrated": 0.7,
    "tcga": 3.5,
    "kather2016": 7.5,
    "kather2018": 2,
    "carcinoma slides": 5,
    "adenoma slides": 5,
    "benign slides": 13,
    "further slides": 4,
    "real artefacts": 1.5,
    "generated artefacts": 3,
    "generated cautery": 4,
    "generated oedema": 0.4,
    "generated fat": 0.4,
    "generated infiltrates": 0.8,
}
"""Of a batch, in percent. Within a source, each label and then each scanner gets the square root of its area."""
HOSTS = ("benign slides", "adenoma slides", "further slides")
"""The sources without carcinoma, in which tiles are planted and false alarms are sought."""
PLANTED_SHARE, TRANSFERRED_SHARE, FOLDED_SHARE = 0.3, 0.6, 0.05
MOST_FALSE_ALARMS = 4000
ANCHOR_PX = 16
_SOURCE_OF_LABEL = {CODES["damaged"]: "real artefacts"} | {CODES[name]: "glands on slides" for name in SHOWS_CARCINOMA}
_RARELY_WORTH_A_CROP = (CODES["glass"], CODES["empty"], CODES["clear"])
Stratum = tuple[str, int, str]
"""A source, a label and a scanner."""


class Anchor(NamedTuple):
    image: int
    row: int
    column: int


class CropSampler:
    def __init__(self, images: Sequence[LabelledImage]) -> None:
        self.images = images
        self.looks = distortions.measure_looks(image for image in images if not image.source.startswith("generated"))
        families = defaultdict(list)
        for scanner, look in self.looks.items():
            families[scanner.split()[0] if " " in scanner else "slides"].append(look)
        # A set with hundreds of scanners must not crowd out the looks of whole slides.
        self.families = [*families.values(), *[families["slides"]] * (len(families) - 1)]
        self.keys, self.strata, self.shares = _strata(images)
        self.host_shares = self.shares * [source in HOSTS for source, _, _ in self.keys]
        self.false_alarms: deque[Anchor] = deque(maxlen=MOST_FALSE_ALARMS)
        """Benign places that the network lately took for Tumor."""

    def narrow_to_colon(self) -> None:
        """Carcinomas of other organs break the bond between Tumor and the tile sets' looks. But their small, crowded
        cells resemble cauterized mucosa, so from now on they give way to real artefacts.
        """
        for index, (source, _, scanner) in enumerate(self.keys):
            if source == "glands on slides":
                self.shares[index] *= 0.5 if "colon" in scanner else 0
            elif source == "real artefacts":
                self.shares[index] *= 2

    def anchor(self, random: Generator, on_host: bool = False) -> Anchor:
        totals = np.cumsum(self.host_shares if on_host else self.shares)
        stratum = self.strata[np.searchsorted(totals, random.random() * totals[-1], "right")]
        return Anchor(*stratum[random.integers(len(stratum))].tolist())

    def draw(self, anchor: Anchor, side: int, random: Generator) -> tuple[RGB, Labels]:
        """Tiles of every label are planted alike, so the benign ones are the carcinoma's controls."""
        image = self.images[anchor.image]
        rgb, labels = self._crop(anchor, side, random)
        if not image.source.endswith("slides") and random.random() < PLANTED_SHARE:
            place = self.anchor(random, on_host=True)
            host, host_labels = self._crop(place, side, random)
            rgb = distortions.transfer(rgb, self.looks[image.scanner], self.looks[self.images[place.image].scanner])
            field = cv2.resize(random.standard_normal((3, 3)), (side, side), interpolation=cv2.INTER_CUBIC)
            field -= np.quantile(field[::8, ::8], random.uniform(0.1, 0.45))
            cover = (0.5 + field * random.uniform(3, 20)).clip(0, 1).astype(np.float32)
            rgb = np.asarray(cv2.blendLinear(rgb, host, cover, 1 - cover))
            labels = np.where(field > 0, labels, host_labels)
        else:
            rgb = self.in_any_look(rgb, image.scanner, random)
        if random.random() < FOLDED_SHARE:
            rgb = distortions.fold(rgb, random)
        if random.random() < 0.8:
            rgb = distortions.restain(rgb, random)
        return distortions.degrade(rgb, random), labels

    def _crop(self, anchor: Anchor, side: int, random: Generator) -> tuple[RGB, Labels]:
        down, right = random.integers(-ANCHOR_PX // 2, ANCHOR_PX // 2, 2).tolist()
        return distortions.crop(self.images[anchor.image], anchor.row + down, anchor.column + right, side, random)

    def in_any_look(self, rgb: RGB, scanner: str, random: Generator) -> RGB:
        """Going only part of the way also covers the looks between two scanners."""
        if random.random() > TRANSFERRED_SHARE:
            return rgb
        own, family = self.looks[scanner], self.families[random.integers(len(self.families))]
        return distortions.transfer(
            rgb, own, own + random.uniform(0.4, 1) * (family[random.integers(len(family))] - own)
        )


def _strata(images: Sequence[LabelledImage]) -> tuple[list[Stratum], list[NDArray[np.int32]], NDArray[np.float64]]:
    """Each stratum, its anchors, and its share."""
    found = defaultdict(list)
    for index, image in enumerate(images):
        grid = image.labels[ANCHOR_PX // 2 :: ANCHOR_PX, ANCHOR_PX // 2 :: ANCHOR_PX]
        for label in np.unique(grid[grid > 0]).tolist():
            source = _SOURCE_OF_LABEL.get(label, image.source) if image.source.endswith("slides") else image.source
            points = np.argwhere(grid == label) * ANCHOR_PX + ANCHOR_PX // 2
            found[source, label, image.scanner].append(np.insert(points, 0, index, 1).astype(np.int32))
    strata = {key: np.concatenate(parts) for key, parts in found.items()}
    areas: Counter[tuple[str, int]] = Counter()
    roots: dict[tuple[str, int], float] = defaultdict(float)
    for (source, label, _), anchors in strata.items():
        is_blank = label in _RARELY_WORTH_A_CROP and source.endswith("slides")
        areas[source, label] += len(anchors) // 200 + 1 if is_blank else len(anchors)
        roots[source, label] += len(anchors) ** 0.5
    totals: dict[str, float] = defaultdict(float)
    for (source, _), area in areas.items():
        totals[source] += area**0.5
    shares = [
        SHARES[source] * areas[source, label] ** 0.5 / totals[source] * len(anchors) ** 0.5 / roots[source, label]
        for (source, label, _), anchors in strata.items()
    ]
    return list(strata), list(strata.values()), np.array(shares)
