"""Opens a slide file with the reader that suits it."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from sectio.errors import PixelSizeError, SlideError
from sectio.geometry.frames import Frame
from sectio.slides.brightfield import check_slide_brightfield
from sectio.slides.formats import slide_files
from sectio.slides.picture import JPEG_SIGNATURE, PNG_SIGNATURE, open_picture
from sectio.slides.pyramid import PyramidSlide
from sectio.slides.slide import PLAUSIBLE_RANGE, check_frame, is_plausible
from sectio.slides.source import Source, blamed_on_file
from sectio.slides.tiff import open_tiff
from sectio.slides.vendor import is_vendor_format, open_vendor

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class FileSlide(PyramidSlide):
    def __init__(self, path: Path, source: Source, um_per_px: tuple[float, float]) -> None:
        self.path = path
        self.uncropped_size = source.levels[0].width, source.levels[0].height
        """The width and height of the file's level 0, of which the frame may be a part."""
        x, y, width, height = source.bounds or (0, 0, *self.uncropped_size)
        super().__init__(Frame(width, height, *um_per_px, x, y), source.levels)


@contextmanager
def open_slide(
    path: str | os.PathLike[str], um_per_px: float | None = None, fallback_um_per_px: float | None = None
) -> Iterator[FileSlide]:
    """`um_per_px` overrides the file's pixel size. `fallback_um_per_px` only fills a missing or implausible one.

    Raises `SlideError` for a file that is unreadable, not brightfield or too large, and `PixelSizeError` when it is
    left without a plausible pixel size.
    """
    with ExitStack() as stack:
        with blamed_on_file("The file is damaged or unreadable"):
            file = slide_files(Path(path))[0]
            source = stack.enter_context(_open_source(file))
        slide = FileSlide(file, source, _pixel_size(source.um_per_px, um_per_px, fallback_um_per_px))
        try:
            check_frame(slide.frame)
        except SlideError as error:
            raise SlideError(f"{error} If not, give it with --um-per-px.") from None
        check_slide_brightfield(slide, source.levels[-1])
        yield slide


def _open_source(path: Path) -> AbstractContextManager[Source]:
    """By content, since a suffix does not tell a scanner's TIFF from a plain one."""
    if not path.is_file():
        raise SlideError(f"{path} is a folder, not one slide." if path.is_dir() else f"There is no file {path}.")
    with path.open("rb") as file:
        signature = file.read(4)
    if is_vendor_format(path):
        return open_vendor(path)
    if not signature:
        raise SlideError("The file is empty.")
    if path.suffix.lower() == ".mrxs":
        # By itself it is a JPEG preview, which must not pass for the slide.
        raise SlideError(f'An MRXS slide needs its folder "{path.stem}" beside it, and a suffix in lower case.')
    if signature.startswith((PNG_SIGNATURE, JPEG_SIGNATURE)):
        return open_picture(path, signature)
    if signature in _TIFF_SIGNATURES:
        return open_tiff(path)
    raise SlideError("The file is damaged, or not in a slide format that Sectio reads.")


def _pixel_size(
    stated: tuple[float, float] | None, override: float | None, fallback: float | None
) -> tuple[float, float]:
    if override is None and stated and all(map(is_plausible, stated)):
        return stated
    given = fallback if override is None else override
    if given is not None:
        if not is_plausible(given):
            raise PixelSizeError(f"The pixel size (--um-per-px) must be {PLAUSIBLE_RANGE}, not {given:g}.")
        return given, given
    if stated is None:
        raise PixelSizeError("The file states no pixel size. Give it in µm with --um-per-px.")
    wrong = next(size for size in stated if not is_plausible(size))
    raise PixelSizeError(
        f"The file states a pixel size of {wrong:.4g} µm/px, outside {PLAUSIBLE_RANGE}. "
        "Give the true one with --um-per-px."
    )
