"""Makes sense of a TIFF: which of its pictures are scan regions, which are their levels, and their pixel size.

Tags and sizes do not settle that. A second region may have just the size of a level, and converters store levels as
images of their own. So, unless the file ties a level to its base, it must also show what its base shows.
"""

import math
import re
from dataclasses import replace
from itertools import chain
from xml.etree import ElementTree

import cv2
import numpy as np
from tifffile import COMPRESSION, TiffFile

from sectio.errors import SlideError
from sectio.slides.brightfield import not_brightfield
from sectio.slides.planes import Plane, planes_of, repaired
from sectio.slides.pyramid import ChunkCache, whole_downsample
from sectio.slides.readers import StoredImage

TILE_CACHE_BYTES = 64 << 20
STRIP_CACHE_BYTES = 256 << 20

_SIDE_IMAGE = re.compile(r"^(slide )?(label|macro|thumbnail)( image)?( \d+x\d+)?\s*$", re.IGNORECASE | re.MULTILINE)
_COARSEST_SCAN = 8
"""A picture whose pixels are more times as large as the main one's shows the whole glass slide, and its label."""
_SCANNERS = ("svs", "ndpi", "qpi")
"""tifffile's kinds of series whose levels it knows from the format."""
_WINDOW_PX, _LARGEST_WINDOW_PX, _CELLS = 64, 512, 8

_UM_PER_UNIT = {"pm": 1e-6, "nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_IMAGEJ_UM_PER_UNIT = _UM_PER_UNIT | {"micron": 1.0, "microns": 1.0, "\\u00B5m": 1.0}
_UM_PER_RESOLUTION_UNIT = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}
_APERIO_MPP = re.compile(r"\|\s*MPP\s*=([^|;]*)")


Placed = tuple[Plane, tuple[float, float]]
"""A plane with its downsample."""


