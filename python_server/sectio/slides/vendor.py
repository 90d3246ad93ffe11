"""Scanners' own formats, through OpenSlide, which is also what QuPath reads them with."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import openslide

from sectio.geometry.frames import RGB
from sectio.slides import aperio
from sectio.slides.brightfield import not_brightfield
from sectio.slides.pyramid import Level
from sectio.slides.source import Source, blamed_on_file, over_white, whole_downsample

_ILLUMINATION_PROPERTIES = (
    "mirax.GENERAL.SLIDE_TYPE",
    "leica.illumination-source",
    "dicom.OpticalPathSequence[0].IlluminationTypeCodeSequence[0].CodeMeaning",
)


def is_vendor_format(path: Path) -> bool:
    return openslide.OpenSlide.detect_format(path) not in (None, "generic-tiff")


@contextmanager
def open_vendor(path: Path) -> Iterator[Source]:
    with openslide.OpenSlide(path) as slide, ExitStack() as stack:
        properties = slide.properties
        if any("fluoresc" in properties.get(name, "").lower() for name in _ILLUMINATION_PROPERTIES):
            raise not_brightfield("it is a fluorescence scan")
        levels = []
        for index, size in enumerate(slide.level_dimensions):
            downsample = whole_downsample(slide.dimensions, size) or slide.level_downsamples[index]
            levels.append(Level(size[0], size[1], (downsample, downsample), partial(_read, slide, index)))
        if properties.get("openslide.vendor") == "aperio":
            levels = stack.enter_context(aperio.decoded_directly(path, levels))
        elif properties.get("openslide.vendor") == "dicom":
            from sectio.slides import dicom  # pydicom is slow to import.

            levels = stack.enter_context(dicom.decoded_directly(path, levels))
        yield Source(levels, _pixel_size(properties), _bounds(properties))


def _read(slide: openslide.OpenSlide, level: int, x: int, y: int, width: int, height: int) -> RGB:
    with blamed_on_file("Part of the slide is damaged"):
        # OpenSlide divides by its own downsample again, so this arrives at the level's pixel x, y.
        downsample = slide.level_downsamples[level]
        rgba = np.asarray(slide.read_region((round(x * downsample), round(y * downsample)), level, (width, height)))
    rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    alpha = cv2.extractChannel(rgba, 3)
    if alpha.min() < 255:
        rgb = cv2.copyTo(rgb, alpha, np.full_like(rgb, 255))
        translucent = np.nonzero((alpha > 0) & (alpha < 255))
        rgb[translucent] = over_white(rgba[translucent])
    return np.asarray(rgb, np.uint8)


def _pixel_size(properties: Mapping[str, str]) -> tuple[float, float] | None:
    x, y = properties.get("openslide.mpp-x"), properties.get("openslide.mpp-y")
    return (float(x), float(y or x)) if x else None


def _bounds(properties: Mapping[str, str]) -> tuple[int, int, int, int] | None:
    x, y, width, height = (properties.get(f"openslide.bounds-{name}") for name in ("x", "y", "width", "height"))
    return (int(x), int(y), int(width), int(height)) if x and y and width and height else None
