"""What each label of the colorectal data allows a pixel to be.

Mucosa and Adenoma include the lamina propria between their glands, as most sources draw them. Tumor is only the
malignant glands, so that the stroma between them can be measured.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB
from sectio.result.classes import (
    ADENOMA,
    BACKGROUND,
    BLOOD,
    COLORECTAL,
    FAT,
    IMMUNE,
    MUCIN,
    MUCOSA,
    MUSCLE,
    NECROSIS,
    STROMA,
    SUBMUCOSA,
    TUMOR,
)

UM_PER_PX = 2.0
POSSIBLE_WEIGHT = 0.2
Labels = NDArray[np.uint8]
"""For each pixel one of `CODES`, or 0 if it is unlabelled."""


@dataclass(frozen=True, eq=False)
class LabelledImage:
    rgb: RGB
    labels: Labels
    source: str
    """Each source has its share of a batch."""
    scanner: str
    """Images that share a look."""

    @classmethod
    def uniform(cls, rgb: RGB, label: str, source: str, scanner: str) -> "LabelledImage":
        return cls(rgb, np.full(rgb.shape[:2], CODES[label], np.uint8), source, scanner)


def _any_of(likely: tuple[str, ...], possible: tuple[str, ...] = ()) -> list[float]:
    """How well each class fits. Any of them is right, but a `possible` one takes more evidence."""
    return [1.0 if name in likely else POSSIBLE_WEIGHT * (name in possible) for name in COLORECTAL]


def _all_but(*names: str) -> list[float]:
    return _any_of(tuple(name for name in COLORECTAL if name not in names))


_AROUND_TUMOR = (BACKGROUND, IMMUNE, NECROSIS, MUCIN, BLOOD, MUSCLE)

LABELS = {
    "glass": _any_of((BACKGROUND,)),
    "carcinoma": _any_of((TUMOR,)),
    "adenoma": _any_of((ADENOMA,)),
    "mucosa": _any_of((MUCOSA,)),
    "stroma": _any_of((STROMA,)),
    "submucosa": _any_of((SUBMUCOSA,), (FAT, BLOOD, BACKGROUND)),
    "muscle": _any_of((MUSCLE,)),
    "lymphoid": _any_of((IMMUNE,)),
    "necrosis": _any_of((NECROSIS,)),
    "mucin": _any_of((MUCIN,)),
    "blood": _any_of((BLOOD,)),
    "fat": _any_of((FAT,)),
    "benign": _all_but(TUMOR, ADENOMA),
    "not carcinoma": _all_but(TUMOR),
    "neoplastic": _any_of((TUMOR, ADENOMA), (STROMA, *_AROUND_TUMOR)),
    "solid carcinoma": _any_of((TUMOR,), (STROMA, NECROSIS, BLOOD, BACKGROUND)),
    "carcinoma and stroma": _any_of((TUMOR, STROMA, BACKGROUND), (*_AROUND_TUMOR, FAT)),
    "around carcinoma": _any_of((STROMA,), _AROUND_TUMOR),
    "around adenoma": _any_of((ADENOMA,), (IMMUNE, BLOOD, MUCIN, MUSCLE, BACKGROUND)),
    "around crypts": _any_of((MUCOSA,), (IMMUNE, BLOOD, MUCIN, MUSCLE, BACKGROUND)),
    "empty": _any_of((BACKGROUND,), (MUCIN,)),
    "invasive": _any_of((TUMOR, STROMA, MUCIN), _AROUND_TUMOR),
    "mucin pool": _any_of((MUCIN,), (STROMA, TUMOR, BACKGROUND)),
    "fibrous": _any_of((STROMA, MUSCLE), (SUBMUCOSA,)),
    "complex stroma": _any_of((STROMA,), (TUMOR, IMMUNE)),
    "inflamed": _any_of((IMMUNE,), (STROMA, NECROSIS, MUSCLE, FAT, BLOOD, BACKGROUND)),
    "connective": _any_of((SUBMUCOSA, FAT, BACKGROUND), (IMMUNE, BLOOD, MUSCLE, STROMA)),
    "damaged": _any_of((MUCOSA, SUBMUCOSA, MUSCLE, STROMA, IMMUNE, BACKGROUND), (NECROSIS, BLOOD, FAT)),
    "exudate": _any_of((NECROSIS,), (IMMUNE,)),
    "debris": _any_of((NECROSIS, MUCIN, BLOOD), (BACKGROUND,)),
    "clear": _any_of((BACKGROUND, FAT), (MUCIN, SUBMUCOSA, MUCOSA)),
    "granulation": _any_of((STROMA, IMMUNE, NECROSIS), (SUBMUCOSA, MUSCLE, BLOOD, BACKGROUND)),
    "biopsy": _any_of((MUCOSA,), (SUBMUCOSA, MUSCLE, STROMA, IMMUNE, NECROSIS, MUCIN, BLOOD, BACKGROUND)),
}
CODES = {name: code for code, name in enumerate(LABELS, 1)}
FIT = np.array([[0.0] * len(COLORECTAL), *LABELS.values()], np.float32)
"""Codes x classes."""
SHOWS_CARCINOMA = ("carcinoma", "solid carcinoma", "carcinoma and stroma")
"""The last is weak: it says that there is carcinoma, but not which pixels are."""


def has_label(labels: Labels, *names: str) -> NDArray[np.bool_]:
    return np.isin(labels, [CODES[name] for name in names], kind="table")