class TiffScans:
    """The scan regions of an open TIFF, in the file's order."""

    def __init__(self, tiff: TiffFile) -> None:
        self._tiff = tiff
        tiff.filehandle.set_lock(True)
        planes = [plane for plane in planes_of(tiff) if not _is_named_side_image(plane)]
        if not planes:
            raise SlideError("The TIFF holds no slide image. It may be truncated.")
        if tiff.is_scn or tiff.is_bif or tiff.is_philips or tiff.pages.first.software.startswith("MedScan"):
            raise SlideError(
                "This scanner's tiles are only put together from a file on disk. Download the slide first."
            )
        self._images = list(ElementTree.fromstring(tiff.ome_metadata).iterfind("{*}Image")) if tiff.ome_metadata else []
        main, *others = sorted(planes, key=lambda plane: -math.prod(plane.size))
        if problem := main.color_problem():
            raise problem
        self._planes = [main, *(plane for plane in others if not self._is_side_image(plane, main))]

        bases, left = [main], [plane for plane in self._planes[1:] if not _is_declared_level(plane)]
        while left:
            levels = [plane for plane, _ in self._pyramid(bases[-1])]
            left = [plane for plane in left if plane not in levels]
            bases += left[:1]
            left = left[1:]
        self._bases = sorted(bases, key=lambda plane: (plane.page.offset, plane.place))

    def __len__(self) -> int:
        return len(self._bases)

    def __getitem__(self, index: int) -> StoredImage:
        base = self._bases[index]
        if self._is_fluorescence(base):
            raise not_brightfield("it is a fluorescence scan")
        pyramid = self._pyramid(base)
        largest_chunk_bytes = 8 * max(math.prod(plane.chunk_size) for plane, _ in pyramid)
        cache = ChunkCache(largest_chunk_bytes + (TILE_CACHE_BYTES if base.page.is_tiled else STRIP_CACHE_BYTES))
        levels = [plane.as_level(downsample, cache) for plane, downsample in pyramid]
        return StoredImage(
            repaired([plane for plane, _ in pyramid], levels, cache) if self._tiff.is_svs else levels,
            self._pixel_size(base),
            is_premultiplied=base.is_premultiplied,
            is_in_strips=not pyramid[-1][0].page.is_tiled,
        )

    def in_place_of(self, svs: StoredImage) -> StoredImage:
        """A shortcut for the commonest format: OpenSlide's image, with tiffslide reading the same JPEG tiles.

        OpenSlide takes four to ten times as long, as it composites each tile at a fraction of a pixel. Its reading
        stands where tiles are missing, or where the file's tags and its tiles disagree about the colour space.
        """
        if not all(plane.page.compression == COMPRESSION.JPEG and plane.stored_bytes.all() for plane in self._planes):
            return svs
        levels = {(level.width, level.height): level for level in self[0].levels}
        chosen = []
        for level in svs.levels:
            own = levels.get((level.width, level.height))
            corner = 0, 0, min(_CELLS, level.width), min(_CELLS, level.height)
            is_same = own and np.allclose(own.read(*corner)[..., :3], level.read(*corner), atol=2)
            chosen.append(replace(level, read=own.read) if own and is_same else level)
        return replace(svs, levels=chosen)

    def _is_side_image(self, plane: Plane, main: Plane) -> bool:
        """A mask, or a label, macro or thumbnail image without a name."""
        if plane.color_problem():
            return True
        if self._tiff.is_svs and main.page.is_tiled:
            return not plane.page.is_tiled
        if _is_tied(plane, main) or (_downsample(main, plane) and plane.page.is_tiled == main.page.is_tiled):
            return False
        own, mains = self._pixel_size(plane), self._pixel_size(main)
        if own and mains and own[0] > _COARSEST_SCAN * mains[0]:
            return not _is_declared_level(plane)
        return main.page.is_tiled and not plane.page.is_tiled and not (own and mains and own[0] < 2 * mains[0])

    def _pyramid(self, base: Plane) -> list[Placed]:
        found: list[Placed] = [(base, (1, 1))]
        fitting = [(plane, downsample) for plane in self._planes if (downsample := _downsample(base, plane))]
        for plane, downsample in sorted(fitting, key=lambda pair: (pair[1], not _is_tied(pair[0], base))):
            is_new = downsample[0] > found[-1][1][0]
            if is_new and (
                _is_tied(plane, base) or (not plane.page.is_subifd and _show_the_same(found[-1], (plane, downsample)))
            ):
                found.append((plane, downsample))
        return found

    def _pixel_size(self, plane: Plane) -> tuple[float, float] | None:
        """In µm along x and y. A description outranks the resolution tags, which often hold a default."""
        pixels = self._ome_pixels(plane)
        if pixels is not None and (x := _physical_size(pixels, "X")):
            return x, _physical_size(pixels, "Y") or x
        stated = _APERIO_MPP.search(plane.page.description)
        if stated and (x := _number(stated[1])):
            return x, x
        imagej_unit = (self._tiff.imagej_metadata or {}).get("unit", "")
        unit = _IMAGEJ_UM_PER_UNIT.get(imagej_unit) or _UM_PER_RESOLUTION_UNIT.get(plane.page.resolutionunit)
        fractions = [plane.page.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "XY"]
        if not unit or not all(map(all, fractions)):
            return None
        x, y = (unit * denominator / numerator for numerator, denominator in fractions)
        return x, y

    def _is_fluorescence(self, plane: Plane) -> bool:
        pixels = self._ome_pixels(plane)
        # Converters fill these in for colour cameras too.
        if pixels is None or plane.page.samplesperpixel > 1:
            return False
        channels = pixels.iterfind("{*}Channel")
        return any(channel.get("ContrastMethod") == "Fluorescence" or channel.get("Fluor") for channel in channels)

    def _ome_pixels(self, plane: Plane) -> ElementTree.Element | None:
        """The description at the series' own place, or else the first one of its size."""
        described = (image.find("{*}Pixels") for image in chain(self._images[plane.index :][:1], self._images))
        size = tuple(map(str, plane.size))
        return next(
            (each for each in described if each is not None and (each.get("SizeX"), each.get("SizeY")) == size), None
        )


