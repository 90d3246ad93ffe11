"""Cuts deformed pieces out of labelled samples, for the generators of new ones."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB
from sectio.training.tumor.labels import CODES, SETS
from sectio.training.tumor.samples import Sample

SIDE_PX = 128


class Place(NamedTuple):
    rgb: RGB
    labels: NDArray[np.uint8]
    scanner: str
    row: int
    column: int


def places_of(samples: Iterable[Sample], labels: Iterable[str], step_px: int = 32) -> list[Place]:
    """The points of a grid that have one of `labels`."""
    codes, first = [CODES[name] for name in labels], step_px // 2
    return [
        Place(sample.rgb, sample.labels, sample.scanner, *(point * step_px + first))
        for sample in samples
        if sample.labels is not None and sample.sets == SETS
        for point in np.argwhere(np.isin(sample.labels[first::step_px, first::step_px], codes))
    ]


def kneaded(
    place: Place, random: np.random.Generator, zoom: float = 1, bending: float = 1
) -> tuple[RGB, NDArray[np.uint8]]:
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


def noise(rows: int, columns: int, random: np.random.Generator) -> NDArray[np.float32]:
    field = cv2.resize(random.standard_normal((rows, columns)), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)
    return field.astype(np.float32)


def density_of(rgb: RGB) -> NDArray[np.float32]:
    return -np.log((rgb.astype(np.float32) + 1) / 256)


def rgb_of(density: NDArray[np.floating]) -> RGB:
    return (255 * np.exp(-density.clip(min=0))).astype(np.uint8)
