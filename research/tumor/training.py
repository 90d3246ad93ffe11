"""Trains the bundled colorectal network: on sets of classes, on weak labels, and on its own false alarms."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from research.muon import Muon
from research.tumor import distortions
from research.tumor.sampling import Anchor, CropSampler
from research.tumor.vocabulary import CODES, FIT, SHOWS_CARCINOMA, LabelledImage
from sectio.geometry.frames import RGB
from sectio.models.tumor_network import CompactUNet
from sectio.progress import Progress
from sectio.result.classes import COLORECTAL, TUMOR
from sectio.training.loop import Batch, Schedule, fit, warm_cosine
from sectio.training.losses import set_cross_entropy

WIDTHS = (64, 96, 192)
STEPS = 9_500
NARROWING_STEP = 3_600
RATE = 2e-3
CROP_PX = 112
FRESH_CROPS, REPLAYED_CROPS = 35, 5
DETECTION_WEIGHT = 0.15
SEARCH_EVERY, SEARCH_PX = 4, 512
"""Every few steps, a block of a slide without carcinoma is searched for false alarms."""
FALSE_ALARM = 0.15
"""The mean probability of Tumor, over a crop or in 128 µm, that earns a benign place a second showing."""
_TUMOR = COLORECTAL.index(TUMOR)


@torch.no_grad()
def widened(start: nn.Module) -> CompactUNet:
    """A network of `WIDTHS` that answers as `start` does: its old channels do not yet hear the new ones."""
    torch.manual_seed(0)
    network = CompactUNet(len(COLORECTAL), WIDTHS)
    for new, old in zip(network.state_dict().values(), start.state_dict().values(), strict=True):
        if new.ndim > 1:
            new[: len(old)] = 0
        new[tuple(map(slice, old.shape))] = old
    return network


def train(
    network: CompactUNet,
    images: Sequence[LabelledImage],
    steps: int,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
) -> None:
    """In place, resuming from `checkpoint` if that exists."""
    sampler = CropSampler(images)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]

    def batches(first: int) -> Iterator[Batch]:
        for step in range(first, steps):
            random = np.random.default_rng(step)
            if step == max(NARROWING_STEP, first):
                sampler.narrow_to_colon()
            if step % SEARCH_EVERY == 0:
                _search(network, sampler, random, device)
            anchors = [sampler.anchor(random) for _ in range(FRESH_CROPS)]
            if alarms := sampler.false_alarms:
                anchors += [alarms[index] for index in random.integers(len(alarms), size=REPLAYED_CROPS)]
            rgb, labels = zip(*(sampler.draw(anchor, CROP_PX, random) for anchor in anchors), strict=True)
            cells = np.stack(labels)[:, network.stride // 2 :: network.stride, network.stride // 2 :: network.stride]
            yield {
                "rgb": _tensor(rgb, device),
                "labels": torch.from_numpy(cells).long().to(device),
                "anchors": torch.tensor(anchors),
            }

    schedule = Schedule(partial(Muon, weight_decay=0.1), warm_cosine(RATE), steps=steps, max_gradient_norm=2.0)
    fit(network, batches, partial(_loss, network, sampler), schedule, checkpoint, progress)


def _loss(network: CompactUNet, sampler: CropSampler, batch: Batch) -> Tensor:
    labels = batch["labels"]
    logits, detection = network(batch["rgb"])
    class_fit = torch.from_numpy(FIT).to(labels.device)[labels].permute(0, 3, 1, 2)
    rules_out = (labels > 0) & (class_fit[:, _TUMOR] == 0)
    shows = torch.isin(labels, torch.tensor([CODES[name] for name in SHOWS_CARCINOMA], device=labels.device))
    positive, negative = shows.float().mean((1, 2)) > 0.1, rules_out.flatten(1).all(1)
    weak = functional.binary_cross_entropy_with_logits(detection, positive.float(), (positive | negative).float())

    alarms = negative & (logits.softmax(1)[:, _TUMOR].mean((1, 2)) > FALSE_ALARM)
    sampler.false_alarms.extend(Anchor(*anchor) for anchor in batch["anchors"][alarms.cpu()].tolist())
    return torch.lerp(set_cross_entropy(logits, class_fit), weak, DETECTION_WEIGHT)


@torch.no_grad()
def _search(network: CompactUNet, sampler: CropSampler, random: Generator, device: torch.device) -> None:
    """Random crops seldom hit the few bad places of a large slide, and one is enough to spoil its score."""
    index, row, column = sampler.anchor(random, on_host=True)
    rgb = sampler.images[index].rgb
    top, left = np.clip(np.array([row, column]) - SEARCH_PX // 2, 0, np.array(rgb.shape[:2]) - SEARCH_PX).tolist()
    block = sampler.in_any_look(
        rgb[top : top + SEARCH_PX, left : left + SEARCH_PX], sampler.images[index].scanner, random
    )
    block = distortions.degrade(distortions.restain(block, random), random)
    tumor = network.eval().segment(_tensor([block], device)).softmax(1)[:, _TUMOR]
    network.train()
    side = 64
    means = functional.avg_pool2d(tumor, side // network.stride)[0].cpu().numpy()
    for worst in np.argsort(-means, None)[:4]:
        if means.flat[worst] > FALSE_ALARM:
            down, right = divmod(int(worst), len(means))
            sampler.false_alarms.append(Anchor(index, top + down * side + side // 2, left + right * side + side // 2))


def _tensor(images: Sequence[RGB], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 255
