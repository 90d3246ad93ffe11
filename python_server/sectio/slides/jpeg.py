"""The JPEG tiles and strips of a TIFF or DICOM file."""

import math

import simplejpeg

from sectio.geometry.frames import RGB

START, _END = b"\xff\xd8", b"\xff\xd9"
# Often only a tag says that the colours are stored as RGB, and the decoder cannot see it.
_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


def decode_jpeg(data: bytes, tables: bytes | None, is_rgb: bool, shrink: int) -> RGB:
    """At 1, 1/2, 1/4 or 1/8 of its size. Damage raises `ValueError`, where tifffile's decoder would paint over it."""
    shared = (tables or b"").removeprefix(START).rstrip(b"\0").removesuffix(_END)
    stream = data[:2] + _RGB_MARKER * is_rgb + shared + data[2:]
    if shrink == 1:
        return simplejpeg.decode_jpeg(stream, strict=True)
    height, width = simplejpeg.decode_jpeg_header(stream)[:2]
    return simplejpeg.decode_jpeg(
        stream, min_height=math.ceil(height / shrink), min_width=math.ceil(width / shrink), strict=True
    )
