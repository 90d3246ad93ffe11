"""A slide's patches as a torch Dataset."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import cv2
from PIL import Image
from torch.utils.data import Dataset

from sectio.errors import SectioError
from sectio.exports import ExportSettings
from sectio.exports.outlines import Outlines
from sectio.exports.patches import find_patches
from sectio.geometry.frames import RGB, Region
from sectio.result import Result
from sectio.slides.files import FileSlide, SlideLike, open_slide

_ARGUMENTS = {
    "--patch-px": "size_px",
    "--patch-um-per-px": "um_per_px",
    "--patch-overlap-px": "overlap",
    "--min-tissue": "min_tissue",
}


class Patches(Dataset[dict[str, Any]]):
    """The patches of a slide's usable tissue: those that the `trident` and `clam` exports list.

        patches = sectio.Patches("colon.svs", result, size_px=224, um_per_px=0.5, within="Tumor")
        for batch in torch.utils.data.DataLoader(patches, batch_size=64, num_workers=2):
            batch["image"]  # 64 x 224 x 224 x 3, uint8

    An item has `image`, its corner `x` and `y` in the result's coordinates, its `section`, and the `fractions` of it
    that each class covers. `transform` gets each image as a PIL image, as torchvision's and timm's expect.
    """

    def __init__(
        self,
        slide: SlideLike,
        result: Result,
        size_px: int = ExportSettings.patch_px,
        um_per_px: float = ExportSettings.patch_um_per_px,
        overlap: int = ExportSettings.patch_overlap_px,
        within: str | None = None,
        min_tissue: float = ExportSettings.min_tissue,
        transform: Callable[[Image.Image], Any] | None = None,
    ) -> None:
        if not isinstance(result, Result):
            raise SectioError(f"result must come from sectio.segment or sectio.load, not be a {type(result).__name__}.")
        try:
            settings = ExportSettings(size_px, um_per_px, min_tissue, patch_overlap_px=overlap, patches_within=within)
            self._patches = find_patches(Outlines.of(result), result.frame, settings)
        except SectioError as error:
            message = str(error)
            for option, argument in _ARGUMENTS.items():
                message = message.replace(option, argument)
            raise SectioError(message) from None
        self._size, self._transform, self._frame = int(size_px), transform, result.frame
        self._scan = result.source.region if result.source else None
        self._source, self._opened = slide, dict[int, tuple[FileSlide, ExitStack]]()
        # Opened now, so that a wrong slide fails here and not in a worker. An open slide is then known by its file.
        self._source = self._slide().source
        self.close()

    def __len__(self) -> int:
        return len(self._patches.corners)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """A DataLoader asks for a whole batch, which lets the slide read ahead."""
        images = self._slide().read([self._region(index) for index in indices])
        return [self._item(index, image) for index, image in zip(indices, images, strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": {}}

    def close(self) -> None:
        """Let go of the slide's file. The next item opens it again."""
        if opened := self._opened.pop(os.getpid(), None):
            opened[1].close()

    def _slide(self) -> FileSlide:
        """Each process opens it for itself: after a fork, they would share one position in the file."""
        if os.getpid() not in self._opened:
            frame = self._frame
            um_per_px = frame.um_per_px_x if frame.um_per_px_x == frame.um_per_px_y else None
            with ExitStack() as stack:
                slide = stack.enter_context(open_slide(self._source, um_per_px, scan=self._scan))
                if slide.frame != frame:
                    raise SectioError(f"{slide.name} differs in size or scale from the slide that was segmented.")
                self._opened[os.getpid()] = slide, stack.pop_all()
        return self._opened[os.getpid()][0]

    def _region(self, index: int) -> Region:
        (x, y), side = self._patches.corners[index], self._patches.side_px
        across, down = self._frame.um_per_px_x, self._frame.um_per_px_y
        um_per_px = side * math.sqrt(across * down) / self._size
        left, width, top, height = (
            round(length / um_per_px) for length in (x * across, side * across, y * down, side * down)
        )
        return Region(left, top, width, height, um_per_px)

    def _item(self, index: int, pixels: RGB) -> dict[str, Any]:
        # A patch is square in the slide's pixels, even if those are not.
        image = pixels if pixels.shape[:2] == (self._size,) * 2 else cv2.resize(pixels, (self._size,) * 2)
        x, y = self._patches.corners[index].tolist()
        return {
            "image": self._transform(Image.fromarray(image)) if self._transform else image,
            "x": x,
            "y": y,
            "section": int(self._patches.sections[index]),
            "fractions": {name: float(shares[index]) for name, shares in self._patches.fractions.items()},
        }
