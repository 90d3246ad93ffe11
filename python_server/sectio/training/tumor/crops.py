"""Keeps all samples in one buffer on the training device, and cuts balanced batches of turned, scaled crops from it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sectio.errors import SectioError
from sectio.training.loop import Batch
from sectio.training.tumor.augment import Augmentation, collage, recolor
from sectio.training.tumor.samples import Sample

Strata = list[tuple[float, NDArray[np.int32]]]
ANCHOR_PX = 8
GLASS_LEVEL = 215
"""Pixels that are lighter in every channel are glass."""
Integers = NDArray[np.int64]


class CropPool:
    """Crops are centred near anchors: points on a grid that are labelled or, in weak samples, stained."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], balance: float, device: torch.device) -> None:
        """Within a kind of sample, a `balance` of 0 draws by area, and 1 draws each label and scanner equally often."""
        self.device = device
        sets = list(dict.fromkeys(label for sample in samples for label in sample.sets))
        if len(sets) > 255:
            raise SectioError(f"The labels name {len(sets)} different sets of classes, but 255 is the limit.")
        self.class_weights = self._tensor([[0.0] * len(classes), *(label.weights(classes) for label in sets)])
        """Row i says how well each class fits label i. Row 0 is unlabelled."""

        # One buffer of RGB and label, so that a single gather fetches a pixel of any sample.
        starts = np.cumsum([0, *(sample.rgb.size // 3 for sample in samples)])
        pixels = np.zeros((starts[-1], 4), np.uint8)
        anchors = []
        for index, sample in enumerate(samples):
            image = pixels[starts[index] : starts[index + 1]].reshape(*sample.rgb.shape[:2], 4)
            image[..., :3] = sample.rgb
            if sample.labels is not None:
                codes = np.array([0, *(sets.index(label) + 1 for label in sample.sets)], np.uint8)
                image[..., 3] = codes[sample.labels]
            anchors.append(_anchors(index, image, weak=sample.has_tumor is not None))
        self.pixels = torch.from_numpy(pixels).view(torch.int32)[:, 0].to(device)
        self.starts = starts
        self.sizes = np.array([sample.rgb.shape[:2] for sample in samples])
        self.weak_labels = np.array([-1 if sample.has_tumor is None else sample.has_tumor for sample in samples])
        self.looks, references = _looks(samples)
        self.references = self._tensor(references)

        self.dense, self.weak = (_strata(samples, anchors, balance, weak) for weak in (False, True))
        if not (self.dense or self.weak):
            raise SectioError("There is nothing to learn from: no pixel is labelled, and no slide is.")

    def draw(self, batch: int, side: int, settings: Augmentation, random: np.random.Generator) -> Batch:
        """The densely labelled crops come first, and fill half if there are weak ones too.

        `rgb` is in 0..1, and `weak` is 1, 0 or -1 for none.
        """
        weak = 0 if not self.weak else batch // 2 if self.dense else batch
        chosen = []
        for strata, count in ((self.dense, batch - weak), (self.weak, weak)):
            if count:
                shares = np.array([share for share, _ in strata])
                for stratum in random.choice(len(strata), count, p=shares / shares.sum()):
                    chosen.append(strata[stratum][1][random.integers(len(strata[stratum][1]))])
        anchors = np.array(chosen)
        index = anchors[:, 0]
        centres = anchors[:, 1:3] + random.integers(-ANCHOR_PX // 2, ANCHOR_PX // 2, (len(anchors), 2))
        rgb, labels = _crop(self.pixels, self.starts[index], self.sizes[index], centres, side, settings, random)
        if settings.collage and (dense := batch - weak):
            rgb[:dense], labels[:dense] = collage(rgb[:dense], labels[:dense], settings.collage)
        rgb = recolor(rgb, self._tensor(self.looks[index]), self.references, settings)
        return {"rgb": rgb, "labels": labels, "weak": self._tensor(self.weak_labels[index])}

    def _tensor(self, values: object) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.float32)).to(self.device)


def _anchors(index: int, image: NDArray[np.uint8], weak: bool) -> NDArray[np.int32]:
    """Rows of sample, y, x and label."""
    grid = image[ANCHOR_PX // 2 :: ANCHOR_PX, ANCHOR_PX // 2 :: ANCHOR_PX]
    usable = grid[..., :3].min(2) < GLASS_LEVEL if weak else grid[..., 3] > 0
    places = np.argwhere(usable) * ANCHOR_PX + ANCHOR_PX // 2
    return np.column_stack([np.full(len(places), index), places, grid[usable][:, 3]]).astype(np.int32)


def _looks(samples: Sequence[Sample]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and standard deviation of a scanner's stained pixels: for each sample, and as a list of references."""
    stained = defaultdict(list)
    for sample in samples:
        pixels = sample.rgb[::4, ::4].reshape(-1, 3)
        stained[sample.scanner].append(pixels[pixels.min(1) < GLASS_LEVEL])
    looks = {}
    for scanner, parts in stained.items():
        pixels = np.concatenate([*parts, [(GLASS_LEVEL,) * 3]]) / 255
        looks[scanner] = np.stack([pixels.mean(0), np.maximum(pixels.std(0), 0.05)])
    return np.stack([looks[sample.scanner] for sample in samples]), np.stack(list(looks.values()))


def _strata(samples: Sequence[Sample], anchors: Sequence[NDArray[np.int32]], balance: float, weak: bool) -> Strata:
    """The anchors of each kind of sample, label and scanner, with their share. Weak positives get half."""
    groups = defaultdict(list)
    for sample, found in zip(samples, anchors, strict=True):
        if (sample.has_tumor is not None) == weak:
            for label in np.unique(found[:, 3]):
                groups[sample.has_tumor, sample.kind, label, sample.scanner].append(found[found[:, 3] == label])
    merged = {key: np.concatenate(group) for key, group in groups.items()}
    counts: Counter[tuple[Any, ...]] = Counter()
    for key, group in merged.items():
        counts.update({key[:depth]: len(group) for depth in range(1, 5)})

    def weight(key: tuple[Any, ...]) -> float:
        return 1.0 if len(key) <= 2 else counts[key] ** (1 - balance)

    # Each level divides its parent's share.
    siblings: dict[tuple[Any, ...], float] = defaultdict(float)
    for node in counts:
        siblings[node[:-1]] += weight(node)
    shares = [math.prod(weight(key[: depth + 1]) / siblings[key[:depth]] for depth in range(4)) for key in merged]
    return list(zip(shares, merged.values(), strict=True))


def _crop(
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
    # Crops avoid the edge as far as they can.
    reach = np.minimum(side // 2, sizes // 2)
    centres = np.clip(centres, reach, sizes - reach)

    table = np.column_stack([centres, sizes - 1, _axes(count, settings, random)]).astype(np.float32)
    centre, last, down, right = torch.from_numpy(table).to(pixels.device).reshape(count, 4, 2, 1, 1).unbind(1)
    steps = torch.arange(side, device=pixels.device) - side // 2
    points = centre + down * steps[:, None] + right * steps
    points = (last - (points.remainder((2 * last).clamp(min=1)) - last).abs()).clamp(min=0)

    first, width = torch.from_numpy(np.stack([starts, sizes[:, 1]])).to(pixels.device)[..., None, None]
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
