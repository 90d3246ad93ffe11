"""The training recipe of Lucassen et al.: one whole overview a step, augmented, with real pen marks pasted in.

The chances and strengths are those in the settings that were published with the paper's weights.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import fmean

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from sectio.errors import SectioError
from sectio.geometry.frames import RGB
from sectio.models.memory import require_memory
from sectio.models.paper_networks import DISTANCE_UNIT_PX, PaperTissueNetwork
from sectio.training.dataset import divide, held_out_cases
from sectio.training.labels import counted
from sectio.training.loop import Batch, Schedule, save_whole
from sectio.training.losses import distance_loss, mask_loss
from sectio.training.tissue.overviews import UM_PER_PX, Overview, Specimen
from sectio.training.tissue.scene import (
    INKED,
    PEN_UNKNOWN,
    TISSUE_UNKNOWN,
    Array,
    Scene,
    blur,
    distance_maps,
    random_pose,
)
from sectio.training.trainer import Fitter

SCHEDULE = Schedule(
    partial(torch.optim.AdamW, betas=(0.9, 0.999)),
    rate=lambda step, fraction: 3e-4 * 0.5 ** ((step - 1) // 20_000),
    steps=100_000,
    accumulate=5,
)
CROP_PX = 3072
VALIDATE_EVERY = 500
BYTES_PER_PIXEL_AND_FILTER = 230
PEN_CHANCE, MOST_PEN_MARKS = 0.6, 10
SHIFT_PX = 256


def train_as_in_paper(network: PaperTissueNetwork, overviews: Sequence[Overview], fitter: Fitter) -> list[float]:
    """In place. Ends with the weights that did best on some of the cases, which are set aside for that."""
    crop_px, device, best = fitter.config.crop_px or CROP_PX, fitter.device, fitter.checkpoints / "best.pt"
    if crop_px % network.multiple:
        raise SectioError(f"This network's crops are a multiple of {network.multiple} px, which {crop_px} is not.")
    if len({overview.case for overview in overviews}) < 2:
        raise SectioError("The paper's recipe needs three cases or more: to learn from, to choose by, and to test on.")
    needed = crop_px**2 * network.filters * BYTES_PER_PIXEL_AND_FILTER
    require_memory(needed, device, f"Training on crops of {crop_px} px", "Give a smaller --crop-px, or use a GPU.")
    aside = held_out_cases((overview.case, ()) for overview in overviews)
    training, validation = (PaperSampler(each, network.multiple, crop_px) for each in divide(overviews, aside))
    loss_of = partial(paper_loss, network.to(device))
    read_best = partial(torch.load, best, map_location="cpu", weights_only=True)

    @torch.no_grad()
    def validate() -> None:
        specimens = counted(validation.specimens, "Validating", fitter.progress)
        loss = fmean(loss_of(_batch(*validation.plain(each), device)).item() for each in specimens)
        if loss < (read_best()["loss"] if best.exists() else math.inf):
            save_whole(best, {"loss": loss, "network": network.state_dict()})

    def batches(rng: Generator) -> Iterator[Batch]:
        for step in count(1):
            yield _batch(*training.draw(rng), device)
            if step % VALIDATE_EVERY == 0:
                validate()

    losses = fitter.fit(network, batches, loss_of, fitter.config.limit(SCHEDULE), "paper")
    if best.exists():
        validate()
        network.load_state_dict(read_best()["network"])
    return losses


def paper_loss(network: PaperTissueNetwork, batch: Batch) -> Tensor:
    """Distances count on glass too, where they are 0, and the two masks' losses are averaged."""
    tissue, pen, distances = network(batch["image"].permute(0, 3, 1, 2) / 255)
    marks = batch["marks"]
    known = marks & TISSUE_UNKNOWN == 0
    masks = mask_loss(tissue[:, 0], batch["tissue"], known)
    masks = masks + mask_loss(pen[:, 0], marks & INKED > 0, marks & PEN_UNKNOWN == 0)
    return masks / 2 + distance_loss(distances - batch["distances"], known[:, None].float())


def _batch(image: RGB, scene: Scene, device: torch.device) -> Batch:
    distances = distance_maps(scene.sections)[0] / DISTANCE_UNIT_PX
    arrays = {"image": image, "tissue": scene.sections > 0, "marks": scene.marks, "distances": distances}
    return {name: torch.tensor(array, device=device)[None] for name, array in arrays.items()}


