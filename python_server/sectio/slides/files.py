"""Opens a slide, wherever it is, with the reader that suits it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import Literal
from urllib.parse import unquote

import numpy as np
from openslide import OpenSlide
from PIL import Image
from tiffslide import TiffSlide

from sectio.errors import PixelSizeError, SlideError
from sectio.geometry.frames import Frame
from sectio.slides import readers
from sectio.slides.brightfield import Colors, check_slide_brightfield
from sectio.slides.formats import CLOSED_SUFFIXES, QUPATH_SUFFIXES, filesystem_of, is_url, redact, slide_files
from sectio.slides.pyramid import PyramidSlide, shrunk_levels
from sectio.slides.readers import StoredImage, blamed_on_file
from sectio.slides.slide import PLAUSIBLE_RANGE, UM_PER_INCH, check_frame, is_plausible, is_print_resolution
from sectio.slides.tiff import TiffScans

SlideLike = str | os.PathLike[str] | OpenSlide | TiffSlide | np.ndarray | Image.Image
"""A path, a URL, a slide that OpenSlide or tiffslide has open, or pixels."""

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_DICOM_SIGNATURE, _DICOM_SIGNATURE_AT = b"DICM", 128
_URL_BLOCK_BYTES, _URL_BLOCKS = (16 << 10, 128 << 10), 512


class FileSlide(PyramidSlide):
    """What `open_slide` gives."""

    def __init__(
        self, source: SlideLike, scan: int | None, image: StoredImage, override: float | None, fallback: float | None
    ) -> None:
        self.source, self.scan = source, scan
        """What opens the slide again. A URL may hold secrets."""
        self.path = source if isinstance(source, Path) else None
        self.name = _name(source)
        self.uncropped_size = image.levels[0].width, image.levels[0].height
        """The width and height of the file's level 0, of which the frame may be a part."""
        option = "um_per_px" if isinstance(source, np.ndarray | Image.Image) else "--um-per-px"
        um_per_px, self.pixel_size_from = _pixel_size(image.um_per_px, override, fallback, option)
        x, y, width, height = image.bounds or (0, 0, *self.uncropped_size)
        frame = Frame(width, height, *um_per_px, x, y)
        try:
            check_frame(frame)
        except SlideError as error:
            raise SlideError(f"{error} If not, give it with {option}." if width and height else str(error)) from None

        colors = Colors.of(image.levels[-1], image.is_premultiplied)
        levels = [colors.convert(level) for level in image.levels]
        super().__init__(frame, levels + (shrunk_levels(levels[-1]) if image.is_in_strips else []))
        check_slide_brightfield(self, levels[-1])


@contextmanager
def open_slide(
    path: SlideLike, um_per_px: float | None = None, fallback_um_per_px: float | None = None, *, scan: int | None = None
) -> Iterator[FileSlide]:
    """Open a file or URL, a slide that OpenSlide or tiffslide has open (and which stays open), an array or a PIL image.

    `um_per_px` overrides the file's pixel size. `fallback_um_per_px` only fills a missing or implausible one. `scan`
    picks one of several scan regions, counted from 1.

    Raises `SlideError` for a slide that is unreadable, not brightfield or too large, and `PixelSizeError` when it is
    left without a plausible pixel size.

        with open_slide("https://example.org/colon.svs") as slide:
            overview = read_whole(slide, Region.covering(slide.frame, um_per_px=8))
    """
    with ExitStack() as stack:
        with blamed_on_file("The file is damaged or unreadable"):
            source = _source(path)
            scans = _open(source, stack)
            if scan is None and len(scans) > 1:
                raise SlideError(
                    f"The file holds {len(scans)} scan regions, each a slide of its own. "
                    f"Pick one with scan=1 to {len(scans)}. `sectio segment` does them all."
                )
            if scan is not None and not 1 <= scan <= len(scans):
                raise SlideError(f"There is no scan region {scan}: the slide has {len(scans)}.")
            slide = FileSlide(source, scan, scans[(scan or 1) - 1], um_per_px, fallback_um_per_px)
        yield slide


def count_scans(location: str | os.PathLike[str]) -> int:
    """How many scan regions a file holds. 1 for one that cannot be read, since opening it says why."""
    try:
        with ExitStack() as stack, blamed_on_file(""):
            source = _source(location)
            assert isinstance(source, Path | str)
            file = _open_file(source, stack)
            if file.read(4) not in _TIFF_SIGNATURES or (isinstance(source, Path) and readers.vendor_of(source)):
                return 1
            return len(_open_tiff(file, source, stack))
    except SlideError:
        return 1


def _source(slide: SlideLike) -> SlideLike:
    """An open slide's file is opened again, so that it gives the same result as its path."""
    if isinstance(slide, OpenSlide):
        slide = os.fsdecode(slide._filename)
    elif isinstance(slide, TiffSlide):
        file = slide.ts_tifffile.filehandle
        if not (file.is_file and Path(file.path).is_file()):
            return slide
        slide = file.path
    if is_url(slide):
        if not slide.lower().startswith("file://"):
            return slide
        slide = unquote(filesystem_of(slide)[1])
    return slide_files(Path(slide))[0] if isinstance(slide, str | os.PathLike) else slide


