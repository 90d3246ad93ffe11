"""A shortcut for SVS, the commonest format, on which OpenSlide spends most of its time compositing tiles."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from tifffile import COMPRESSION, TiffFile, TiffPage

from sectio.slides.chunks import TILE_CACHE_BYTES, ChunkCache, if_same_pixels, interleave
from sectio.slides.pyramid import Level
from sectio.slides.tiff_plane import TiffPlane


@contextmanager
def decoded_directly(path: Path, levels: Sequence[Level]) -> Iterator[list[Level]]:
    """OpenSlide's levels, with those that are a complete grid of JPEG tiles decoded without it, to the same pixels."""
    with TiffFile(path) as tiff:
        pages = {
            (page.imagewidth, page.imagelength): page
            for page in tiff.pages[::-1]
            if isinstance(page, TiffPage) and page.is_tiled
        }
        cache, lock = ChunkCache(TILE_CACHE_BYTES), Lock()

        def direct(level: Level) -> list[Level]:
            page = pages.get((level.width, level.height))
            # OpenSlide fills a level's missing tiles from the finer level.
            if page is None or page.compression != COMPRESSION.JPEG or not all(page.databytecounts):
                return [level]
            return if_same_pixels(TiffPlane([page], lock).levels(level.downsample, cache), level)

        yield interleave([direct(level) for level in levels])
