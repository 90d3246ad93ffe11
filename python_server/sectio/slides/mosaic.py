"""Reads a large region as one image."""

import numpy as np

from sectio.geometry.frames import RGB, Region
from sectio.progress import Progress, ignore_progress
from sectio.slides.slide import Slide

BLOCK_SIDE = 1024


def read_whole(slide: Slide, region: Region, progress: Progress = ignore_progress, stage: str = "Reading") -> RGB:
    """Block by block, so that no single read is large and the job can be cancelled between them."""
    pixels = np.empty((region.height, region.width, 3), np.uint8)
    blocks = list(region.blocks(BLOCK_SIDE))
    progress(stage, 0.0)
    for done, (block, block_pixels) in enumerate(zip(blocks, slide.read(blocks), strict=True), start=1):
        pixels[block.slices_in(region)] = block_pixels
        progress(stage, done / len(blocks))
    return pixels
