"""What a tumor network learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB

POSSIBLE_WEIGHT = 0.2


@dataclass(frozen=True)
class ClassSet:
    """A label that may name several classes. Any of them is right, but a `possible` one takes more evidence."""

    likely: tuple[str, ...]
    possible: tuple[str, ...] = ()

    def weights(self, classes: Sequence[str]) -> list[float]:
        return [1.0 if name in self.likely else POSSIBLE_WEIGHT * (name in self.possible) for name in classes]


@dataclass(frozen=True, eq=False)
class Sample:
    """An image of any size at the model's pixel size. Crops that overhang it see it mirrored."""

    rgb: RGB
    labels: NDArray[np.uint8] | None = None
    """For each pixel, 0 if it is unlabelled, else one more than the index into `sets`."""
    sets: tuple[ClassSet, ...] = ()
    has_tumor: bool | None = None
    """The weak label. A sample that has one fills the weak part of a batch, with its `labels` if it has any."""
    source: str = ""
    """Sources are drawn from equally often, unless the recipe gives them shares."""
    scanner: str = ""
    """Samples that share a look. Each look is one reference for the exchange of colour statistics."""

    @classmethod
    def uniform(cls, rgb: RGB, label: ClassSet, source: str, scanner: str, has_tumor: bool | None = None) -> "Sample":
        return cls(rgb, np.ones(rgb.shape[:2], np.uint8), (label,), has_tumor, source, scanner)
