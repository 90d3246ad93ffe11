"""Lets a half-trained model label the unlabelled overviews, so that their real pen marks can be learned from."""

from dataclasses import replace

import cv2
import numpy as np

from sectio.tissue.model import LOGIT_STEPS, TissueModel
from sectio.tissue.separation import separate
from sectio.training.tissue.evaluation import at_scale
from sectio.training.tissue.overviews import LAST_SECTION, PEN_LABEL, UNSURE_LABEL, Overview

SURE_LOGIT = 1.0
WEIGHT = 0.3


def self_label(overview: Overview, model: TissueModel) -> Overview:
    """Broad areas where the model wavers stay unsure. Along a clean edge, its best guess stands."""
    image = at_scale(overview, model.um_per_px)
    maps = model.predict(image)
    size = overview.labels.shape[::-1]
    sections = cv2.resize(separate(maps, model.um_per_px), size, interpolation=cv2.INTER_NEAREST_EXACT)
    labels = np.minimum(sections, LAST_SECTION).astype(np.uint8)
    tissue, pen = (
        (cv2.resize(logits, size, interpolation=cv2.INTER_AREA) - 128.0) / LOGIT_STEPS for logits in model.logits(image)
    )
    labels[pen > 0] = PEN_LABEL
    wavering = (abs(pen) < SURE_LOGIT) | ((abs(tissue) < SURE_LOGIT) & (pen <= 0))
    labels[cv2.morphologyEx(wavering.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0] = UNSURE_LABEL
    return replace(overview, labels=labels, sections_certain=False, weight=WEIGHT)
