"""Cuts balanced batches of turned, scaled and recoloured crops from samples."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sectio.errors import SectioError
from sectio.geometry.frames import RGB
from sectio.training.loop import Batch
from sectio.training.tumor.augment import Augmentation, collage, recolor
from sectio.training.tumor.samples import Sample

Strata = list[tuple[float, NDArray[np.int32]]]
ANCHOR_PX = 8
GLASS_LEVEL = 215
"""Pixels that are lighter in every channel are glass."""


class CropPool:
    """Crops are centred near anchors: points on a grid that are labelled or, in weak samples, stained."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], balance: float, device: torch.device) -> None:
        """Within a kind of sample, a `balance` of 0 draws by area, and 1 draws each label and scanner equally often."""
        self.samples, self.device = samples, device
        sets = list(dict.fromkeys(label for sample in samples for label in sample.sets))
        if len(sets) > 255:
            raise SectioError(f"The labels name {len(sets)} different sets of classes, but 255 is the limit.")
        self.class_weights = self._tensor([[0.0] * len(classes), *(label.weights(classes) for label in sets)])
        """Row i says how well each class fits label i. Row 0 is unlabelled."""
        self.codes = [np.array([0, *(sets.index(label) + 1 for label in each.sets)], np.uint8) for each in samples]
        """For each sample, from its own labels to those rows."""
        anchors = [_anchors(index, sample, self.codes[index]) for index, sample in enumerate(samples)]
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
        index = [anchor[0] for anchor in chosen]
        images, codes = zip(*(self._crop(anchor, side, settings, random) for anchor in chosen), strict=True)
        rgb = torch.from_numpy(np.stack(images)).to(self.device).permute(0, 3, 1, 2).contiguous() / 255
        labels = torch.from_numpy(np.stack(codes)).to(self.device)
        if settings.collage and (dense := batch - weak):
            rgb[:dense], labels[:dense] = collage(rgb[:dense], labels[:dense], settings.collage)
        rgb = recolor(rgb, self._tensor(self.looks[index]), self.references, settings)
        return {"rgb": rgb, "labels": labels, "weak": self._tensor(self.weak_labels[index])}

    def _crop(
        self, anchor: NDArray[np.int32], side: int, settings: Augmentation, random: np.random.Generator
    ) -> tuple[RGB, NDArray[np.uint8]]:
        """It avoids the image's edge as far as it can, and beyond that sees the image mirrored."""
        sample = self.samples[anchor[0]]
        size = np.array(sample.rgb.shape[1::-1])
        reach = np.minimum(side // 2, size // 2)
        centre = np.clip(anchor[2:0:-1] + random.integers(-ANCHOR_PX // 2, ANCHOR_PX // 2, 2), reach, size - reach)
        changed = random.random() < settings.probability
        step = 1j ** (random.integers(4) + changed * settings.any_angle * random.random())
        step *= (1 + settings.scale) ** (changed * random.uniform(-1, 1))
        axes = np.array([[step.real, -step.imag], [step.imag, step.real]]) * (1, random.choice((-1, 1)))
        matrix = np.column_stack([axes, centre - axes @ (side // 2, side // 2)])

        def warp(image: NDArray[np.uint8], interpolation: int) -> NDArray[np.uint8]:
            flags = interpolation | cv2.WARP_INVERSE_MAP
            return np.asarray(cv2.warpAffine(image, matrix, (side, side), None, flags, cv2.BORDER_REFLECT_101))

        labels = np.zeros((side, side), np.uint8) if sample.labels is None else warp(sample.labels, cv2.INTER_NEAREST)
        return warp(sample.rgb, cv2.INTER_LINEAR), self.codes[anchor[0]][labels]

    def _tensor(self, values: object) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.float32)).to(self.device)


def _anchors(index: int, sample: Sample, codes: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Rows of sample, y, x and label."""
    grid = np.s_[ANCHOR_PX // 2 :: ANCHOR_PX, ANCHOR_PX // 2 :: ANCHOR_PX]
    stained = sample.rgb[grid].min(2) < GLASS_LEVEL
    labels = np.zeros(stained.shape, np.uint8) if sample.labels is None else codes[sample.labels[grid]]
    usable = labels > 0 if sample.has_tumor is None else stained
    places = np.argwhere(usable) * ANCHOR_PX + ANCHOR_PX // 2
    return np.column_stack([np.full(len(places), index), places, labels[usable]]).astype(np.int32)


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
