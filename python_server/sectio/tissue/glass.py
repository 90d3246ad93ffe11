"""Makes every slide's glass the same light grey, so that tinted glass is not taken for pale tissue."""

import math

import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB
from sectio.models.tissue_network import GLASS_LEVEL

DARKEST_GLASS = 150
STRONGEST_TINT = 30
LEAST_GLASS_SHARE = 0.05
SAMPLES = 20_000
FLAT_LEVELS = 3


def white_balance(overview: RGB) -> NDArray[np.uint8]:
    """A look-up table for each channel. It changes nothing if the image shows too little glass to go by."""
    step = max(1, round(math.sqrt(overview.shape[0] * overview.shape[1] / SAMPLES)))
    here, beside = (overview[::step, first::step].astype(np.int16) for first in (0, 4))
    here = here[:, : beside.shape[1]]
    # Glass is light and even. Pure white is more often padding than glass.
    darkest = here.min(axis=2)
    glass = here[(abs(here - beside).max(axis=2) <= FLAT_LEVELS) & (darkest >= DARKEST_GLASS) & (darkest < 255)]
    gains = np.ones(3)
    if len(glass) > LEAST_GLASS_SHARE * darkest.size:
        colour = np.median(glass, axis=0)
        # Blurred tissue is even too, but it is strongly coloured or has something lighter around it.
        if np.ptp(colour) <= STRONGEST_TINT and np.mean(here[..., 1] > colour[1] + 8) < LEAST_GLASS_SHARE:
            gains = GLASS_LEVEL / colour
    return np.minimum(np.arange(256)[:, None, None] * gains, 255).round().astype(np.uint8)
