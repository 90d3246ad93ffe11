"""The thresholds that the network is measured against. Each connected piece counts as a section."""

import cv2
import numpy as np

from sectio.geometry.frames import Mask
from sectio.training.tissue.evaluation import Prediction, at_scale, drop_small
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.scene import blur


def otsu(overview: Overview) -> Prediction:
    grey = cv2.cvtColor(overview.image, cv2.COLOR_RGB2GRAY)
    return _pieces(cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1] > 0, overview)


def qupath_thresholder(overview: Overview) -> Prediction:
    """The settings of QuPath's tutorial: the channels' mean at 32 µm/px, smoothed with sigma 2, below 215."""
    smooth = blur(at_scale(overview, 32).mean(axis=2), 2)
    return _pieces(cv2.resize(smooth, overview.labels.shape[::-1]) < 215, overview)


def pieces_of(prediction: Prediction, overview: Overview) -> Prediction:
    """The same tissue and pen, without the separation of sections."""
    return _pieces(prediction.sections > 0, overview, prediction.pen)


def _pieces(tissue: Mask, overview: Overview, pen: Mask | None = None) -> Prediction:
    _, pieces = cv2.connectedComponents(tissue.view(np.uint8))
    pen = np.zeros_like(tissue) if pen is None else pen
    return Prediction(drop_small(pieces, pen, overview.um_per_px), pen)
