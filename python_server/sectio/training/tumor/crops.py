"""Cuts balanced batches of turned, scaled and recoloured crops from samples. Colours change on the batch's device."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sectio.errors import SectioError
from sectio.geometry.frames import RGB
from sectio.training.loop import Batch
from sectio.training.tumor.samples import Labels, Sample

Anchors = NDArray[np.int32]
"""Rows of sample, y and x."""
ANCHOR_PX = 8
GLASS_LEVEL = 215
"""Pixels that are lighter in every channel are glass."""
CHANCE = 0.7
"""Of each change. Flips and quarter turns are always made."""
COLLAGE_SHARE = 0.3
# Ruifrok and Johnston's optical densities of hematoxylin and eosin, and a third direction for what is left.
STAINS = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]])


class CropPool:
    """Crops are centred near anchors: points on a grid that are labelled or, in weak samples, stained.

    The paper draws them by area and changes them little. Fine-tuning has few slides to learn from, so it draws labels
    and scanners by the root of their area, and also changes angle, surroundings, stain and optics.
    """

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], device: torch.device, paper: bool) -> None:
        self.samples, self.classes, self.device, self.paper = samples, classes, device, paper
        sets = list(dict.fromkeys(label for sample in samples for label in sample.sets))
        if len(sets) > 255:
            raise SectioError(f"The labels name {len(sets)} different sets of classes, but 255 is the limit.")
        self.class_weights = self._tensor([[0.0] * len(classes), *(label.weights(classes) for label in sets)])
        """Row i says how well each class fits label i. Row 0 is unlabelled."""
        self.codes = [np.array([0, *(sets.index(label) + 1 for label in each.sets)], np.uint8) for each in samples]
        """For each sample, from its own labels to those rows."""
        self.looks = _looks(samples)
        self.references = self._tensor(list(self.looks.values()))
        self.dense, self.weak = (list(_shares(self._strata(weak), 1 if paper else 0.5)) for weak in (False, True))
        if not (self.dense or self.weak):
            raise SectioError("There is nothing to learn from: no pixel is labelled, and no slide is.")

    def draw(self, batch: int, side: int, random: np.random.Generator) -> Batch:
        """The densely labelled crops come first, and fill half if there are weak ones too.

        `rgb` is in 0..1, and `weak` is 1, 0 or -1 for none.
        """
        weak = 0 if not self.weak else batch // 2 if self.dense else batch
        dense, chosen = batch - weak, []
        for strata, count in ((self.dense, dense), (self.weak, weak)):
            for index in random.choice(len(strata), count, p=[share for share, _ in strata]) if count else ():
                chosen.append(strata[index][1][random.integers(len(strata[index][1]))])
        images, codes = zip(*(self._crop(anchor, side, random) for anchor in chosen), strict=True)
        rgb = torch.from_numpy(np.stack(images)).to(self.device).permute(0, 3, 1, 2).contiguous() / 255
        labels = torch.from_numpy(np.stack(codes)).to(self.device)
        samples = [self.samples[anchor[0]] for anchor in chosen]
        if self.paper:
            rgb = recolor_as_in_paper(rgb, self.references)
        else:
            rgb[:dense], labels[:dense] = collage(rgb[:dense], labels[:dense])
            rgb = recolor(rgb, self._tensor([self.looks[each.scanner] for each in samples]), self.references)
        weak_labels = [-1 if each.has_tumor is None else each.has_tumor for each in samples]
        return {"rgb": rgb, "labels": labels, "weak": self._tensor(weak_labels)}

    def _crop(self, anchor: Anchors, side: int, random: np.random.Generator) -> tuple[RGB, Labels]:
        """It avoids the image's edge as far as it can, and beyond that sees the image mirrored."""
        sample = self.samples[anchor[0]]
        size = np.array(sample.rgb.shape[1::-1])
        reach = np.minimum(side // 2, size // 2)
        centre = np.clip(anchor[:0:-1] + random.integers(-ANCHOR_PX // 2, ANCHOR_PX // 2, 2), reach, size - reach)
        changed = random.random() < CHANCE
        step = 1j ** (random.integers(4) + (changed and not self.paper) * random.random())
        step *= (1.1 if self.paper else 1.25) ** (changed * random.uniform(-1, 1))
        axes = np.array([[step.real, -step.imag], [step.imag, step.real]]) * (1, random.choice((-1, 1)))
        matrix = np.column_stack([axes, centre - axes @ (side // 2, side // 2)])

        def warp(image: NDArray[np.uint8], interpolation: int) -> NDArray[np.uint8]:
            flags = interpolation | cv2.WARP_INVERSE_MAP
            return np.asarray(cv2.warpAffine(image, matrix, (side, side), None, flags, cv2.BORDER_REFLECT_101))

        labels = np.zeros((side, side), np.uint8) if sample.labels is None else warp(sample.labels, cv2.INTER_NEAREST)
        return warp(sample.rgb, cv2.INTER_LINEAR), self.codes[anchor[0]][labels]

    def _strata(self, weak: bool) -> dict[tuple[Any, ...], Anchors]:
        """The anchors of each weak label, kind of sample, label and scanner."""
        strata, grid = defaultdict(list), np.s_[ANCHOR_PX // 2 :: ANCHOR_PX, ANCHOR_PX // 2 :: ANCHOR_PX]
        for index, sample in enumerate(self.samples):
            if (sample.has_tumor is not None) == weak:
                stained = sample.rgb[grid].min(2) < GLASS_LEVEL
                labels = 0 * stained if sample.labels is None else self.codes[index][sample.labels[grid]]
                usable = stained if weak else labels > 0
                for label in np.unique(labels[usable]):
                    places = np.argwhere(usable & (labels == label)) * ANCHOR_PX + ANCHOR_PX // 2
                    strata[sample.has_tumor, sample.kind, label, sample.scanner].append(np.insert(places, 0, index, 1))
        return {key: np.concatenate(parts, dtype=np.int32) for key, parts in strata.items()}

    def _tensor(self, values: object) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.float32)).to(self.device)


def _shares(strata: Mapping[tuple[Any, ...], Anchors], power: float) -> Iterator[tuple[float, Anchors]]:
    """Weak labels and then kinds share a batch equally, and then labels and scanners by that `power` of their area."""
    areas: dict[tuple[Any, ...], dict[Any, int]] = defaultdict(lambda: defaultdict(int))
    for key, anchors in strata.items():
        for depth, choice in enumerate(key):
            areas[key[:depth]][choice] += len(anchors)
    for key, anchors in strata.items():
        share = 1.0
        for depth, exponent in enumerate((0, 0, power, power)):
            siblings = areas[key[:depth]]
            share *= siblings[key[depth]] ** exponent / sum(area**exponent for area in siblings.values())
        yield share, anchors


def _looks(samples: Sequence[Sample]) -> dict[str, NDArray[np.float64]]:
    """Each scanner's look: the mean and the standard deviation of its stained pixels, 2 x 3."""
    stained = defaultdict(list)
    for sample in samples:
        pixels = sample.rgb[::4, ::4].reshape(-1, 3)
        stained[sample.scanner].append(pixels[pixels.min(1) < GLASS_LEVEL])
    pooled = ((scanner, np.concatenate([*parts, [(GLASS_LEVEL,) * 3]]) / 255) for scanner, parts in stained.items())
    return {scanner: np.stack([each.mean(0), np.maximum(each.std(0), 0.05)]) for scanner, each in pooled}


def collage(rgb: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Paste smooth pieces of a crop's neighbour into it, so that what lies around a tissue says little of it."""
    field = functional.interpolate(torch.randn(len(rgb), 1, 3, 3, device=rgb.device), rgb.shape[2:], mode="bicubic")
    pasted = (field > 0.2) & (_uniform(rgb, 1).abs() < COLLAGE_SHARE)
    return torch.where(pasted, rgb.roll(1, 0), rgb), torch.where(pasted[:, 0], labels.roll(1, 0), labels)


def recolor_as_in_paper(rgb: Tensor, references: Tensor) -> Tensor:
    """A crop's own mean and deviation become a scanner's, and then each channel's brightness and contrast change."""
    exchanged = _exchange(rgb, torch.stack([rgb.mean((2, 3)), rgb.std((2, 3))], 1), references)
    return _brighten(torch.where(_change(rgb, 1) != 0, exchanged, rgb).clamp(0, 1), 0.2, channels=3)


def recolor(rgb: Tensor, looks: Tensor, references: Tensor) -> Tensor:
    """From the look of each crop's scanner, since a crop's own would turn fat pink."""
    # Going only part of the way also covers the looks between two scanners.
    rgb = torch.lerp(rgb, _exchange(rgb, looks, references), _change(rgb, 1).abs()).clamp(0, 1)
    # The amounts of the stains, then saturation and gamma.
    mixing = STAINS.inverse().to(rgb.device) * _change(rgb, 0.525, 3).exp().reshape(-1, 1, 3) @ STAINS.to(rgb.device)
    rgb = (mixing.mT @ rgb.clamp(min=0.02).log().flatten(2)).view_as(rgb).exp().clamp(max=1)
    rgb = torch.lerp(rgb.mean(1, keepdim=True), rgb, _change(rgb, 0.35).exp()).clamp(0, 1)
    rgb = (rgb.clamp(min=0.004).log() * _change(rgb, 0.35).exp()).exp()
    rgb = _brighten(_brighten(rgb, 0.2, channels=1), 0.1, channels=3)
    # A step away from the blurred image sharpens.
    blurred = functional.avg_pool2d(functional.avg_pool2d(functional.pad(rgb, (1, 1, 1, 1), "replicate"), 2, 1), 2, 1)
    rgb = torch.lerp(rgb, blurred, _change(rgb, 1) - 0.3 * _change(rgb, 1).abs())
    return (rgb + torch.randn_like(rgb) * _change(rgb, 0.025)).clamp(0, 1)


def _exchange(rgb: Tensor, looks: Tensor, references: Tensor) -> Tensor:
    other = references[torch.randint(len(references), (len(rgb),), device=rgb.device)]
    (mean, deviation), (new_mean, new_deviation) = looks[..., None, None].unbind(1), other[..., None, None].unbind(1)
    return torch.addcmul(new_mean, rgb - mean, new_deviation / deviation.clamp(min=0.01))


def _brighten(rgb: Tensor, limit: float, channels: int) -> Tensor:
    contrasted = torch.lerp(rgb.mean((2, 3), keepdim=True), rgb, 1 + _change(rgb, limit, channels))
    return (contrasted * (1 + _change(rgb, limit, channels))).clamp(0, 1)


def _change(rgb: Tensor, limit: float, channels: int = 1) -> Tensor:
    """For each crop, up to `limit` either way, or by chance 0."""
    return limit * _uniform(rgb, channels) * (_uniform(rgb, 1).abs() < CHANCE)


def _uniform(rgb: Tensor, channels: int) -> Tensor:
    return torch.empty(len(rgb), channels, 1, 1, device=rgb.device).uniform_(-1, 1)
