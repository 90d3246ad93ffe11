"""PNG and JPEG files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from sectio.geometry.frames import RGB
from sectio.slides.brightfield import not_brightfield
from sectio.slides.pyramid import Level
from sectio.slides.source import Source, check_untiled_size, over_white

PNG_SIGNATURE = b"\x89PNG"
JPEG_SIGNATURE = b"\xff\xd8\xff"
# Up to here, a picture's resolution is a setting for printing and says nothing about the specimen.
_PRINT_DPI = 1201


@contextmanager
def open_picture(path: Path, signature: bytes) -> Iterator[Source]:
    # Not Image.open, which warns about or refuses sizes that are ordinary for slides.
    with (PngImageFile if signature.startswith(PNG_SIGNATURE) else JpegImageFile)(path) as image:
        check_untiled_size(*image.size)
        if Image.getmodebase(image.mode) == "L" and image.mode != "P":
            raise not_brightfield("it has one channel, not red, green and blue")
        image.load()
        dpi_x, dpi_y = (float(dpi) for dpi in image.info.get("dpi", (0, 0)))
        um_per_px = (25400 / dpi_x, 25400 / dpi_y) if min(dpi_x, dpi_y) > _PRINT_DPI else None
        yield Source([Level(image.width, image.height, (1, 1), partial(_read, image))], um_per_px)


def _read(image: Image.Image, x: int, y: int, width: int, height: int) -> RGB:
    piece = image.crop((x, y, x + width, y + height))
    if image.has_transparency_data:
        return over_white(np.asarray(piece.convert("RGBA")))
    return np.asarray(piece.convert("RGB"))
