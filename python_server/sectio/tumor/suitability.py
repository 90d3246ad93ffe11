"""The slides on which a tumor model's numbers would mean nothing."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.frames import Region
from sectio.models.card import ModelCard
from sectio.slides.slide import Slide

MAX_ENLARGEMENT = 1.5
"""How much coarser than the model's pixels a slide's may be."""
MIN_HE_FRACTION = "min_he_fraction"
"""The card's threshold for `he_fraction`. A model without it is given any stain."""
PROBES = 48
PROBE_PX = 32
PROBE_UM_PER_PX = 8.0


def reason_not_to_score(slide: Slide, outlines: Sequence[MultiPolygon], card: ModelCard) -> str | None:
    if reason := coarseness(slide, card.um_per_px):
        return f"The slide is scanned too coarsely: {reason}"
    threshold = card.thresholds.get(MIN_HE_FRACTION)
    if threshold is not None and he_fraction(_probe(slide, outlines)) < threshold:
        return "The stain does not look like H&E."
    return None


def coarseness(slide: Slide, model_um_per_px: float) -> str | None:
    """The end of a sentence, if the slide is too coarse for a model of that pixel size."""
    um_per_px, limit = max(slide.frame.um_per_px_x, slide.frame.um_per_px_y), MAX_ENLARGEMENT * model_um_per_px
    return f"{um_per_px:.3g} µm/px, where the model needs {limit:.3g} or finer." if um_per_px > limit else None


def he_fraction(pixels: NDArray[np.uint8]) -> float:
    """The share of the stained pixels that are pink to purple, that is, that absorb green the most."""
    density = -np.log((pixels.reshape(-1, 3) + 1.0) / 256)
    red, green, blue = density[density.max(1) > 0.2].T
    return float(np.mean((green > 1.15 * blue) & (green > red))) if green.size else 0.0


def _probe(slide: Slide, outlines: Sequence[MultiPolygon]) -> NDArray[np.uint8]:
    """Small patches, spread over the tissue by area."""
    parts = shapely.get_parts(list(outlines))
    areas = np.cumsum(shapely.area(parts))
    chosen = np.searchsorted(areas, (np.arange(PROBES) + 0.5) / PROBES * areas[-1])
    whole = Region.covering(slide.frame, PROBE_UM_PER_PX)
    random = np.random.default_rng(0)
    regions = []
    for index in chosen:
        left, top, right, bottom = parts[index].bounds
        points = random.uniform((left, top), (right, bottom), (64, 2))
        inside = points[shapely.contains_xy(parts[index], points)]
        point = shapely.Point(inside[0]) if len(inside) else parts[index].point_on_surface()
        x, y = (round(value) - PROBE_PX // 2 for value in whole.from_frame(point, slide.frame).coords[0])
        regions.append(Region(x, y, PROBE_PX, PROBE_PX, PROBE_UM_PER_PX))
    return np.stack(list(slide.read(regions)))
