"""Labels for the overviews that have none, from a model's own answers."""

from dataclasses import replace

import cv2
import numpy as np

from sectio.geometry.frames import Mask
from sectio.models.tissue_network import LOGIT_STEPS
from sectio.tissue.glass import brightened
from sectio.tissue.model import TissueModel, tidy_mark, tidy_tissue
from sectio.training.tissue.overviews import LAST_SECTION, PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.scene import Array, to_density
from sectio.training.tissue.scoring import at_scale

SURE_LOGIT = 1.0
SAME_SECTION_GAP_UM = 500
WEIGHT = 0.3
GREY, PINK = 0.08, 0.2
"""How much more green than red and blue something absorbs, over its mean density."""
FAINTEST = 0.01


def self_label(overview: Overview, model: TissueModel) -> Overview:
    """Broad areas where the model wavers stay unsure. Along a clean edge, its best guess stands.

    Sections go by nearness alone, so that the model does not learn its own mistakes in separating them.
    """
    tissue, pen = (
        (cv2.resize(logits, overview.labels.shape[::-1], interpolation=cv2.INTER_AREA) - 128.0) / LOGIT_STEPS
        for logits in model.logits(brightened(at_scale(overview, model.um_per_px)))[:2]
    )
    tissue[grey_islands(overview.image, tissue > -SURE_LOGIT, pen > -SURE_LOGIT)] = -2 * SURE_LOGIT
    is_tissue = tidy_tissue(tissue > 0, overview.um_per_px)
    gap = np.ones((round(SAME_SECTION_GAP_UM / overview.um_per_px),) * 2, np.uint8)
    _, groups = cv2.connectedComponents(cv2.dilate(is_tissue.view(np.uint8), gap))
    labels = (np.minimum(groups, LAST_SECTION) * is_tissue).astype(np.uint8)
    labels[tidy_mark(pen > 0, overview.um_per_px)] = PEN_LABEL
    wavering = (abs(pen) < SURE_LOGIT) | ((abs(tissue) < SURE_LOGIT) & (pen <= 0))
    labels[cv2.morphologyEx(wavering.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0] = UNSURE_LABEL
    return replace(overview, labels=labels, sections_certain=False, weight=WEIGHT)


def grey_islands(image: Array, possible: Mask, inked: Mask) -> Mask:
    """Where the tissue is pink, an island of `possible` tissue with no eosin is dirt, which must not be learned."""
    glass = image[::4, ::4][~(possible | inked)[::4, ::4]]
    count, islands = cv2.connectedComponents(possible.view(np.uint8))
    if not len(glass) or not (clear := possible & ~inked).any():
        return np.zeros_like(possible)
    density = to_density(image, tuple(np.maximum(np.median(glass, axis=0), 1)))[clear]
    sizes = np.bincount(islands[clear], minlength=count)
    red, green, blue = (np.bincount(islands[clear], each, count) / np.maximum(sizes, 1) for each in density.T)
    pinkness = (green - (red + blue) / 2) / np.maximum((red + green + blue) / 3, FAINTEST)
    is_dirt = (pinkness < GREY) & (pinkness[sizes.argmax()] > PINK)
    # What touches ink takes its tint.
    return possible & (is_dirt & (np.bincount(islands[inked], minlength=count) == 0))[islands]
