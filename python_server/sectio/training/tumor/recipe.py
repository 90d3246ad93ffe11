"""The settings of one way to train a tumor network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import torch

from sectio.training.loop import Schedule, warm_cosine
from sectio.training.muon import Muon


@dataclass(frozen=True)
class Augmentation:
    """Flips and quarter turns are always on. Each other change is made with `probability`; 0 turns it off."""

    probability: float = 0.7
    scale: float = 0.25
    any_angle: bool = True
    brightness: float = 0.2
    """The limit of the change in brightness and in contrast, the same for all channels."""
    channel_brightness: float = 0.1
    """The same, drawn for each channel."""
    statistics: Literal["scanner", "crop"] | None = "scanner"
    """Whose mean and standard deviation are exchanged with another scanner's. A crop's own turn fat pink."""
    stain: float = 0.35
    """The limit of the change in the amounts of hematoxylin and eosin, in saturation and in gamma."""
    optics: float = 1.0
    """The strength of blur, sharpening and noise."""
    mirror: float = 0.4
    """The share of crops that see only a small window of their image, mirrored as a small tile would be."""
    collage: float = 0.3
    """The share of densely labelled crops that get a piece of another crop pasted in."""


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    batch: int = 128
    crop_px: int = 128
    weak_share: float = 0.5
    """Of each batch, where there are both weakly and densely labelled samples."""
    segmentation_weight: float = 0.8
    """The loss is this times segmentation, plus the rest times detection. 1 turns the weak head off."""
    replayed: float = 0.0
    """Added to each batch, as a share of it: benign places that the network lately called Tumor."""
    class_balance: float = 0.5
    """Within a source, 0 draws crops by area, and 1 draws every label and scanner equally often."""
    source_shares: Mapping[str, float] = field(default_factory=dict)
    freeze_normalization: bool = False
    augmentation: Augmentation = Augmentation()
    seed: int = 0

    def lasting(self, **limit: Any) -> "Recipe":
        """The same recipe with other `steps` or `minutes`."""
        return replace(self, schedule=replace(self.schedule, **limit))


_ADAMW = partial(torch.optim.AdamW, weight_decay=0.05)

BUNDLED = Recipe(
    Schedule(partial(Muon, weight_decay=0.1), warm_cosine(3e-3), steps=13000, max_gradient_norm=2.0),
    batch=40,
    crop_px=112,
    replayed=0.125,
    source_shares={
        "ebhi": 5.5,
        "ebhi serrated": 0.4,
        "tcga": 3,
        "other slides": 3.5,
        "kather2016": 4,
        "kather2018": 0.8,
        "carcinoma slides": 2.5,
        "invasive glands": 0.8,
        "tcga exceptions": 1.3,
        "real artefacts": 0.6,
        "generated artefacts": 1,
        "generated cautery": 1,
        "generated oedema": 0.2,
        "generated fat": 0.2,
        "generated infiltrates": 0.4,
    },
)
FINE_TUNE = Recipe(
    Schedule(_ADAMW, warm_cosine(3e-4), steps=6000, max_gradient_norm=2.0), batch=16, freeze_normalization=True
)
"""Small batches, for a CPU. They would make the running statistics noisy, so those stay as they are."""


def _ablation(segmentation_weight: float = BUNDLED.segmentation_weight, **augmentation: Any) -> Recipe:
    changed = replace(BUNDLED.augmentation, **augmentation)
    return replace(BUNDLED.lasting(steps=800), segmentation_weight=segmentation_weight, augmentation=changed)


ABLATIONS = {
    "baseline": _ablation(1, channel_brightness=0, statistics=None, stain=0, optics=0),
    "weak-head": _ablation(channel_brightness=0, statistics=None, stain=0, optics=0),
    "channels": _ablation(statistics=None, stain=0, optics=0),
    "statistics": _ablation(stain=0, optics=0),
    "stain": _ablation(),
}
"""Short runs, each of which adds one part to the one before it."""
