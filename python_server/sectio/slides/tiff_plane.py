"""Decodes the tiles or strips of one TIFF level, with missing tiles white and long uncompressed strips in pieces."""

import logging
import math
from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFrame, TiffPage

from sectio.errors import SlideError
from sectio.geometry.frames import RGB
from sectio.slides.brightfield import not_brightfield
from sectio.slides.chunks import ChunkCache, chunked_levels
from sectio.slides.jpeg import decode_jpeg
from sectio.slides.pyramid import Level
from sectio.slides.resample import WHITE
from sectio.slides.source import blamed_on_file, check_untiled_size, over_white

Page = TiffPage | TiffFrame
_RAW_ROWS = 16

# What matters among tifffile's complaints reaches the user as a SlideError.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffPlane:
    def __init__(self, pages: Sequence[Page], lock: Lock) -> None:
        """`pages` is one page of colour, or three of one colour each. `lock` guards the file's position."""
        self._pages, self._lock = pages, lock
        key = pages[0].keyframe
        assert key is not None
        self._key = key
        _check_colors(key, len(pages))
        self.size = key.imagewidth, key.imagelength
        self.is_tiled = key.is_tiled
        self.bits = key.bitspersample
        """How many of each sample's bits are in use."""
        self._segment = (key.tilewidth, key.tilelength) if key.is_tiled else (key.imagewidth, key.rowsperstrip)
        # Uncompressed rows can be read by themselves, however long their strip is.
        self._is_raw = not key.is_tiled and key.compression == COMPRESSION.NONE and self.bits in (8, 16)
        self._is_jpeg = key.compression == COMPRESSION.JPEG and key.shaped[-1] == 3 and self.bits == 8
        self.chunk_size = self._segment
        if self._is_raw and key.rowsperstrip > _RAW_ROWS:
            self.chunk_size = key.imagewidth, _RAW_ROWS
        check_untiled_size(*self.chunk_size)
        self._columns = math.ceil(self.size[0] / self._segment[0])
        self._per_color = self._columns * math.ceil(self.size[1] / self._segment[1])
        self._check_complete()

    def levels(self, downsample: tuple[float, float], cache: ChunkCache) -> list[Level]:
        return chunked_levels(self._read_chunk, self.size, self.chunk_size, downsample, cache, self._is_jpeg)

    def _read_chunk(self, shrink: int, row: int, column: int) -> RGB:
        samples = self._samples(row, column, shrink)
        if samples is None:
            return np.broadcast_to(np.uint8(WHITE), (self.chunk_size[1] // shrink, self.chunk_size[0] // shrink, 3))
        if samples.dtype != np.uint8:
            samples = np.minimum(samples >> (self.bits - 8), WHITE).astype(np.uint8)
        extra = self._key.extrasamples[0] if samples.shape[2] == 4 and self._key.extrasamples else None
        if extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA) and samples[..., 3].min() < 255:
            return over_white(samples, premultiplied=extra == EXTRASAMPLE.ASSOCALPHA)
        return np.ascontiguousarray(samples[..., :3])

    def bits_in_use(self) -> int:
        """Cameras store 10 to 14 bits in 16 and rarely say so. Glass is nearly as bright as those bits allow."""
        if self._key.bitspersample == 8:
            return 8
        rows = math.ceil(self.size[1] / self.chunk_size[1])
        spread = np.unique(np.linspace(0, rows * self._columns - 1, 67).astype(int))
        chunks = (self._samples(*divmod(int(index), self._columns)) for index in spread)
        brightest = max((int(chunk[..., :3].max()) for chunk in chunks if chunk is not None), default=0)
        return next((bits for bits in (8, 10, 12, 14) if 2 ** (bits - 2) <= brightest < 2**bits), 16)

    def _samples(self, row: int, column: int, shrink: int = 1) -> NDArray[Any] | None:
        """None for a chunk that was not scanned."""
        with blamed_on_file(f"Part of the slide is damaged (row {row + 1}, column {column + 1} of its tiles)"):
            colors = [
                self._raw_rows(page, first, row)
                if self._is_raw
                else self._decode(page, first + row * self._columns + column, shrink)
                for page in self._pages
                for first in range(0, self._key.shaped[0] * self._per_color, self._per_color)
            ]
            found = [color for color in colors if color is not None]
            if len(found) < len(colors):
                return None
            return found[0] if len(found) == 1 else np.concatenate(found, axis=2)

    def _decode(self, page: Page, index: int, shrink: int) -> NDArray[Any] | None:
        if not (page.dataoffsets[index] and page.databytecounts[index]):
            return None
        data = self._read(page, page.dataoffsets[index], page.databytecounts[index])
        if self._is_jpeg:
            return decode_jpeg(data, page.jpegtables, self._key.photometric == PHOTOMETRIC.RGB, shrink)
        segment = self._key.decode(data, index, jpegtables=page.jpegtables, jpegheader=self._key.jpegheader)[0]
        return None if segment is None else segment[0]

    def _raw_rows(self, page: Page, first_strip: int, chunk_row: int) -> NDArray[Any]:
        dtype = np.dtype(f"{page.parent.byteorder}u{self._key.bitspersample // 8}")
        row_shape = self.size[0], self._key.shaped[-1]
        row_bytes = math.prod(row_shape) * dtype.itemsize
        data = []
        for y in range(chunk_row * self.chunk_size[1], min((chunk_row + 1) * self.chunk_size[1], self.size[1])):
            strip, row = divmod(y, self._segment[1])
            offset = page.dataoffsets[first_strip + strip]
            data.append(self._read(page, offset + row * row_bytes, row_bytes) if offset else b"\xff" * row_bytes)
        return np.frombuffer(b"".join(data), dtype).reshape(len(data), *row_shape)

    def _read(self, page: Page, offset: int, count: int) -> bytes:
        with self._lock:
            page.parent.filehandle.seek(offset)
            return page.parent.filehandle.read(count)

    def _check_complete(self) -> None:
        for page in self._pages:
            listed = min(len(page.dataoffsets), len(page.databytecounts)) >= self._key.shaped[0] * self._per_color
            if not listed or np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size:
                raise SlideError("The file is truncated: part of its pixels lie beyond its end.")


def _check_colors(key: TiffPage, page_count: int) -> None:
    channels = key.samplesperpixel * page_count
    is_color = key.photometric == PHOTOMETRIC.RGB or (
        key.photometric == PHOTOMETRIC.YCBCR and key.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    )
    if channels != 3 and not (channels == 4 and is_color):
        raise not_brightfield(f"it has {channels} channel{'s' * (channels > 1)}, not red, green and blue")
    if not is_color and key.photometric != PHOTOMETRIC.MINISBLACK:
        raise SlideError(f"The TIFF stores its colours as {PHOTOMETRIC(key.photometric).name}. Convert it to RGB.")
    if key.dtype not in (np.uint8, np.uint16) or key.bitspersample < 8:
        raise SlideError(f"The TIFF stores {key.dtype} samples. Convert it to RGB of 8 or 16 bits.")
