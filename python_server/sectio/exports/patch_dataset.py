"""A slide's patches as a torch Dataset."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from PIL import Image
from torch.utils.data import Dataset

from sectio.errors import SectioError, check_types
from sectio.exports import ExportSettings
from sectio.exports.job import chosen
from sectio.exports.patches import find_patches
from sectio.pipeline import add_blur
from sectio.result import Result
from sectio.slides.files import FileSlide, SlideLike, open_slide


class Patches(Dataset[dict[str, Any]]):
    """The patches of a slide's usable tissue: those that the `trident`, `clam` and `webdataset` exports hold.

        patches = sectio.Patches("colon.svs", result, size_px=224, um_per_px=0.5, within="Tumor")
        for batch in torch.utils.data.DataLoader(patches, batch_size=64, num_workers=2):
            batch["image"]  # 64 x 224 x 224 x 3, uint8

    An item has `image`, its corner `x` and `y` in the result's coordinates, its `section`, `piece` and `core`, and the
    `fractions` of it that each class covers. `transform` gets each image as a PIL image, as torchvision's and timm's
    expect. If the result has no `Blur*`, that is found first, unless `keep_blur` is set.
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
        best_only: bool = False,
        keep_blur: bool = False,
    ) -> None:
        if not isinstance(result, Result):
            raise SectioError(f"result must come from sectio.segment or sectio.load, not be a {type(result).__name__}.")
        check_types(Real, "a number", size_px=size_px, um_per_px=um_per_px, overlap=overlap, min_tissue=min_tissue)
        check_types(Integral, "True or False", best_only=best_only, keep_blur=keep_blur)
        check_types(Callable | None, "a function of a PIL image", transform=transform)
        settings = ExportSettings(size_px, um_per_px, min_tissue, patch_overlap_px=overlap, patches_within=within)
        settings = replace(settings, best_only=best_only, keep_blur=keep_blur)
        self._transform, self._frame, self._scan = transform, result.frame, result.source.region
        self._source, self._opened = slide, dict[int, tuple[FileSlide, ExitStack]]()
        with closing(self):
            # Opened now, so that a wrong slide fails here and not in a worker. An open slide is then known by its file.
            self._source = self._slide().source
            result = result if keep_blur else add_blur(result, self._slide())
        self._patches = find_patches(chosen(result, settings, for_patches=True), settings)

    def __len__(self) -> int:
        return len(self._patches.corners)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """A DataLoader asks for a whole batch, which lets the slide read ahead."""
        items = [self._patches.facts(index) for index in indices]
        for item, image in zip(items, self._patches.read(self._slide(), indices), strict=True):
            item["image"] = self._transform(Image.fromarray(image)) if self._transform else image
        return items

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
