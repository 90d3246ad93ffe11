"""From stored samples to brightfield RGB, where a file does not say what they mean, or says it wrongly.

The evidence is the glass, which is the lightest thing on a brightfield slide and has no colour.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.errors import SlideError
from sectio.geometry.frames import RGB, Region
from sectio.slides.pyramid import Level
from sectio.slides.resample import WHITE
from sectio.slides.slide import BLOCK_SIDE, Slide, read_whole

Samples = NDArray[Any]
"""Height x width x 3, or x 4 with alpha, of uint8 or uint16."""

# Means over red, green and blue.
_BLACK, _DIMMEST_GLASS, _DARK, _LIGHT = 3, 30, 50, 110
_PATCH_PX = 64
_THUMBNAIL_PX = 512
_NO_CHROMA = 128


@dataclass(frozen=True)
class Colors:
    """How one image's samples become 8-bit RGB."""

    bits: int = 8
    """How many of a sample's bits are in use. Cameras store 10 to 15 in 16, and rarely say so."""
    has_alpha: bool = False
    is_premultiplied: bool = False
    is_ycbcr: bool = False

    @classmethod
    def of(cls, coarsest: Level, is_premultiplied: bool = False) -> "Colors":
        """Judged from patches that are spread over the level."""
        sample = _patches(coarsest, 3)
        if sample.dtype != np.uint8 or _looks_like_ycbcr(sample[..., :3]):
            sample = _patches(coarsest, 8)
        bits = 8 if sample.dtype == np.uint8 else _bits_in_use(sample[..., :3])
        has_alpha = sample.shape[2] == 4 and (bool(sample[..., 3].max() > 1) or _is_ever_opaque(coarsest))
        colors = cls(bits, has_alpha, is_premultiplied)
        rgb = colors.to_rgb(sample)
        if sample.shape[2] == 4 and not has_alpha and not rgb.any():
            raise SlideError("The image is wholly transparent.")
        red, green, blue = np.median(rgb, axis=(0, 1))
        # Grey that is decoded as YCbCr comes out magenta. Red and blue are clipped, so there is no way back.
        if min(red, blue) > 250 and 100 < green < 150:
            raise SlideError("The glass comes out magenta: the file names the wrong colour space. Export it again.")
        return replace(colors, is_ycbcr=_looks_like_ycbcr(rgb))

    def convert(self, level: Level) -> Level:
        return replace(level, read=lambda *rectangle: self.to_rgb(level.read(*rectangle)))

    def to_rgb(self, samples: Samples) -> RGB:
        if samples.dtype != np.uint8:
            samples = np.minimum(samples >> (self.bits - 8), WHITE).astype(np.uint8)
        if self.has_alpha:
            rgb = over_white(samples, self.is_premultiplied)
        else:
            rgb = samples if samples.shape[2] == 3 else np.ascontiguousarray(samples[..., :3])
        if self.is_ycbcr:
            is_unscanned = (rgb == WHITE).all(axis=2)
            rgb = np.asarray(cv2.cvtColor(rgb[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB), np.uint8)
            rgb[is_unscanned] = WHITE
        return rgb


def over_white(rgba: NDArray[np.uint8], is_premultiplied: bool = False) -> RGB:
    rgb, alpha = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.extractChannel(rgba, 3)
    if alpha.min() < 255:
        rgb = cv2.copyTo(rgb, alpha, np.full_like(rgb, WHITE))
        translucent = np.nonzero((alpha > 0) & (alpha < 255))
        colors, opacity = rgb[translucent].astype(np.uint16), alpha[translucent][:, None].astype(np.uint16)
        covering = colors if is_premultiplied else (colors * opacity + 127) // 255
        rgb[translucent] = np.minimum(covering + (255 - opacity), WHITE)
    return np.asarray(rgb, np.uint8)


def not_brightfield(reason: str) -> SlideError:
    return SlideError(f"Sectio needs a brightfield colour image, and this is not one: {reason}.")


def check_brightfield(overview: RGB) -> None:
    """Refuse an overview with a dark background, unless it is dim all over and the background is its lightest part.

    Pure black is no evidence, as it fills unscanned areas.
    """
    brightness = sum(overview[..., channel].astype(np.float32) for channel in range(3)) / 3
    light, not_black = np.count_nonzero(brightness >= _LIGHT), np.count_nonzero(brightness > _BLACK)
    if np.mean(brightness < _DARK) > 0.5 and light <= 0.3 * not_black:
        dullest_channel = np.quantile(overview.min(axis=2), 0.75)
        if dullest_channel < max(_DIMMEST_GLASS, 0.75 * np.quantile(brightness, 0.999)):
            raise not_brightfield("its background is dark, as in fluorescence")


def check_slide_brightfield(slide: Slide, coarsest: Level) -> None:
    """A few light patches settle it for most slides, without reading the whole."""
    if np.median(_patches(coarsest, 3).mean(axis=2)) < _LIGHT:
        frame = slide.frame
        long_side_um = max(frame.width * frame.um_per_px_x, frame.height * frame.um_per_px_y)
        check_brightfield(read_whole(slide, Region.covering(frame, long_side_um / _THUMBNAIL_PX)))


def _patches(level: Level, per_side: int) -> Samples:
    width, height = min(_PATCH_PX, level.width), min(_PATCH_PX, level.height)
    places = (np.arange(per_side) + 0.5) / per_side
    return np.concatenate(
        [
            level.read(int(x), int(y), width, height)[::2, ::2]
            for y in places * (level.height - height)
            for x in places * (level.width - width)
        ]
    )


def _bits_in_use(sample: Samples) -> int:
    """The glass fills the top bit. A few hot pixels, or glass that just overflows, do not count."""
    scanned = sample[(sample.min(axis=2) < 0xFFFF) & sample.any(axis=2)]
    if not scanned.size:
        return 16
    brightest = np.quantile(scanned.max(axis=1), 0.999)
    return min(max(math.ceil(math.log2(brightest / 1.02)), 8), 16)


def _is_ever_opaque(level: Level) -> bool:
    """Some programs leave the fourth channel empty, and mean nothing by it."""
    blocks = Region(0, 0, level.width, level.height, 1).blocks(BLOCK_SIDE)
    return any(level.read(block.x, block.y, block.width, block.height)[..., 3].max() > 1 for block in blocks)


def _looks_like_ycbcr(rgb: RGB) -> bool:
    """Whether the second and third channels are chroma: half-way up on glass, and steadier than the first in tissue.

    In stained tissue's true colours, green varies most.
    """
    pixels = rgb[rgb.min(axis=2) < WHITE]
    if not pixels.size:
        return False
    luma, *chroma = np.median(pixels[pixels[:, 0] >= np.quantile(pixels[:, 0], 0.95)], axis=0)
    first, second, _ = pixels.std(axis=0)
    is_flat = max(first, second) < 5
    tint = max(abs(channel - _NO_CHROMA) for channel in chroma)
    return bool(luma > 170 and (tint < 8 if is_flat else tint < 24 and second < first / 2))
