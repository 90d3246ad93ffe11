"""One picture in a TIFF, read through tiffslide and guarded against what that passes over.

tiffslide paints missing tiles black, fills in the rest of a damaged JPEG tile, and holds a strip whole, however long.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Literal

import cv2
import numpy as np
import tiffslide
import zarr
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffFrame, TiffPage

# What is behind TiffSlide.read_region, which reaches only a file's first image, and no Z-stack.
from tiffslide._zarr import get_zarr_store

from sectio.errors import SlideError
from sectio.slides.brightfield import Samples, not_brightfield
from sectio.slides.pyramid import ChunkCache, Level
from sectio.slides.readers import blamed_on_file, check_jpeg, check_untiled_size

_CHUNK_SIDE = 512
"""Each call to zarr costs as much as decoding a small tile, so it is asked for several."""
_ZARR_FORMAT: Literal[2, 3] = 2 if tiffslide.__version__.startswith("3.") else 3
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"

# What matters among tifffile's complaints reaches the user as a SlideError.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def planes_of(tiff: TiffFile) -> Iterator["Plane"]:
    """Every picture at every level: all channels, at the middle focal plane, for each place on any other axis."""
    for index, series in enumerate(tiff.series):
        for level, stack in enumerate(series.levels):
            choices: list[Sequence[int | slice]] = [
                [slice(None)] if axis in "CSYX" else [count // 2] if axis == "Z" else range(count)
                for axis, count in zip(stack.axes, stack.shape, strict=True)
            ]
            for place, selection in enumerate(product(*choices)):
                yield Plane(tiff, index, level, place, selection)


class Plane:
    def __init__(self, tiff: TiffFile, index: int, level: int, place: int, selection: tuple[int | slice, ...]) -> None:
        """The `place`th picture, at `selection`, in a `level` of the file's series at `index`."""
        self._tiff, self._selection = tiff, selection
        self.index, self.level, self.place = index, level, place
        self.series = tiff.series[index].levels[level]
        self.page = page = self.series.keyframe
        self.size = page.imagewidth, page.imagelength
        self.segment = (page.tilewidth, page.tilelength) if page.is_tiled else (page.imagewidth, page.rowsperstrip)
        """The size of a tile or strip."""
        sizes = zip(self.series.axes, self.series.shape, strict=True)
        self.channels = math.prod(count for axis, count in sizes if axis in "CS")
        alpha = page.extrasamples[0] if self.channels == 4 and page.extrasamples else None
        self.is_premultiplied = alpha == EXTRASAMPLE.ASSOCALPHA
        self._kept_channels = 4 if alpha in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA) else 3

    def color_problem(self) -> SlideError | None:
        page = self.page
        is_color = page.photometric == PHOTOMETRIC.RGB or (
            page.photometric == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        )
        if self.channels != 3 and not (self.channels == 4 and is_color):
            return not_brightfield(
                f"it has {self.channels} channel{'s' * (self.channels > 1)}, not red, green and blue"
            )
        if not is_color and page.photometric != PHOTOMETRIC.MINISBLACK:
            return SlideError(
                f"The TIFF stores its colours as {PHOTOMETRIC(page.photometric).name}. Convert it to RGB."
            )
        if page.dtype not in (np.uint8, np.uint16) or page.bitspersample < 8:
            return SlideError(f"The TIFF stores {page.dtype} samples. Convert it to RGB of 8 or 16 bits.")
        return None

    @cached_property
    def chunk_size(self) -> tuple[int, int]:
        """What is read at once. Uncompressed rows can be read by themselves, however long their strip is."""
        width, height = (self.size[0], 1) if self._is_raw else self.segment
        check_untiled_size(width, height)
        width *= math.ceil(min(_CHUNK_SIDE, self.size[0]) / width)
        return width, height * math.ceil(_CHUNK_SIDE**2 / width / height)

    @cached_property
    def stored_bytes(self) -> NDArray[np.int64]:
        """For each row and column of tiles or strips. 0 is not scanned."""
        rows, columns = (math.ceil(self.size[axis] / self.segment[axis]) for axis in (1, 0))
        grids = []
        for page in self._pages:
            offsets, counts = np.array(page.dataoffsets, np.int64), np.array(page.databytecounts, np.int64)
            listed = len(offsets) == len(counts) >= self.page.shaped[0] * rows * columns
            if not listed or (offsets + counts).max() > self._tiff.filehandle.size:
                raise SlideError("The file is truncated: part of its pixels lie beyond its end.")
            grids.append((counts * (offsets > 0))[: len(counts) - len(counts) % (rows * columns)])
        return np.concatenate(grids).reshape(-1, rows, columns).min(axis=0)

    def as_level(self, downsample: tuple[float, float], cache: ChunkCache) -> Level:
        # A truncated file fails now, not at a late tile, and the reading threads find the array open.
        _ = self.stored_bytes, self._array
        read = cache.reader(partial(self.read_chunk, self.chunk_size), self.chunk_size)
        return Level(*self.size, downsample, read)

    def read_chunk(self, size: tuple[int, int], row: int, column: int) -> Samples:
        x, y = column * size[0], row * size[1]
        return self.read(x, y, min(size[0], self.size[0] - x), min(size[1], self.size[1] - y))

    def read(self, x: int, y: int, width: int, height: int) -> Samples:
        with blamed_on_file(f"Part of the slide is damaged (near {x}, {y} of {self.size[0]} x {self.size[1]} px)"):
            ys, xs = slice(int(y), int(y + height)), slice(int(x), int(x + width))
            samples = self._raw_rows(ys)[:, xs] if self._is_raw else self._decoded(ys, xs)
        return np.ascontiguousarray(samples[..., : self._kept_channels])

    def _decoded(self, ys: slice, xs: slice) -> Samples:
        width, height = self.segment
        rows, columns = range(ys.start // height, -(-ys.stop // height)), range(xs.start // width, -(-xs.stop // width))
        missing = [place for place in product(rows, columns) if not self.stored_bytes[place]]
        for place in product(rows, columns):
            if place not in missing:
                self._check_segment(*place)

        chosen = [
            {"Y": ys, "X": xs}.get(axis, own) for axis, own in zip(self.series.axes, self._selection, strict=True)
        ]
        axes = [axis for axis, choice in zip(self.series.axes, chosen, strict=True) if isinstance(choice, slice)]
        samples = np.moveaxis(np.asarray(self._array[tuple(chosen)]), (axes.index("Y"), axes.index("X")), (0, 1))
        samples = samples.reshape(*samples.shape[:2], -1).astype(self.page.dtype, copy=False)
        for row, column in missing:
            top, left = row * height - ys.start, column * width - xs.start
            samples[max(top, 0) : top + height, max(left, 0) : left + width] = np.iinfo(samples.dtype).max
        return samples

    def _check_segment(self, row: int, column: int) -> None:
        """Other compressions report damage themselves."""
        key = self.page
        if key.compression != COMPRESSION.JPEG or key.bitspersample != 8 or key.shaped[-1] == 4:
            return
        rows, columns = self.stored_bytes.shape
        for page in self._pages:
            tables = (page.jpegtables or b"").removeprefix(_JPEG_START).rstrip(b"\0").removesuffix(_JPEG_END)
            for index in range(row * columns + column, len(page.dataoffsets), rows * columns):
                data = self._bytes(page.dataoffsets[index], page.databytecounts[index])
                # In an NDPI, a tile is a run between two restart markers of one large JPEG.
                check_jpeg(key.jpegheader + data[:-2] + _JPEG_END if key.jpegheader else data[:2] + tables + data[2:])

    def _raw_rows(self, ys: slice) -> Samples:
        colors, _, height, width, samples = self.page.shaped
        dtype = np.dtype(f"{self._tiff.byteorder}u{self.page.bitspersample // 8}")
        row_bytes = width * samples * dtype.itemsize
        parts = [
            self._bytes(page.dataoffsets[0] + (color * height + ys.start) * row_bytes, (ys.stop - ys.start) * row_bytes)
            for page in self._pages
            for color in range(colors)
        ]
        arrays = [np.frombuffer(part, dtype).reshape(ys.stop - ys.start, width, samples) for part in parts]
        return np.concatenate(arrays, axis=2, dtype=self.page.dtype)

    def _bytes(self, offset: int, count: int) -> bytes:
        file = self._tiff.filehandle
        with file.lock:
            file.seek(offset)
            return file.read(count)

    @cached_property
    def _is_raw(self) -> bool:
        is_whole = all(page.is_contiguous and page.dataoffsets[0] for page in self._pages)
        return is_whole and self.page.is_final and not self.page.is_tiled and self.page.imagedepth == 1

    @cached_property
    def _array(self) -> zarr.Array:
        store = get_zarr_store({"tiffslide.series-index": self.index}, self._tiff)
        return zarr.open_array(store, path=str(self.level), mode="r", zarr_format=_ZARR_FORMAT)

    @cached_property
    def _pages(self) -> list[TiffPage | TiffFrame]:
        """One of colour, or three of one colour each."""
        shape = self.series.shape[: len(self.series.shape) - len(self.page.shape)]
        indices = np.arange(math.prod(shape)).reshape(shape)[self._selection[: len(shape)]]
        pages = [self.series[int(index)] for index in np.ravel(indices)]
        if any(page is None for page in pages):
            raise SlideError("The TIFF describes channels that are not in it. It may be truncated.")
        return [page for page in pages if page is not None]


def repaired(planes: Sequence[Plane], levels: Sequence[Level], cache: ChunkCache) -> list[Level]:
    """Aperio scanners leave garbage in every tile above one that they skipped. Those are drawn from the finer level."""
    mended, holes = [levels[0]], planes[0].stored_bytes == 0
    for finer, plane, level in zip(planes, planes[1:], levels[1:], strict=False):
        scale = np.divide(finer.segment, plane.segment) * mended[-1].downsample / level.downsample
        above = ((np.argwhere(holes) + 0.5) * scale[::-1]).astype(int)
        holes = plane.stored_bytes == 0
        holes[tuple(np.minimum(above, np.subtract(holes.shape, 1)).T)] = True
        factor = round(level.downsample[0] / mended[-1].downsample[0])
        read = cache.reader(partial(_repaired_tile, plane, holes, mended[-1], factor), plane.segment)
        mended.append(replace(level, read=read) if holes.any() else level)
    return mended


def _repaired_tile(plane: Plane, holes: NDArray[np.bool_], finer: Level, factor: int, row: int, column: int) -> Samples:
    if not holes[row, column]:
        return plane.read_chunk(plane.segment, row, column)
    width, height = (side * factor for side in plane.segment)
    x, y = min(column * width, finer.width - 1), min(row * height, finer.height - 1)
    pixels = finer.read(x, y, min(width, finer.width - x), min(height, finer.height - y))
    padded = np.pad(pixels, ((0, height - pixels.shape[0]), (0, width - pixels.shape[1]), (0, 0)), "edge")
    return cv2.resize(padded, plane.segment, interpolation=cv2.INTER_AREA)
