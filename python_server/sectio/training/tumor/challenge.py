"""The SemiCOL challenge's data, in the folders that it is published in, and its measure of accuracy.

01_MANUAL/DS_M_1/CASE/image/NAME.png and 01_MANUAL/DS_M_1/CASE/mask/NAME-labelled.png
02_WEAK/DS_W_1/ANYTHING_Tumor/SLIDE.ome.tiff and 02_WEAK/DS_W_1/ANYTHING_NoTumor/SLIDE.ome.tiff
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sectio.errors import SectioError
from sectio.result.classes import ADENOMA, BACKGROUND, FAT, SEMICOL_CLASSES, SUBMUCOSA, TUMOR
from sectio.training.dataset import ClosedSlide, slides_under
from sectio.training.labels import Findings, LabelledSlide
from sectio.training.tumor.samples import ClassSet, Sample, classify
from sectio.tumor.classifier import TumorModel

MANUAL, WEAK = "01_MANUAL", "02_WEAK"
UM_PER_PX = 0.5
"""Of the annotated patches, whose files state none."""
_SUFFIXES = (".png", ".tif", ".tiff")
# The challenge has neither class: its submucosa includes the adventitia's fat, and its benign mucosa is healthy.
_AS_SEMICOL = {FAT: SUBMUCOSA, ADENOMA: TUMOR}
_SETS = tuple(ClassSet((name, FAT) if name == SUBMUCOSA else (name,)) for name in SEMICOL_CLASSES)


@dataclass(frozen=True)
class Patch:
    image: Path
    mask: Path

    @property
    def case(self) -> str:
        return self.image.parents[1].name

    @property
    def scanner(self) -> str:
        return self.image.parents[2].name

    def codes(self) -> NDArray[np.uint8]:
        """A palette image's indices, which are the codes, and not its colours."""
        with Image.open(self.mask) as mask:
            return np.array(mask)

    def read(self, um_per_px: float) -> Sample:
        try:
            with Image.open(self.image) as image:
                rgb = np.array(image.convert("RGB"))
        except OSError as error:
            raise SectioError(f"{self.image} cannot be read: {error}.") from error
        size = [max(1, round(side * UM_PER_PX / um_per_px)) for side in rgb.shape[1::-1]]
        codes = cv2.resize(self.codes().astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        return Sample(np.asarray(rgb), np.asarray(codes), _SETS, kind="annotated", scanner=self.scanner)


def find_semicol(data: Path) -> Path | None:
    """The folder that holds 01_MANUAL."""
    if data.name == MANUAL:
        return data.parent
    return next((manual.parent for pattern in (MANUAL, f"*/{MANUAL}") for manual in sorted(data.glob(pattern))), None)


def read_semicol(
    root: Path, fallback_um_per_px: float | None, findings: Findings
) -> tuple[list[Patch], list[LabelledSlide]]:
    """The annotated patches, and the slides with a weak label. Whatever is wrong goes into `findings`."""
    patches = [patch for folder in sorted((root / MANUAL).rglob("image")) for patch in _patches(folder, findings)]
    if not patches and not findings.problems:
        findings.problems.append(f"{root / MANUAL} holds no patch, such as DS_M_1/CASE/image/NAME.png.")
    slides = []
    for name, path in slides_under(root / WEAK, findings).items() if (root / WEAK).is_dir() else ():
        folders = " ".join(Path(name).parent.parts).lower()
        try:
            if not re.search("tumou?r", folders):
                raise SectioError("it lies in no folder whose name ends in Tumor or NoTumor.")
            has_tumor = not re.search(r"non?[_ -]?tumou?r", folders)
            pixels = ClosedSlide(path, None, fallback_um_per_px)
            slides.append(LabelledSlide(name, name, pixels, (), has_tumor))
        except SectioError as error:
            findings.problems.append(f"{WEAK}/{name}: {error}")
    return patches, slides


def evaluate_semicol(model: TumorModel, patches: Iterable[Sample], tta: bool = False) -> dict[str, float]:
    """Dice over the pooled, annotated pixels. In the challenge's figure, tumor weighs twice as much as each tissue."""
    names = [_AS_SEMICOL.get(name, name) for name in model.card.classes]
    codes = np.array([SEMICOL_CLASSES.index(name if name in SEMICOL_CLASSES else BACKGROUND) for name in names])
    counts = np.zeros((len(SEMICOL_CLASSES),) * 2, np.int64)
    for patch in patches:
        assert patch.labels is not None
        found, annotated = codes[classify(model, patch.rgb, model.card.um_per_px, tta)], patch.labels > 0
        np.add.at(counts, (patch.labels[annotated] - 1, found[annotated]), 1)
    sizes = counts.sum(0) + counts.sum(1)
    dice = {name: float(2 * counts[i, i] / sizes[i]) for i, name in enumerate(SEMICOL_CLASSES) if sizes[i]}
    weights = {name: 2 if name == TUMOR else 1 for name in dice if name != BACKGROUND}
    weighted = fmean([dice[name] for name in weights], list(weights.values())) if weights else math.nan
    return {"weighted Dice": weighted, **{f"{name} Dice": value for name, value in dice.items()}}


def _patches(folder: Path, findings: Findings) -> list[Patch]:
    images, masks = (
        {
            file.stem.removesuffix("-labelled"): file
            for file in sorted(parent.glob("[!.]*"))
            if file.suffix.lower() in _SUFFIXES
        }
        for parent in (folder, folder.with_name("mask"))
    )
    findings.problems += [f"{file} has no mask." for stem, file in images.items() if stem not in masks]
    findings.problems += [f"{file} has no image." for stem, file in masks.items() if stem not in images]
    patches = [Patch(file, masks[stem]) for stem, file in images.items() if stem in masks]
    findings.problems += [f"{patch.mask} {flaw}." for patch in patches if (flaw := _flaw(patch))]
    return patches


def _flaw(patch: Patch) -> str | None:
    try:
        codes = patch.codes()
        with Image.open(patch.image) as image:
            if codes.shape != image.size[::-1]:
                return "is not one channel of its image's size"
    except OSError as error:
        return f"or its image cannot be read: {error}"
    if codes.max() > len(SEMICOL_CLASSES):
        return f"holds the unknown code {codes.max()}, where SemiCOL has 0 to {len(SEMICOL_CLASSES)}"
    return None
