"""A TIFF's pixel size and illumination, from wherever its dialect keeps them."""

import re
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPageSeries

_UM_PER_UNIT = {"pm": 1e-6, "nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_IMAGEJ_UM_PER_UNIT = _UM_PER_UNIT | {"micron": 1.0, "microns": 1.0, "\\u00B5m": 1.0}
_UM_PER_RESOLUTION_UNIT = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}
_APERIO_MPP = re.compile(r"\|\s*MPP\s*=([^|;]*)")


def pixel_size(tiff: TiffFile, series: TiffPageSeries) -> tuple[float, float] | None:
    """In µm along x and y. A description outranks the resolution tags, which often hold a default."""
    pixels = _ome_pixels(tiff, series)
    if pixels is not None and (x := _physical_size(pixels, "X")):
        return x, _physical_size(pixels, "Y") or x
    stated = _APERIO_MPP.search(tiff.pages.first.description) if tiff.is_svs else None
    if stated and (x := _number(stated[1])):
        return x, x

    page = series.keyframe
    imagej_unit = (tiff.imagej_metadata or {}).get("unit", "")
    unit = _IMAGEJ_UM_PER_UNIT.get(imagej_unit) or _UM_PER_RESOLUTION_UNIT.get(page.resolutionunit)
    fractions = [page.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "XY"]
    if not unit or not all(map(all, fractions)):
        return None
    x, y = (unit * denominator / numerator for numerator, denominator in fractions)
    return x, y


def is_fluorescence(tiff: TiffFile, series: TiffPageSeries) -> bool:
    pixels = _ome_pixels(tiff, series)
    return pixels is not None and any(
        channel.get("ContrastMethod") == "Fluorescence" or channel.get("Fluor")
        for channel in pixels.iterfind("{*}Channel")
        # Converters fill these in for colour cameras too.
        if series.keyframe.samplesperpixel == 1
    )


def _ome_pixels(tiff: TiffFile, series: TiffPageSeries) -> ElementTree.Element | None:
    if series.kind != "ome":
        return None
    size = str(series.keyframe.imagewidth), str(series.keyframe.imagelength)
    described = ElementTree.fromstring(tiff.ome_metadata or "").iterfind("{*}Image/{*}Pixels")
    return next((pixels for pixels in described if (pixels.get("SizeX"), pixels.get("SizeY")) == size), None)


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
