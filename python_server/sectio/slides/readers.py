"""What every reader provides, and the readers for scanners' own formats, pictures and arrays. TIFF has its own file."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import openslide
import simplejpeg
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from sectio.errors import SectioError, SlideError
from sectio.geometry.frames import RGB
from sectio.slides.brightfield import Samples, not_brightfield, over_white
from sectio.slides.formats import redact
from sectio.slides.pyramid import Level, array_level, whole_downsample
from sectio.slides.slide import UM_PER_INCH

MAX_UNTILED_PIXELS = 250_000_000
"""For images that can only be decoded in one piece."""
PNG_SIGNATURE, JPEG_SIGNATURE = b"\x89PNG", b"\xff\xd8\xff"
USE_QUPATH = "Open it in QuPath, and segment it with the Sectio extension or export it as OME-TIFF."

_PNG_BIT_DEPTH_AT = 24
# How OpenSlide and tifffile decline a file that is intact. libjpeg calls damage "unsupported" too.
_DECLINED = re.compile(
    r"not supported|Unsupported (transfer syntax|photometric|TIFF compression|pixel|Dimension)|Bad direction|"
    r"Attribute \w+ value .* !=|not a known COMPRESSION",
    re.IGNORECASE,
)
_ILLUMINATION_PROPERTIES = (
    "mirax.GENERAL.SLIDE_TYPE",
    "leica.illumination-source",
    "dicom.OpticalPathSequence[0].IlluminationTypeCodeSequence[0].CodeMeaning",
)


@dataclass(frozen=True)
class StoredImage:
    levels: Sequence[Level]
    """The finest first, as `Samples`. Never a label, macro or thumbnail image."""
    um_per_px: tuple[float, float] | None = None
    """Along x and y as the file states them, plausible or not."""
    bounds: tuple[int, int, int, int] | None = None
    """The scanned part of level 0, as x, y, width and height."""
    is_premultiplied: bool = False
    is_in_strips: bool = False
    """Whether the coarsest level is."""


@contextmanager
def blamed_on_file(problem: str) -> Iterator[None]:
    """Readers raise errors of every kind. This makes them one line that names the cause, and no URL's secrets."""
    try:
        yield
    except (SectioError, MemoryError):
        raise
    except Exception as error:
        # fsspec reports whatever keeps it from a URL as a missing file.
        root = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
        cause = redact(" ".join(str(root).split())).rstrip(".") or type(root).__name__
        if hasattr(root, "status") and hasattr(root, "message"):
            message = f"The slide cannot be fetched: the server answered {root.status} {root.message}."
        elif "range requests" in cause or "streaming HTTP" in cause:
            message = "The server does not send parts of a file (HTTP range requests). Download the slide first."
        elif type(root).__module__.startswith("aiohttp") or isinstance(root, TimeoutError | FileNotFoundError):
            message = f"The slide cannot be fetched: {cause}."
        elif isinstance(root, OSError) and root.errno:
            message = f"The file cannot be read: {root.strerror}."
        elif _DECLINED.search(cause):
            message = f"This kind of file is unsupported ({cause}). {USE_QUPATH}"
        else:
            message = f"{problem}: {cause}."
        # A traceback would show the cause as it is.
        raise SlideError(message) from (None if "://" in f"{error}{root}" else error)


def check_untiled_size(width: int, height: int) -> None:
    if width * height > MAX_UNTILED_PIXELS:
        raise SlideError(
            f"The image stores {width} x {height} pixels in one piece, and the limit for that is "
            f"{MAX_UNTILED_PIXELS // 10**6} megapixels. Convert it to a tiled TIFF."
        )


def check_jpeg(stream: bytes) -> None:
    """Raise `ValueError` for damage that tifffile and Pillow would paint over. It costs a quarter of decoding."""
    simplejpeg.decode_jpeg(stream, colorspace="gray", min_height=1, min_width=1, strict=True)


def vendor_of(path: Path) -> str | None:
    vendor = openslide.OpenSlide.detect_format(path)
    return None if vendor == "generic-tiff" else vendor


@contextmanager
def open_vendor(path: Path) -> Iterator[StoredImage]:
    """Through OpenSlide, which is also what QuPath reads these formats with."""
    with openslide.OpenSlide(path) as slide:
        properties = slide.properties
        if any("fluoresc" in properties.get(name, "").lower() for name in _ILLUMINATION_PROPERTIES):
            raise not_brightfield("it is a fluorescence scan")
        levels = []
        for index, size in enumerate(slide.level_dimensions):
            downsample = whole_downsample(slide.dimensions, size) or slide.level_downsamples[index]
            levels.append(Level(size[0], size[1], (downsample, downsample), partial(_read_vendor, slide, index)))
        mpp_x, mpp_y = (properties.get(f"openslide.mpp-{axis}") for axis in "xy")
        x, y, width, height = (properties.get(f"openslide.bounds-{name}") for name in ("x", "y", "width", "height"))
        yield StoredImage(
            levels,
            (float(mpp_x), float(mpp_y or mpp_x)) if mpp_x else None,
            (int(x), int(y), int(width), int(height)) if x and y and width and height else None,
        )


def _read_vendor(slide: openslide.OpenSlide, level: int, x: int, y: int, width: int, height: int) -> RGB:
    with blamed_on_file("Part of the slide is damaged"):
        # OpenSlide divides by its own downsample again, so this arrives at the level's pixel x, y.
        downsample = slide.level_downsamples[level]
        rgba = np.asarray(slide.read_region((round(x * downsample), round(y * downsample)), level, (width, height)))
    return over_white(rgba)


def from_picture(data: bytes) -> StoredImage:
    """The contents of a PNG or JPEG file."""
    is_png = data.startswith(PNG_SIGNATURE)
    # Not Image.open, which warns about or refuses sizes that are ordinary for slides.
    image = (PngImageFile if is_png else JpegImageFile)(io.BytesIO(data))
    check_untiled_size(*image.size)
    if is_png and data[_PNG_BIT_DEPTH_AT] == 16 and image.mode in ("RGB", "RGBA"):
        # Pillow keeps only the high byte, which holds little of a camera's 12 bits.
        return replace(from_array(imagecodecs.png_decode(data)), um_per_px=_resolution(image))
    if not is_png and image.mode == "RGB":
        check_jpeg(data)
    return from_image(image)


def from_image(image: Image.Image) -> StoredImage:
    if Image.getmodebase(image.mode) == "L" and image.mode != "P":
        raise not_brightfield("it has one channel, not red, green and blue")
    image.load()
    mode = "RGBA" if image.has_transparency_data else "RGB"

    def read(x: int, y: int, width: int, height: int) -> RGB:
        return np.asarray(image.crop((x, y, x + width, y + height)).convert(mode))

    return StoredImage([Level(image.width, image.height, (1, 1), read)], _resolution(image))


def from_array(samples: Samples) -> StoredImage:
    is_color = samples.ndim == 3 and samples.shape[2] in (3, 4)
    if not is_color or samples.dtype not in (np.uint8, np.uint16):
        raise SlideError(
            f"An image must be height x width x 3 or 4, of uint8 or uint16, not {samples.shape} of {samples.dtype}."
        )
    return StoredImage([array_level(samples)])


def _resolution(image: Image.Image) -> tuple[float, float] | None:
    dpi_x, dpi_y = (float(dpi) for dpi in image.info.get("dpi", (0, 0)))
    return (UM_PER_INCH / dpi_x, UM_PER_INCH / dpi_y) if min(dpi_x, dpi_y) > 0 else None
