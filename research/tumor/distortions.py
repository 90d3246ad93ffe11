"""Changes of one crop: its place, its colours, and the optics that it was seen through."""

from collections import defaultdict
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from research.tumor.vocabulary import UM_PER_PX, LabelledImage, Labels
from sectio.geometry.frames import RGB
from sectio.training.tumor import crops

STAINS = crops.STAINS.numpy()
UNMIXING = np.linalg.inv(STAINS)
MOST_SCALE = 1.3
MOST_BLUR_UM = 3.4
"""Well past the blur at which tissue is no longer scored."""
MIRRORED_SHARE, MIRROR_WINDOW_PX = 0.35, (36, 160)

Look = NDArray[np.float64]
"""Levels x channels: black, five quantiles of a scanner's stained pixels, its glass, and white."""
_LEVELS = np.arange(256)
_DENSITY = -np.log(_LEVELS.clip(min=1) / 255).astype(np.float32)


def density_of(rgb: RGB) -> NDArray[np.float32]:
    return np.asarray(cv2.LUT(rgb, _DENSITY), np.float32)


def rgb_of(density: NDArray[np.floating]) -> RGB:
    return np.asarray(cv2.convertScaleAbs(np.exp(-density), alpha=255))


def crop(image: LabelledImage, row: int, column: int, side: int, random: Generator) -> tuple[RGB, Labels]:
    """Turned, flipped and scaled around a point, and mirrored where the image ends."""
    centre, size = np.array([row, column]), np.array(image.labels.shape)
    # Carcinoma comes mostly as small tiles. Unless large images are mirrored too, symmetry gives it away.
    if random.random() < MIRRORED_SHARE:
        window = np.minimum(size, random.integers(*MIRROR_WINDOW_PX))
        corner = np.clip(centre - random.integers(window), 0, size - window)
    else:
        reach = np.minimum(side // 2, size // 2)
        centre, window = np.clip(centre, reach, size - reach), np.minimum(size, 2 * side)
        corner = np.clip(centre - side, 0, size - window)
    box = np.s_[corner[0] : corner[0] + window[0], corner[1] : corner[1] + window[1]]
    step = 1j ** random.integers(4)
    if random.random() < 0.7:
        step *= np.exp(2j * np.pi * random.random()) * MOST_SCALE ** random.uniform(-1, 1)
    flip = random.choice((-1, 1))
    axes = np.array([[step.real, -flip * step.imag], [step.imag, flip * step.real]])
    # OpenCV's cubic warp mirrors only once, so the window is padded first.
    before, after = (side - (centre - corner)).clip(min=0), (side - (corner + window - centre)).clip(min=0)
    (top, left), (bottom, right) = before.tolist(), after.tolist()
    matrix = np.column_stack([axes, (centre - corner + before)[::-1] - axes @ (side // 2, side // 2)])

    def warp(pixels: NDArray[np.uint8], interpolation: int) -> NDArray[np.uint8]:
        padded = cv2.copyMakeBorder(pixels[box], top, bottom, left, right, cv2.BORDER_REFLECT)
        return np.asarray(cv2.warpAffine(padded, matrix, (side, side), None, interpolation | cv2.WARP_INVERSE_MAP))

    return warp(image.rgb, cv2.INTER_CUBIC), warp(image.labels, cv2.INTER_NEAREST)


def measure_looks(images: Iterable[LabelledImage]) -> dict[str, Look]:
    """Of each scanner."""
    seen = defaultdict(list)
    for image in images:
        step = 16 if len(image.rgb) > 1000 else 3
        seen[image.scanner].append(image.rgb[::step, ::step].reshape(-1, 3))
    looks = {}
    for scanner, parts in seen.items():
        pixels = np.concatenate(parts)
        glass = np.percentile(pixels, 99, 0).clip(205, 254)
        stained = pixels[pixels[:, 1] < 0.82 * glass[1]]
        quantiles = np.percentile(stained if len(stained) > 100 else pixels, (2, 20, 50, 80, 97), 0)
        # A channel's levels must rise, or two of them could not be told apart.
        quantiles = np.minimum(quantiles + 2 * np.arange(1, 6)[:, None] - 6, glass - 3 * np.arange(5, 0, -1)[:, None])
        looks[scanner] = np.vstack([(0, 0, 0), quantiles.clip(min=1), glass, (255, 255, 255)])
    return looks


def transfer(rgb: RGB, own: Look, other: Look) -> RGB:
    """As another scanner would show it. The tissues of one scanner keep their order from dark to light."""
    curves = [np.interp(_LEVELS, own[:, channel], other[:, channel]) for channel in range(3)]
    return np.asarray(cv2.LUT(rgb, np.dstack(curves).round().astype(np.uint8)))


def restain(rgb: RGB, random: Generator) -> RGB:
    """Other amounts and hues of the stains, another thickness, and another lamp."""
    strength = random.random()
    amounts = np.exp(strength * random.uniform(-0.4, 0.4, 3) + random.uniform(-0.25, 0.25))
    mixing = (UNMIXING * amounts) @ (STAINS + strength * random.normal(0, 0.035, (3, 3)))
    grey = 1 - np.exp(strength * random.uniform(-0.35, 0.35))
    mixing = mixing @ ((1 - grey) * np.eye(3) + grey / 3)
    lamp = strength * (random.uniform(-0.05, 0.1) + random.uniform(-0.03, 0.03, 3))
    density = cv2.LUT(rgb, (_DENSITY.clip(max=3) ** np.exp(strength * random.uniform(-0.2, 0.2))).astype(np.float32))
    return rgb_of(np.asarray(cv2.transform(density, np.column_stack([mixing.T, lamp])), np.float32))


def fold(rgb: RGB, random: Generator) -> RGB:
    """A band in which the section lies on itself."""
    rows, columns = np.indices(rgb.shape[:2]) - random.uniform(0.25, 0.75) * len(rgb)
    angle = random.uniform(0, 2 * np.pi)
    along, across = rows * np.cos(angle) + columns * np.sin(angle), columns * np.cos(angle) - rows * np.sin(angle)
    across += random.uniform(0, 8) * np.sin(along / random.uniform(12, 40))
    band = (random.uniform(3, 22) - np.abs(across)).clip(0, 1)[..., None]
    density = density_of(rgb)
    return rgb_of(density + band * random.uniform(0.5, 1.5) * (density[::-1] - density.min()))


def degrade(rgb: RGB, random: Generator) -> RGB:
    """Defocus, coarser pixels or sharpening; then noise, and compression."""
    kind = random.random()
    if kind < 0.27:
        rgb = np.asarray(cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.8, MOST_BLUR_UM) / UM_PER_PX))
    elif kind < 0.42:
        zoom = random.uniform(0.45, 0.85)
        coarse = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        interpolation = cv2.INTER_LINEAR if random.random() < 0.5 else cv2.INTER_CUBIC
        rgb = np.asarray(cv2.resize(coarse, rgb.shape[1::-1], interpolation=interpolation))
    elif kind < 0.62:
        amount = random.uniform(0, 1.2)
        rgb = np.asarray(cv2.addWeighted(rgb, 1 + amount, cv2.GaussianBlur(rgb, (0, 0), 0.9), -amount, 0))
    if random.random() < 0.25:
        rgb = (rgb + random.uniform(0, 5) * random.standard_normal(rgb.shape, np.float32)).clip(0, 255).astype(np.uint8)
    if random.random() < 0.35:
        # Shifted, since on a slide the blocks need not start where the network's cells do.
        top, left = random.integers(8, size=2).tolist()
        padded = cv2.copyMakeBorder(rgb[..., ::-1], top, 0, left, 0, cv2.BORDER_REFLECT)
        encoded = cv2.imencode(".jpg", padded, (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(35, 95))))[1]
        rgb = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[top:, left:, ::-1]
    return rgb
