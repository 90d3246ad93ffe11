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
from sectio.training.tumor.samples import ClassSet

UM_PER_PX = 2.0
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


def _all_but(*names: str) -> ClassSet:
    return ClassSet(tuple(name for name in COLORECTAL if name not in names))


_AROUND_TUMOR = (BACKGROUND, IMMUNE, NECROSIS, MUCIN, BLOOD, MUSCLE)

LABELS = {
    "glass": ClassSet((BACKGROUND,)),
    "carcinoma": ClassSet((TUMOR,)),
    "adenoma": ClassSet((ADENOMA,)),
    "mucosa": ClassSet((MUCOSA,)),
    "stroma": ClassSet((STROMA,)),
    "submucosa": ClassSet((SUBMUCOSA,), (FAT, BLOOD, BACKGROUND)),
    "muscle": ClassSet((MUSCLE,)),
    "lymphoid": ClassSet((IMMUNE,)),
    "necrosis": ClassSet((NECROSIS,)),
    "mucin": ClassSet((MUCIN,)),
    "blood": ClassSet((BLOOD,)),
    "fat": ClassSet((FAT,)),
    "benign": _all_but(TUMOR, ADENOMA),
    "not carcinoma": _all_but(TUMOR),
    "neoplastic": ClassSet((TUMOR, ADENOMA), (STROMA, *_AROUND_TUMOR)),
    "solid carcinoma": ClassSet((TUMOR,), (STROMA, NECROSIS, BLOOD, BACKGROUND)),
    "carcinoma and stroma": ClassSet((TUMOR, STROMA, BACKGROUND), (*_AROUND_TUMOR, FAT)),
    "around carcinoma": ClassSet((STROMA,), _AROUND_TUMOR),
    "around adenoma": ClassSet((ADENOMA,), (IMMUNE, BLOOD, MUCIN, MUSCLE, BACKGROUND)),
    "around crypts": ClassSet((MUCOSA,), (IMMUNE, BLOOD, MUCIN, MUSCLE, BACKGROUND)),
    "empty": ClassSet((BACKGROUND,), (MUCIN,)),
    "invasive": ClassSet((TUMOR, STROMA, MUCIN), _AROUND_TUMOR),
    "mucin pool": ClassSet((MUCIN,), (STROMA, TUMOR, BACKGROUND)),
    "fibrous": ClassSet((STROMA, MUSCLE), (SUBMUCOSA,)),
    "complex stroma": ClassSet((STROMA,), (TUMOR, IMMUNE)),
    "inflamed": ClassSet((IMMUNE,), (STROMA, NECROSIS, MUSCLE, FAT, BLOOD, BACKGROUND)),
    "connective": ClassSet((SUBMUCOSA, FAT, BACKGROUND), (IMMUNE, BLOOD, MUSCLE, STROMA)),
    "damaged": ClassSet((MUCOSA, SUBMUCOSA, MUSCLE, STROMA, IMMUNE, BACKGROUND), (NECROSIS, BLOOD, FAT)),
    "exudate": ClassSet((NECROSIS,), (IMMUNE,)),
    "debris": ClassSet((NECROSIS, MUCIN, BLOOD), (BACKGROUND,)),
    "clear": ClassSet((BACKGROUND, FAT), (MUCIN, SUBMUCOSA, MUCOSA)),
    "granulation": ClassSet((STROMA, IMMUNE, NECROSIS), (SUBMUCOSA, MUSCLE, BLOOD, BACKGROUND)),
    "biopsy": ClassSet((MUCOSA,), (SUBMUCOSA, MUSCLE, STROMA, IMMUNE, NECROSIS, MUCIN, BLOOD, BACKGROUND)),
}
CODES = {name: code for code, name in enumerate(LABELS, 1)}
FIT = np.array([[0.0] * len(COLORECTAL), *(label.weights(COLORECTAL) for label in LABELS.values())], np.float32)
"""Codes x classes."""
SHOWS_CARCINOMA = ("carcinoma", "solid carcinoma", "carcinoma and stroma")
"""The last is weak: it says that there is carcinoma, but not which pixels are."""


def has_label(labels: Labels, *names: str) -> NDArray[np.bool_]:
    return np.isin(labels, [CODES[name] for name in names], kind="table")
