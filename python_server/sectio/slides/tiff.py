"""TIFF files of no particular vendor: tiled or in strips, with or without a pyramid, and OME-TIFF."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from sectio.errors import SlideError
from sectio.slides.brightfield import not_brightfield
from sectio.slides.chunks import STRIP_CACHE_BYTES, TILE_CACHE_BYTES, ChunkCache, interleave, shrunk_levels
from sectio.slides.pyramid import Level
from sectio.slides.source import Source, whole_downsample
from sectio.slides.tiff_metadata import is_fluorescence, pixel_size
from sectio.slides.tiff_plane import Page, TiffPlane

_SIDE_IMAGE = re.compile(r"^(slide )?(label|macro|thumbnail)( image)?( \d+x\d+)?\s*$", re.IGNORECASE | re.MULTILINE)


@contextmanager
def open_tiff(path: Path) -> Iterator[Source]:
    with TiffFile(path) as tiff:
        images = [series for series in tiff.series if not _is_side_image(series)]
        if not images:
            raise SlideError("The TIFF holds no slide image. It may be truncated.")
        main = max(images, key=lambda series: math.prod(_size(series)))
        if is_fluorescence(tiff, main):
            raise not_brightfield("it is a fluorescence scan")
        yield Source(_levels(_pyramid(tiff, main)), pixel_size(tiff, main))


def _pyramid(tiff: TiffFile, main: TiffPageSeries) -> list[tuple[TiffPageSeries, tuple[float, float]]]:
    """The main image and its reductions, finest first, each with its downsample."""
    base = _size(main)
    found = {(1.0, 1.0): main}
    # Outside OME, tifffile lists some reductions as images of their own.
    for series in [main] if main.kind == "ome" else tiff.series:
        for level in series.levels:
            page, size = level.keyframe, _size(level)
            if _is_side_image(level) or page.samplesperpixel != main.keyframe.samplesperpixel:
                continue
            factor = whole_downsample(base, size, (page.tilewidth or 1, page.tilelength or 1))
            is_declared = page.is_subifd or (page.is_reduced and page.is_tiled == main.keyframe.is_tiled)
            if factor and (is_declared or page.is_tiled):
                found.setdefault((factor, factor), level)
            elif is_declared and abs(size[0] / base[0] - size[1] / base[1]) < 1 / min(base):
                found.setdefault((base[0] / size[0], base[1] / size[1]), level)
    return [(found[downsample], downsample) for downsample in sorted(found)]


def _levels(pyramid: list[tuple[TiffPageSeries, tuple[float, float]]]) -> list[Level]:
    lock = Lock()
    planes = [TiffPlane(_color_pages(series), lock) for series, _ in pyramid]
    bits = planes[-1].bits_in_use()
    largest_chunk_bytes = 3 * max(math.prod(plane.chunk_size) for plane in planes)
    cache = ChunkCache(largest_chunk_bytes + (TILE_CACHE_BYTES if planes[0].is_tiled else STRIP_CACHE_BYTES))
    for plane in planes:
        plane.bits = bits
    levels = interleave(
        [plane.levels(downsample, cache) for plane, (_, downsample) in zip(planes, pyramid, strict=True)]
    )
    return levels if planes[-1].is_tiled else levels + shrunk_levels(levels[-1], ChunkCache(STRIP_CACHE_BYTES))


def _color_pages(series: TiffPageSeries) -> list[Page]:
    """The pages that hold the channels of the middle focal plane, at the first time point."""
    stack = len(series.shape) - len(series.keyframe.shape)
    axes, shape = series.axes[:stack], series.shape[:stack]
    chosen = tuple(
        slice(None) if axis in "CS" else count // 2 * (axis == "Z") for axis, count in zip(axes, shape, strict=True)
    )
    pages = [series[int(index)] for index in np.ravel(np.arange(math.prod(shape)).reshape(shape)[chosen])]
    if any(page is None for page in pages):
        raise SlideError("The TIFF describes channels that are not in it. It may be truncated.")
    return [page for page in pages if page is not None]


def _size(series: TiffPageSeries) -> tuple[int, int]:
    return series.keyframe.imagewidth, series.keyframe.imagelength


def _is_side_image(series: TiffPageSeries) -> bool:
    """Labels and macro images can show a patient's name."""
    return any(_SIDE_IMAGE.search(text) for text in (series.name, series.keyframe.description))
