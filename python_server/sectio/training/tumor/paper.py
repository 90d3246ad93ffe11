"""The training recipe of Schoenpflug et al."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import torch

from sectio.training.loop import Schedule
from sectio.training.tumor.recipe import Augmentation, Recipe
from sectio.training.tumor.samples import Sample

EPOCHS, BATCH, CROP_PX = 100, 128, 260
RATE = 0.2
"""For BATCH. A smaller batch gets less in proportion, or its noise would drown what is learned."""
TILE_PX, LEAST_ANNOTATED = 300, 0.01
AUGMENTATION = Augmentation(
    probability=0.7,
    scale=0.1,
    any_angle=False,
    brightness=0,
    channel_brightness=0.2,
    statistics="crop",
    stain=0,
    optics=0,
    mirror=0,
    collage=0,
)


def paper_recipe(samples: Sequence[Sample], batch: int = BATCH) -> Recipe:
    """An epoch is as many batches as it takes for their annotated halves to hold each tile once."""
    epoch = math.ceil(sum(map(_tiles_in, samples)) / (batch // 2))
    schedule = Schedule(
        partial(torch.optim.SGD, momentum=0.9, nesterov=True, weight_decay=5e-6),
        rate=lambda step, fraction: RATE * batch / BATCH * 0.97 ** ((step - 1) // epoch),
        steps=EPOCHS * epoch,
    )
    return Recipe(
        schedule, batch, CROP_PX, weak_share=0.5, segmentation_weight=0.5, class_balance=0, augmentation=AUGMENTATION
    )


def _tiles_in(sample: Sample) -> int:
    """Those that overlap by half and are annotated enough. A smaller image counts as one."""
    if sample.labels is None:
        return 0
    corners = product(*(range(0, max(side - TILE_PX, 0) + 1, TILE_PX // 2) for side in sample.labels.shape))
    tiles = (sample.labels[top : top + TILE_PX, left : left + TILE_PX] for top, left in corners)
    return sum(bool(np.count_nonzero(tile) >= LEAST_ANNOTATED * tile.size) for tile in tiles)
