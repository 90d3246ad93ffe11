"""Generated tissue of any shape at 8 µm/px, and a tissue model with a class that Sectio has never heard of."""

from functools import cache

import cv2
import numpy as np
import torch

from sectio.demo import demo_image
from sectio.models.folder import find_model, save_model
from sectio.models.loading import build_network, load_network

GLASS = 243
NEW_MARK = "Crush*"


@cache
def _swatch():
    return demo_image()[240:440, 210:410]


def texture(height, width):
    """The inside of the demo's first section, mirrored on and on."""
    return np.pad(_swatch(), [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width]


def on_glass(mask):
    return np.where(mask[..., None] > 0, texture(*mask.shape), GLASS).astype(np.uint8)


def discs(shape, *circles):
    """A label image. Each circle is its label, x, y and radius."""
    labels = np.zeros(shape, np.int32)
    for number, x, y, radius in circles:
        cv2.circle(labels, (x, y), radius, number, -1)
    return labels


def array_of_cores(count, diameter_mm, pitch_mm):
    """A label image of a tissue microarray."""
    columns, pitch = int(count**0.5), pitch_mm * 125
    places = np.array([divmod(index, columns) for index in range(count)])
    centres = ((places[:, ::-1] + 1) * pitch).round().astype(int)
    shape = (centres.max(axis=0)[::-1] + round(pitch)) // 8 * 8
    return discs(
        shape, *((number, *centre, round(diameter_mm * 62.5)) for number, centre in enumerate(centres.tolist(), 1))
    )


@torch.no_grad()
def save_model_with_new_mark(path):
    """The bundled model with one more class, which takes over all that was pen."""
    bundled = find_model("tissue", "tissue")
    thresholds = bundled.card.thresholds | {"crush": bundled.card.thresholds["pen"]}
    card = bundled.card.model_copy(update={"classes": (*bundled.card.classes, NEW_MARK), "thresholds": thresholds})
    weights = load_network(bundled).state_dict()
    for name, never in (("masks.head.weight", 0), ("masks.head.bias", -9)):
        tissue, pen, *others = weights[name].chunk(len(bundled.card.classes))
        weights[name] = torch.cat([tissue, torch.full_like(pen, never), *others, pen])
    network = build_network(card)
    network.load_state_dict(weights)
    return save_model(path, card, network).path
