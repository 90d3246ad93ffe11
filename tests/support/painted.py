"""A tumor model that reads each class from a colour, so that a painted slide has known areas."""

import numpy as np
import torch
from torch.nn import functional

from sectio.models.card import ModelCard
from sectio.models.tumor_network import TumorNetwork
from sectio.result import ModelIdentity
from sectio.tumor.classifier import TumorModel

COLORS = {
    "Background": (255, 255, 255),
    "Tumor": (90, 20, 130),
    "Adenoma": (190, 20, 130),
    "Mucosa": (150, 90, 230),
    "Stroma": (250, 130, 190),
}


class ColorNetwork(TumorNetwork):
    """With `trim`, it loses a border as unpadded convolutions do."""

    def __init__(self, trim=0, stride=4):
        super().__init__()
        self.trim, self.stride, self.context = trim, stride, trim or 16
        self.register_buffer("colors", torch.tensor(list(COLORS.values()))[:, :, None, None] / 255)

    def encode(self, rgb):
        inner = rgb[:, :, self.trim : rgb.shape[2] - self.trim, self.trim : rgb.shape[3] - self.trim]
        return [functional.avg_pool2d(inner, self.stride)]

    def decode(self, encoded):
        return -50 * (encoded[0][:, None] - self.colors).abs().sum(2)


def model_of(network=None, um_per_px=2.0, classes=tuple(COLORS), thresholds=None):
    card = ModelCard(
        name="painted", task="tumor", architecture="", um_per_px=um_per_px, classes=classes, thresholds=thresholds or {}
    )
    return TumorModel(network or ColorNetwork(), card, ModelIdentity("tumor", "painted", ""), torch.device("cpu"))


def paint(width, height, *boxes):
    """Each box is a class, left, top, right and bottom."""
    rgb = np.full((height, width, 3), 255, np.uint8)
    for name, left, top, right, bottom in boxes:
        rgb[top:bottom, left:right] = COLORS[name]
    return rgb


class RecordingSlide:
    def __init__(self, slide):
        self.slide, self.frame, self.regions = slide, slide.frame, []

    def read(self, regions):
        for region in regions:
            self.regions.append(region)
            yield from self.slide.read([region])
