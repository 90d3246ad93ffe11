"""A shortcut for DICOM's commonest layout, like the one for SVS in aperio.py."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from pydicom.encaps import generate_fragments, parse_basic_offsets, parse_fragments
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.uid import JPEGBaseline8Bit

from sectio.geometry.frames import RGB
from sectio.slides.chunks import TILE_CACHE_BYTES, ChunkCache, chunked_levels, if_same_pixels, interleave
from sectio.slides.formats import companions
from sectio.slides.jpeg import START, decode_jpeg
from sectio.slides.pyramid import Level
from sectio.slides.source import blamed_on_file

_ENCAPSULATED_PIXELS = b"\xe0\x7f\x10\x00OB\0\0\xff\xff\xff\xff"


@contextmanager
def decoded_directly(path: Path, levels: Sequence[Level]) -> Iterator[list[Level]]:
    """OpenSlide's levels, with those that are a complete grid of JPEG frames decoded without it."""
    with ExitStack() as stack:
        files = (_Frames(stack.enter_context(file.open("rb"))) for file in (path, *companions(path)))
        grids = {frames.size: frames for frames in files if frames.is_jpeg_grid}
        cache = ChunkCache(TILE_CACHE_BYTES)

        def direct(level: Level) -> list[Level]:
            frames = grids.get((level.width, level.height))
            return if_same_pixels(frames.levels(level, cache), level) if frames else [level]

        yield interleave([direct(level) for level in levels])


class _Frames:
    """One file of a series."""

    def __init__(self, file: BinaryIO) -> None:
        # Files that list each frame's place are left to OpenSlide, and that list is slow to parse.
        header = read_partial(file, stop_when=lambda tag, *_: tag >= Tag("PerFrameFunctionalGroupsSequence"))
        is_encapsulated = file.read(len(_ENCAPSULATED_PIXELS)) == _ENCAPSULATED_PIXELS
        self.size = header.get("TotalPixelMatrixColumns", 0), header.get("TotalPixelMatrixRows", 0)
        self._tile = header.get("Columns") or 1, header.get("Rows") or 1
        self._columns, rows = (math.ceil(side / tile) for side, tile in zip(self.size, self._tile, strict=True))
        self._count = self._columns * rows
        self.is_jpeg_grid = (
            is_encapsulated
            and header.file_meta.TransferSyntaxUID == JPEGBaseline8Bit
            and "VOLUME" in header.get("ImageType", ())
            and header.get("DimensionOrganizationType") == "TILED_FULL"
            and header.get("NumberOfFrames") == self._count
        )
        self._is_rgb = header.get("PhotometricInterpretation") == "RGB"
        self._file, self._lock = file, Lock()
        offsets = parse_basic_offsets(file) if self.is_jpeg_grid else []
        self._offsets = [file.tell() + offset for offset in offsets or [0]]

    def levels(self, level: Level, cache: ChunkCache) -> list[Level]:
        return chunked_levels(self._decode, self.size, self._tile, level.downsample, cache, is_jpeg=True)

    def _decode(self, shrink: int, row: int, column: int) -> RGB:
        with blamed_on_file(f"Part of the slide is damaged (row {row + 1}, column {column + 1} of its tiles)"):
            return decode_jpeg(self._read(row * self._columns + column), None, self._is_rgb, shrink)

    def _read(self, index: int) -> bytes:
        with self._lock:
            # Without a table, listing the frames runs through the whole file. That waits until a level is needed.
            if index >= len(self._offsets):
                self._file.seek(self._offsets[0])
                count, offsets = parse_fragments(self._file)
                if count != self._count:
                    raise ValueError(f"it has {count} fragments for {self._count} frames")
                self._offsets = offsets
            self._file.seek(self._offsets[index])
            fragments = map(bytes, generate_fragments(self._file))
            first, rest = next(fragments), takewhile(lambda fragment: not fragment.startswith(START), fragments)
            return first + b"".join(rest)