def _open(source: SlideLike, stack: ExitStack) -> list[StoredImage] | TiffScans:
    """By content, since a suffix does not tell a scanner's TIFF from a plain one."""
    if isinstance(source, np.ndarray):
        return [readers.from_array(source)]
    if isinstance(source, Image.Image):
        return [readers.from_image(source)]
    if isinstance(source, TiffSlide):
        return TiffScans(source.ts_tifffile)
    if not isinstance(source, Path | str):
        raise SlideError(
            f"A slide is a path, URL, OpenSlide, TiffSlide, array or PIL image, not {type(source).__name__}."
        )

    file = _open_file(source, stack)
    if isinstance(source, Path) and (vendor := readers.vendor_of(source)):
        image = stack.enter_context(readers.open_vendor(source))
        return [_open_tiff(file, source, stack).in_place_of(image) if vendor == "aperio" else image]
    start, name = file.read(_DICOM_SIGNATURE_AT + 4), PurePosixPath(_name(source))
    if not start:
        raise SlideError("The file is empty.")
    if start.startswith(_TIFF_SIGNATURES):
        return _open_tiff(file, source, stack)
    is_mrxs = name.suffix.lower() == ".mrxs"
    # By itself an MRXS file is a JPEG preview, which must not pass for the slide.
    if start.startswith((readers.PNG_SIGNATURE, readers.JPEG_SIGNATURE)) and not is_mrxs:
        return [readers.from_picture(_open_file(source, stack).read())]
    if is_url(source):
        raise SlideError("From a URL, Sectio reads TIFF, OME-TIFF, SVS, NDPI, PNG and JPEG. This is none of them.")
    if is_mrxs:
        raise SlideError(f'An MRXS slide needs its folder "{name.stem}" beside it, and a suffix in lower case.')
    if start[_DICOM_SIGNATURE_AT:] == _DICOM_SIGNATURE:
        raise SlideError(f"This DICOM file is damaged, or of an unsupported kind. {readers.USE_QUPATH}")
    raise SlideError("The file is damaged, or not in a slide format that Sectio reads.")


def _open_file(source: Path | str, stack: ExitStack) -> BufferedIOBase:
    suffix = PurePosixPath(_name(source)).suffix.lower()
    if isinstance(source, Path) and not source.exists():
        raise SlideError(f"There is no file {source}.")
    # A VSI file is a TIFF, but only of the preview.
    if suffix in QUPATH_SUFFIXES:
        raise SlideError(f"The {suffix} format is unsupported. {readers.USE_QUPATH}")
    if suffix in CLOSED_SUFFIXES:
        raise SlideError(f"The {suffix} format is unsupported. Export the slide as SVS or OME-TIFF in its own viewer.")
    if isinstance(source, Path):
        if not source.is_file():
            raise SlideError(f"{source} is {'a folder' if source.is_dir() else 'no plain file'}, not one slide.")
        return stack.enter_context(source.open("rb"))
    try:
        filesystem, path = filesystem_of(source)
    except (ImportError, ValueError) as error:
        raise SlideError(f"This kind of URL cannot be opened: {redact(str(error))}.") from None
    # Large blocks save requests, but of a small file they would fetch much that is not needed.
    block = int(np.clip((filesystem.size(path) or 0) // _URL_BLOCKS, *_URL_BLOCK_BYTES))
    cache = {"block_size": block, "cache_type": "blockcache", "cache_options": {"maxblocks": _URL_BLOCKS}}
    return stack.enter_context(filesystem.open(path, "rb", **cache))


def _open_tiff(file: BufferedIOBase, source: Path | str, stack: ExitStack) -> TiffScans:
    file.seek(0)
    # Each file of an OME set describes all the set's images, and stands here for its own alone.
    slide = stack.enter_context(TiffSlide(file, tifffile_options={"name": _name(source), "_multifile": False}))
    return TiffScans(slide.ts_tifffile)


def _name(source: SlideLike) -> str:
    if isinstance(source, TiffSlide):
        return source.ts_tifffile.filename.partition("?")[0]
    if is_url(source):
        return unquote(redact(source).rpartition("/")[2])
    return source.name if isinstance(source, Path) else "image"


def _pixel_size(
    stated: tuple[float, float] | None, override: float | None, fallback: float | None, option: str
) -> tuple[tuple[float, float], Literal["file", "override", "fallback"]]:
    wrong = [size for size in stated or () if is_print_resolution(size) or not is_plausible(size)]
    if override is None and stated and not wrong:
        return stated, "file"
    given = fallback if override is None else override
    if given is not None:
        if not is_plausible(given):
            raise PixelSizeError(f"The pixel size ({option}) must be {PLAUSIBLE_RANGE}, not {given:.10g}.")
        return (given, given), "fallback" if override is None else "override"
    if not wrong:
        raise PixelSizeError(
            f"The {'file' if option.startswith('-') else 'image'} states no pixel size. Give it in µm with {option}."
        )
    reason = f"outside {PLAUSIBLE_RANGE}"
    if is_print_resolution(wrong[0]):
        reason = f"but that is {UM_PER_INCH / wrong[0]:.0f} dpi, a setting for printers"
    raise PixelSizeError(
        f"The file states a pixel size of {wrong[0]:.4g} µm/px, {reason}. Give the true one with {option}."
    )
