"""Cuts turned and scaled crops out of one buffer of pixels, on the buffer's device."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sectio.training.tumor.recipe import Augmentation

Integers = NDArray[np.int64]
MIRROR_WINDOW_PX = (48, 176)


def crop(
    pixels: Tensor,
    starts: Integers,
    sizes: Integers,
    centres: Integers,
    side: int,
    settings: Augmentation,
    random: np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """RGB in 0..1 and labels, around each (row, column) of `centres`, mirrored where the image ends.

    Each element of `pixels` packs red, green, blue and label. An image's rows follow each other from its start.
    """
    count = len(starts)
    # Carcinoma comes mostly as small tiles. Unless large images are mirrored too, symmetry gives it away.
    mirrored = random.random((count, 1)) < settings.mirror
    windows = np.where(mirrored, np.minimum(sizes, random.integers(*MIRROR_WINDOW_PX, (count, 1))), sizes)
    corners = np.clip(centres - random.integers(windows), 0, sizes - windows)
    # The other crops avoid the edge as far as they can.
    reach = np.minimum(side // 2, sizes // 2)
    centres = np.where(mirrored, centres - corners, np.clip(centres, reach, sizes - reach))

    table = np.column_stack([centres, windows - 1, _axes(count, settings, random)]).astype(np.float32)
    centre, last, down, right = torch.from_numpy(table).to(pixels.device).reshape(count, 4, 2, 1, 1).unbind(1)
    steps = torch.arange(side, device=pixels.device) - side // 2
    points = centre + down * steps[:, None] + right * steps
    points = (last - (points.remainder((2 * last).clamp(min=1)) - last).abs()).clamp(min=0)

    layout = np.stack([starts + corners[:, 0] * sizes[:, 1] + corners[:, 1], sizes[:, 1]])
    first, width = torch.from_numpy(layout).to(pixels.device)[..., None, None]
    low = points.floor()
    around = torch.stack([low, torch.minimum(low + 1, last)]).long()
    offsets = (first + around[:, :, 0] * width)[:, None] + around[None, :, :, 1]
    return _interpolate(pixels.take(offsets)[..., None].view(torch.uint8), points - low)


def _axes(count: int, settings: Augmentation, random: np.random.Generator) -> NDArray[np.float64]:
    """For each crop, the step in its image that leads one pixel down, and the one that leads one pixel right."""
    changed = random.random(count) < settings.probability
    angle = (random.integers(4, size=count) + changed * settings.any_angle * random.random(count)) * math.pi / 2
    scale = (1 + settings.scale) ** (changed * random.uniform(-1, 1, count))
    down = np.column_stack([np.cos(angle), np.sin(angle)]) * scale[:, None]
    return np.column_stack([down, down[:, ::-1] * (-1, 1) * random.choice((-1, 1), (count, 1))])


def _interpolate(values: Tensor, fraction: Tensor) -> tuple[Tensor, Tensor]:
    """Bilinear colours and the nearest label, from the two by two pixels around each point."""
    down, right = fraction.unbind(1)
    colors = values[..., :3].movedim(-1, 3).to(torch.float32, memory_format=torch.contiguous_format)
    columns = torch.lerp(colors[0], colors[1], down[:, None])
    rgb = torch.lerp(columns[0], columns[1], right[:, None]) / 255
    labels = torch.where(down > 0.5, values[1, ..., 3], values[0, ..., 3])
    return rgb, torch.where(right > 0.5, labels[1], labels[0])
