"""Lets a half-trained model label the unlabelled overviews, so that their real pen marks can be learned from."""

from dataclasses import replace

import cv2
import numpy as np

from sectio.tissue.logits import LOGIT_STEPS
from sectio.tissue.maps import tidy_pen, tidy_tissue
from sectio.tissue.model import TissueModel
from sectio.training.tissue.evaluation import at_scale
from sectio.training.tissue.overviews import LAST_SECTION, PEN_LABEL, UNSURE_LABEL, Overview

SURE_LOGIT = 1.0
SAME_SECTION_GAP_UM = 500
WEIGHT = 0.2


def self_label(overview: Overview, model: TissueModel) -> Overview:
    """Broad areas where the model wavers stay unsure. Along a clean edge, its best guess stands.

    Sections go by nearness alone, so that the model does not learn its own mistakes in separating them.
    """
    tissue, pen = (
        (cv2.resize(logits, overview.labels.shape[::-1], interpolation=cv2.INTER_AREA) - 128.0) / LOGIT_STEPS
        for logits in model.logits(at_scale(overview, model.um_per_px))
    )
    is_tissue = tidy_tissue(tissue > 0, overview.um_per_px)
    gap = np.ones((round(SAME_SECTION_GAP_UM / overview.um_per_px),) * 2, np.uint8)
    _, groups = cv2.connectedComponents(cv2.dilate(is_tissue.view(np.uint8), gap))
    labels = (np.minimum(groups, LAST_SECTION) * is_tissue).astype(np.uint8)
    labels[tidy_pen(pen > 0, overview.um_per_px)] = PEN_LABEL
    wavering = (abs(pen) < SURE_LOGIT) | ((abs(tissue) < SURE_LOGIT) & (pen <= 0))
    labels[cv2.morphologyEx(wavering.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0] = UNSURE_LABEL
    return replace(overview, labels=labels, sections_certain=False, weight=WEIGHT)
