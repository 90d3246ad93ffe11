"""Tells brightfield from fluorescence where a file does not say which it is."""

import numpy as np

from sectio.errors import SlideError
from sectio.geometry.frames import RGB, Region
from sectio.slides.pyramid import Level
from sectio.slides.slide import Slide, read_whole

# Means over red, green and blue.
_BLACK, _DARK, _LIGHT = 3, 50, 110
_SAMPLES_PER_SIDE = 3
_SAMPLE_PX = 32
_THUMBNAIL_PX = 512


def not_brightfield(reason: str) -> SlideError:
    return SlideError(f"Sectio needs a brightfield colour image, and this is not one: {reason}.")


def check_brightfield(overview: RGB) -> None:
    """Refuse an overview with a dark background. Pure black is no evidence, as it fills unscanned areas."""
    brightness = sum(overview[..., channel].astype(np.float32) for channel in range(3)) / 3
    light, not_black = np.count_nonzero(brightness >= _LIGHT), np.count_nonzero(brightness > _BLACK)
    if np.mean(brightness < _DARK) > 0.5 and light <= 0.3 * not_black:
        raise not_brightfield("its background is dark, as in fluorescence")


def check_slide_brightfield(slide: Slide, coarsest: Level) -> None:
    """A few light samples settle it for most slides, without reading the whole."""
    width, height = min(_SAMPLE_PX, coarsest.width), min(_SAMPLE_PX, coarsest.height)
    places = (np.arange(_SAMPLES_PER_SIDE) + 0.5) / _SAMPLES_PER_SIDE
    samples = [
        coarsest.read(int(x), int(y), width, height).mean()
        for y in places * (coarsest.height - height)
        for x in places * (coarsest.width - width)
    ]
    if np.median(samples) < _LIGHT:
        frame = slide.frame
        long_side_um = max(frame.width * frame.um_per_px_x, frame.height * frame.um_per_px_y)
        check_brightfield(read_whole(slide, Region.covering(frame, long_side_um / _THUMBNAIL_PX)))
