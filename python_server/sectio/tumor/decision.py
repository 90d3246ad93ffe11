"""From probabilities to classes: the likeliest, except that Tumor must meet the card's two thresholds."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from sectio.models.card import ModelCard
from sectio.result.classes import TUMOR

MIN_TUMOR_PROBABILITY = "min_tumor_probability"
"""Of every cell. Without it, Tumor would win wherever the benign classes share the rest among themselves."""
SURE_TUMOR_PROBABILITY = "sure_tumor_probability"
"""Of one cell in each focus. A threshold this high on every cell would eat away the rims of true ones."""


def call_classes(logits: NDArray[np.float32], card: ModelCard) -> NDArray[np.uint8]:
    """From rows x columns x classes to two maps: the classes if each focus is believed, and if it is doubted."""
    calls = np.stack([logits.argmax(2).astype(np.uint8)] * 2)
    if TUMOR in card.classes:
        tumor = card.classes.index(TUMOR)
        leads = calls[0] == tumor
        probabilities = softmax(logits[leads], axis=1)
        certainty = probabilities[:, tumor].copy()
        probabilities[:, tumor] = -1
        for classes, name in zip(calls, (MIN_TUMOR_PROBABILITY, SURE_TUMOR_PROBABILITY), strict=True):
            classes[leads] = np.where(certainty >= card.thresholds.get(name, 0), tumor, probabilities.argmax(1))
    return calls


def settle_foci(believed: NDArray[np.uint8], doubted: NDArray[np.uint8], tumor: int) -> None:
    """Each focus in `believed` of which `doubted` keeps no cell takes its classes from there, in place."""
    cells = believed == tumor
    if cells.any():
        count, foci = cv2.connectedComponents(cells.view(np.uint8))
        foci, others = foci[cells], doubted[cells]
        is_sure = np.bincount(foci[others == tumor], minlength=count) > 0
        believed[cells] = np.where(is_sure[foci], tumor, others)
