"""The SemiCOL challenge's data, in the folders that it is published in.

01_MANUAL/DS_M_1/CASE/image/NAME.png and 01_MANUAL/DS_M_1/CASE/mask/NAME-labelled.png
02_WEAK/DS_W_1/ANYTHING_Tumor/SLIDE.ome.tiff and 02_WEAK/DS_W_1/ANYTHING_NoTumor/SLIDE.ome.tiff
"""

import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sectio.cohort.inputs import find_slides
from sectio.errors import SectioError
from sectio.geometry.frames import RGB
from sectio.result.classes import SEMICOL_CLASSES
from sectio.training.examples import Example
from sectio.training.findings import Findings
from sectio.training.slide_folder import ClosedSlide

MANUAL, WEAK = "01_MANUAL", "02_WEAK"
UM_PER_PX = 0.5
"""Of the annotated patches, whose files state none."""
_SUFFIXES = (".png", ".tif", ".tiff")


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

    def read(self, um_per_px: float) -> tuple[RGB, NDArray[np.uint8]]:
        try:
            with Image.open(self.image) as image:
                rgb = np.array(image.convert("RGB"))
        except OSError as error:
            raise SectioError(f"{self.image} cannot be read: {error}.") from error
        size = [max(1, round(side * UM_PER_PX / um_per_px)) for side in rgb.shape[1::-1]]
        codes = cv2.resize(self.codes().astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
        return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)), np.asarray(codes)


def find_semicol(data: Path) -> Path | None:
    """The folder that holds 01_MANUAL."""
    if data.name == MANUAL:
        return data.parent
    return next((manual.parent for pattern in (MANUAL, f"*/{MANUAL}") for manual in sorted(data.glob(pattern))), None)


def read_semicol(root: Path, fallback_um_per_px: float | None, findings: Findings) -> tuple[list[Patch], list[Example]]:
    """The annotated patches, and the slides with a weak label. Whatever is wrong goes into `findings`."""
    patches = [patch for folder in sorted((root / MANUAL).rglob("image")) for patch in _patches(folder, findings)]
    if not patches and not findings.problems:
        findings.problems.append(f"{root / MANUAL} holds no patch, such as DS_M_1/CASE/image/NAME.png.")
    slides = []
    for slide in find_slides([root / WEAK]) if any((root / WEAK).glob("*")) else ():
        folders = " ".join(Path(slide.name).parent.parts).lower()
        try:
            if not re.search("tumou?r", folders):
                raise SectioError("it lies in no folder whose name ends in Tumor or NoTumor.")
            has_tumor = not re.search(r"non?[_ -]?tumou?r", folders)
            pixels = ClosedSlide(slide.path, None, fallback_um_per_px)
            slides.append(Example(slide.name, slide.name, pixels, (), has_tumor))
        except SectioError as error:
            findings.problems.append(f"{WEAK}/{slide.name}: {error}")
    return patches, slides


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
