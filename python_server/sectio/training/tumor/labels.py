"""What each label of the colorectal data allows a pixel to be.

Mucosa and Adenoma include the lamina propria between their glands, as most sources draw them. Tumor is only the
malignant glands, so that the stroma between them can be measured.
"""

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
}
SETS = tuple(LABELS.values())
CODES = {name: code for code, name in enumerate(LABELS, 1)}
"""Each label's value in a sample whose sets are `SETS`."""
