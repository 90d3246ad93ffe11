"""Keeps all samples on the training device, and chooses where to crop them."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sectio.errors import SectioError
from sectio.training.loop import Batch
from sectio.training.tumor.crops import crop
from sectio.training.tumor.recipe import Recipe
from sectio.training.tumor.samples import Sample

Strata = list[tuple[float, NDArray[np.int32]]]
ANCHOR_PX = 8
MOST_FALSE_ALARMS = 3000
GLASS_LEVEL = 215
"""Pixels that are lighter in every channel are glass."""


class CropPool:
    """Crops are centred near anchors: points on a grid that are labelled or, in weak samples, stained."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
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
                image[..., 3] = np.array([0, *(sets.index(label) + 1 for label in sample.sets)], np.uint8)[
                    sample.labels
                ]
            anchors.append(_anchors(index, image, weak=sample.has_tumor is not None))
        self.pixels = torch.from_numpy(pixels).view(torch.int32)[:, 0].to(device)
        self.starts = starts
        self.sizes = np.array([sample.rgb.shape[:2] for sample in samples])
        self.weak_labels = np.array([-1 if sample.has_tumor is None else sample.has_tumor for sample in samples])
        self.looks, references = _looks(samples)
        self.references = self._tensor(references)

        self.dense, self.weak = (_strata(samples, anchors, recipe, weak) for weak in (False, True))
        if not (self.dense or self.weak):
            raise SectioError("There is nothing to learn from: no pixel is labelled, and no slide is.")
        self.weak_count = 0 if not self.weak else round(recipe.batch * (recipe.weak_share if self.dense else 1))
        self.false_alarms: deque[list[int]] = deque(maxlen=MOST_FALSE_ALARMS)
        """Anchors that the trainer wants to see again."""

    def draw(self, side: int, random: np.random.Generator) -> Batch:
        """The densely labelled crops come first. `rgb` is in 0..1, and `weak` is 1, 0 or -1 for none."""
        chosen = []
        for strata, count in ((self.dense, self.recipe.batch - self.weak_count), (self.weak, self.weak_count)):
            if count:
                shares = np.array([share for share, _ in strata])
                for stratum in random.choice(len(strata), count, p=shares / shares.sum()):
                    chosen.append(strata[stratum][1][random.integers(len(strata[stratum][1]))])
        if self.false_alarms:
            again = random.integers(len(self.false_alarms), size=round(self.recipe.batch * self.recipe.replayed))
            chosen += [np.array(self.false_alarms[index]) for index in again]
        anchors = np.array(chosen)
        index = anchors[:, 0]
        centres = anchors[:, 1:3] + random.integers(-ANCHOR_PX // 2, ANCHOR_PX // 2, (len(anchors), 2))
        rgb, labels = crop(
            self.pixels, self.starts[index], self.sizes[index], centres, side, self.recipe.augmentation, random
        )
        return {
            "rgb": rgb,
            "labels": labels,
            "weak": self._tensor(self.weak_labels[index]),
            "look": self._tensor(self.looks[index]),
            "anchors": torch.from_numpy(anchors),
        }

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
    # A source with hundreds of scanners must not crowd out the looks of the others.
    scanners = {sample.scanner: sample.source for sample in reversed(samples)}
    counts = Counter(scanners.values())
    references = [
        looks[name] for name, source in scanners.items() for _ in range(max(counts.values()) // counts[source])
    ]
    return np.stack([looks[sample.scanner] for sample in samples]), np.stack(references)


def _strata(samples: Sequence[Sample], anchors: Sequence[NDArray[np.int32]], recipe: Recipe, weak: bool) -> Strata:
    """The anchors of each source, label and scanner, with their share. Weak positives and negatives get half each."""
    groups = defaultdict(list)
    for sample, found in zip(samples, anchors, strict=True):
        if (sample.has_tumor is not None) == weak:
            for label in np.unique(found[:, 3]):
                groups[sample.has_tumor, sample.source, label, sample.scanner].append(found[found[:, 3] == label])
    merged = {key: np.concatenate(group) for key, group in groups.items()}
    counts: Counter[tuple[Any, ...]] = Counter()
    for key, group in merged.items():
        counts.update({key[:depth]: len(group) for depth in range(1, 5)})

    def weight(key: tuple[Any, ...]) -> float:
        if len(key) <= 2:
            return recipe.source_shares.get(key[1], 1.0) if len(key) == 2 else 1.0
        return counts[key] ** (1 - recipe.class_balance)

    # Each level divides its parent's share.
    siblings: dict[tuple[Any, ...], float] = defaultdict(float)
    for node in counts:
        siblings[node[:-1]] += weight(node)
    shares = [math.prod(weight(key[: depth + 1]) / siblings[key[:depth]] for depth in range(4)) for key in merged]
    return list(zip(shares, merged.values(), strict=True))