class PaperSampler:
    """Each side is the overview's own, padded up to a multiple of `multiple`, and cropped to at most `crop_px`."""

    def __init__(self, overviews: Sequence[Overview], multiple: int, crop_px: int) -> None:
        self.multiple, self.crop_px = multiple, crop_px
        self.specimens = [Specimen.of(overview, UM_PER_PX) for overview in overviews]
        self.pen_marks = [mark for specimen in self.specimens for mark in _pen_on_glass(specimen)]

    def draw(self, rng: Generator) -> tuple[RGB, Scene]:
        specimen = self.specimens[rng.integers(len(self.specimens))]
        pose = np.diag(rng.choice([-1.0, 1.0], 2)) @ _turn(rng.integers(4) * np.pi / 2 * (rng.random() < 0.25))
        shift = np.zeros(2)
        if rng.random() < 0.5:
            pose = pose @ _turn(rng.uniform(-np.pi, np.pi)) * rng.uniform(0.95, 1.05)
            shift = rng.uniform(-SHIFT_PX, SHIFT_PX, 2)
        scene = self._view(specimen, pose, shift, rng.uniform(-0.5, 0.5, 2))
        for _ in range(MOST_PEN_MARKS if self.pen_marks else 0):
            if rng.random() >= PEN_CHANCE:
                break
            _paste(self.pen_marks[rng.integers(len(self.pen_marks))], scene, rng)
        return _degrade(_recolour(scene.render(), rng), rng), scene

    def plain(self, specimen: Specimen) -> tuple[RGB, Scene]:
        """Its middle, unchanged."""
        scene = self._view(specimen, np.eye(2), np.zeros(2), np.zeros(2))
        return scene.render(), scene

    def _view(self, specimen: Specimen, pose: Array, shift: Array, place: Array) -> Scene:
        """`place` says, from -0.5 to 0.5 along x and y, where a crop lies in an overview that is too large."""
        zoom = specimen.um_per_px / UM_PER_PX
        size = np.array(specimen.sections.shape[::-1])
        extent = size * zoom
        width, height = np.minimum(np.ceil(extent / self.multiple).astype(int) * self.multiple, self.crop_px).tolist()
        offset = shift + place * np.maximum(extent - (width, height), 0)
        centre = (size - 1) / 2 + np.linalg.solve(pose * zoom, offset)
        return specimen.draw(pose * zoom, centre, (height, width), UM_PER_PX)


def _turn(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _pen_on_glass(specimen: Specimen) -> Iterator[Specimen]:
    """Each mark that touches no tissue, alone."""
    marks, _ = ndimage.label(specimen.marks & INKED)
    for number, box in enumerate(ndimage.find_objects(marks), start=1):
        inside = marks[box] == number
        if not specimen.sections[box][inside].any():
            image = np.where(inside[..., None], specimen.image[box], np.array(specimen.glass, np.uint8))
            yield replace(specimen, image=image, sections=inside.view(np.uint8), marks=inside.view(np.uint8))


def _paste(mark: Specimen, scene: Scene, rng: Generator) -> None:
    pose = random_pose(rng, mark.um_per_px / UM_PER_PX)
    offset = rng.uniform(-0.5, 0.5, 2) * scene.shape[::-1]
    centre = np.array(mark.sections.shape[::-1]) / 2 + np.linalg.solve(pose, offset)
    ink = mark.draw(pose, centre, scene.shape, UM_PER_PX)
    scene.density += cv2.transform(ink.density, np.diag(rng.uniform(0.8, 1.2, 3)))
    inked = ink.marked(INKED)
    scene.marks[inked] = scene.marks[inked] & (255 ^ PEN_UNKNOWN) | INKED


def _recolour(image: Array, rng: Generator) -> Array:
    levels = np.arange(256.0)
    if rng.random() < 0.5:
        hue, saturation = (levels + rng.integers(-25, 26)) % 180, np.clip(levels + rng.integers(-5, 6), 0, 255)
        table = np.stack([hue, saturation, levels], axis=1).astype(np.uint8)[:, None]
        image = cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)
    if rng.random() < 0.25:
        levels = np.clip(levels * rng.uniform(0.8, 1.2) + 255 * rng.uniform(-0.2, 0.2), 0, 255)
    if rng.random() < 0.25:
        levels = 255 * (levels / 255) ** rng.uniform(0.67, 1.5)
    return cv2.LUT(image, levels.round().astype(np.uint8))


def _degrade(image: Array, rng: Generator) -> RGB:
    if rng.random() < 0.2:
        noise = rng.standard_normal(image.shape, dtype=np.float32) * rng.uniform(0, 25) ** 0.5
        image = cv2.add(image, noise, dtype=cv2.CV_8U)
    if rng.random() < 0.2:
        image = blur(image, rng.uniform(0, 2))
    if rng.random() < 0.2:
        _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 101))])
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image
