"""The SemiCOL challenge's data, in the folders that it is published in.

01_MANUAL/DS_M_1/CASE/image/NAME.png and 01_MANUAL/DS_M_1/CASE/mask/NAME-labelled.png
02_WEAK/DS_W_1/ANYTHING_Tumor/SLIDE.ome.tiff and 02_WEAK/DS_W_1/ANYTHING_NoTumor/SLIDE.ome.tiff
"""

import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from sectio.errors import SectioError
from sectio.result.classes import SEMICOL_CLASSES
from sectio.training.dataset import ClosedSlide, slides_under
from sectio.training.labels import Findings, LabelledSlide

MANUAL, WEAK = "01_MANUAL", "02_WEAK"
UM_PER_PX = 0.5
"""Of the annotated patches, whose files state none."""
_SUFFIXES = (".png", ".tif", ".tiff")


class Patch(NamedTuple):
    image: Path
    mask: Path
    """If it has a palette, its indices are the codes, and not its colours."""
    case: str
    scanner: str

    def read(self, um_per_px: float) -> tuple[np.ndarray, np.ndarray]:
        try:
            with Image.open(self.image) as image, Image.open(self.mask) as mask:
                size = [max(1, round(side * UM_PER_PX / um_per_px)) for side in image.size]
                rgb = cv2.resize(np.array(image.convert("RGB")), size, interpolation=cv2.INTER_AREA)
                return rgb, cv2.resize(np.array(mask, np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
        except OSError as error:
            raise SectioError(f"{self.image} cannot be read: {error}.") from error

    def check(self) -> None:
        with Image.open(self.image) as image, Image.open(self.mask) as mask:
            if (codes := np.array(mask)).shape != image.size[::-1]:
                raise SectioError("it is not one channel of its image's size.")
        if codes.max() > len(SEMICOL_CLASSES):
            raise SectioError(
                f"it holds the unknown code {codes.max()}, where SemiCOL has 0 to {len(SEMICOL_CLASSES)}."
            )


def find_semicol(data: Path) -> Path | None:
    """The folder that holds 01_MANUAL."""
    if data.name == MANUAL:
        return data.parent
    return next((manual.parent for pattern in (MANUAL, f"*/{MANUAL}") for manual in sorted(data.glob(pattern))), None)


def read_semicol(root: Path, um_per_px: float | None, findings: Findings) -> tuple[list[Patch], list[LabelledSlide]]:
    """The annotated patches, and the slides with a weak label. Whatever is wrong goes into `findings`."""
    patches, slides = [], []
    for folder in sorted((root / MANUAL).rglob("image")):
        images, masks = _by_stem(folder), _by_stem(folder.with_name("mask"))
        findings.problems += [f"{file} has no mask." for stem, file in images.items() if stem not in masks]
        findings.problems += [f"{file} has no image." for stem, file in masks.items() if stem not in images]
        for stem in filter(masks.get, images):
            patches.append(Patch(images[stem], masks[stem], folder.parent.name, folder.parents[1].name))
            with findings.about(masks[stem]):
                patches[-1].check()
    if not patches and not findings.problems:
        findings.problems.append(f"{root / MANUAL} holds no patch, such as DS_M_1/CASE/image/NAME.png.")
    for name, path in slides_under(root / WEAK, findings).items() if (root / WEAK).is_dir() else ():
        with findings.about(f"{WEAK}/{name}"):
            if not re.search("tumou?r", folders := " ".join(Path(name).parent.parts).lower()):
                raise SectioError("it lies in no folder whose name ends in Tumor or NoTumor.")
            has_tumor = not re.search(r"non?[_ -]?tumou?r", folders)
            slides.append(LabelledSlide(name, name, ClosedSlide(path, None, um_per_px), (), has_tumor))
    return patches, slides


def _by_stem(folder: Path) -> dict[str, Path]:
    files = (file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in _SUFFIXES)
    return {file.stem.removesuffix("-labelled"): file for file in files}