def _is_named_side_image(plane: Plane) -> bool:
    """Labels and macro images can show a patient's name."""
    return any(_SIDE_IMAGE.search(text) for text in (plane.series.name, plane.page.description))


def _is_declared_level(plane: Plane) -> bool:
    return plane.page.is_reduced or plane.page.is_subifd or (plane.level > 0 and plane.series.kind in _SCANNERS)


def _is_tied(plane: Plane, base: Plane) -> bool:
    is_beside = (plane.index, plane.place) == (base.index, base.place) and base.level == 0
    return is_beside and (plane.page.is_subifd or base.series.kind in _SCANNERS)


def _downsample(base: Plane, plane: Plane) -> tuple[float, float] | None:
    """If the plane has the shape of one of the base's levels."""
    (full_width, full_height), (width, height) = base.size, plane.size
    if width * height >= full_width * full_height or plane.channels != base.channels:
        return None
    if plane.page.dtype != base.page.dtype:
        return None
    if factor := whole_downsample(base.size, plane.size, plane.segment if plane.page.is_tiled else (1, 1)):
        return factor, factor
    is_alike = abs(width / full_width - height / full_height) < 2 / min(base.size)
    return (full_width / width, full_height / height) if is_alike else None


def _show_the_same(finer: Placed, coarser: Placed) -> bool:
    """Judged in the first few windows in which either shows anything. One of them may be damaged."""
    # Each window fetches tiles of the finer level, so one will do for a plane that says it is a level.
    agreed, disagreed, enough = 0, 0, 1 if _is_declared_level(coarser[0]) else 4
    for x, y in chain.from_iterable(zip(_busiest_places(*finer), _busiest_places(*coarser), strict=False)):
        verdict = _agree_at(finer, coarser, x, y)
        agreed, disagreed = agreed + (verdict is True), disagreed + (verdict is False)
        if disagreed == 2 or agreed == enough + 2 * disagreed:
            break
    return disagreed < 2 and agreed >= disagreed


def _busiest_places(plane: Plane, downsample: tuple[float, float]) -> np.ndarray:
    """In the base's pixels. A tile of tissue takes more bytes than one of glass, if it is compressed."""
    sizes = plane.stored_bytes
    if plane.page.is_tiled and plane.page.compression != COMPRESSION.NONE:
        rows, columns = np.unravel_index(np.resize(np.argsort(-sizes, axis=None), 8), sizes.shape)
        return (np.column_stack([columns, rows]) + 0.5) * plane.segment * downsample
    return np.random.default_rng(plane.size).uniform(size=(32, 2)) * plane.size * downsample


def _agree_at(finer: Placed, coarser: Placed, x: float, y: float) -> bool | None:
    """Compares block means in a window around a place. None if both are blank there."""
    (fine, fine_downsample), (coarse, coarse_downsample) = finer, coarser
    ratio = np.divide(coarse_downsample, fine_downsample)
    # A padded level is larger than what it shows.
    shown = np.minimum(coarse.size, fine.size / ratio).astype(int)
    side = min(_WINDOW_PX, max(int(_LARGEST_WINDOW_PX / ratio[0]), _CELLS), *shown)
    if side < _CELLS:
        return None
    corner = np.clip(np.divide((x, y), coarse_downsample) - side / 2, 0, shown - side).astype(int)
    window = np.array([*corner, side, side])
    windows = coarse.read(*window), fine.read(*(window * np.tile(ratio, 2)).astype(int))
    one, other = (
        cv2.resize(pixels[..., 1].astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        for pixels in windows
    )
    contrast, noise = max(one.std(), other.std()), 0.01 * max(one.max(), other.max())
    return bool((one - other).std() < noise + 0.25 * contrast) if contrast > 2 * noise else None


def _physical_size(pixels: ElementTree.Element, axis: str) -> float | None:
    size = _number(pixels.get(f"PhysicalSize{axis}"))
    unit = _UM_PER_UNIT.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
    return size * unit if size and unit else None


def _number(value: object) -> float | None:
    """Scanners write decimal commas in some locales."""
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return None
