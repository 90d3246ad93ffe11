"""overview.png and the report's thumbnail: the slide with its outlines. Neither shows its name or its label."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
import shapely
from PIL import Image, ImageDraw
from shapely import MultiPolygon

from sectio.exports.legend import INK, Color, draw_legend, font
from sectio.geometry.frames import RGB
from sectio.result import Result
from sectio.result.vocabulary import CLASS_COLORS, OTHER_CLASS_COLOR, PEN, TISSUE

OVERVIEW_SIDE = 1400
THUMBNAIL_SIDE = 360
_MIN_OVERVIEW_WIDTH = 720
_SUBPIXEL_BITS = 4


def draw_overview(result: Result) -> Image.Image:
    """The outlined slide, above a scale bar, a legend and the scores."""
    slide = _draw_slide(result, OVERVIEW_SIDE, line_px=2, number_px=20)
    width = max(slide.width, _MIN_OVERVIEW_WIDTH)
    legend = draw_legend(result, width, um_per_px=result.frame.width * result.frame.um_per_px_x / slide.width)
    picture = Image.new("RGB", (width, slide.height + legend.height), (232, 232, 232))
    picture.paste(slide, ((width - slide.width) // 2, 0))
    picture.paste(legend, (0, slide.height))
    return picture


def draw_thumbnail(result: Result) -> Image.Image:
    return _draw_slide(result, THUMBNAIL_SIDE, line_px=2, number_px=16)


def _draw_slide(result: Result, side: int, line_px: int, number_px: int) -> Image.Image:
    pixels = _background(result, side)
    scale = np.array([pixels.shape[1] / result.frame.width, pixels.shape[0] / result.frame.height])
    regions = [region for section in result.sections for region in section.regions]
    tinted = pixels.copy()
    for region in regions:
        _fill(tinted, region.geometry, scale, CLASS_COLORS.get(region.name, OTHER_CLASS_COLOR))
    cv2.addWeighted(pixels, 0.45, tinted, 0.55, 0, dst=pixels)
    # A line keeps a tumor focus in sight even where it is smaller than a pixel.
    for region in regions:
        if region.name == "Tumor":
            _trace(pixels, region.geometry, scale, CLASS_COLORS[region.name], 1)
    _hatch(pixels, result.pen, scale, spacing_px=6 * line_px)
    _trace(pixels, result.pen, scale, CLASS_COLORS[PEN], line_px)
    for section in result.sections:
        _trace(pixels, section.geometry, scale, CLASS_COLORS[TISSUE], line_px)
    picture = Image.fromarray(pixels)
    for text, spot in _numbers(result, scale, number_px):
        _draw_number(picture, text, spot, number_px)
    return picture


def _background(result: Result, side: int) -> RGB:
    frame = result.frame
    extent_um = (frame.width * frame.um_per_px_x, frame.height * frame.um_per_px_y)
    width, height = (max(round(length * side / max(extent_um)), 1) for length in extent_um)
    if result.thumbnail is None:
        return np.full((height, width, 3), 255, np.uint8)
    shrinking = width < result.thumbnail.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(result.thumbnail, (width, height), interpolation=method), np.uint8)


def _rings(geometry: MultiPolygon, scale: np.ndarray) -> list[np.ndarray]:
    # OpenCV counts from a pixel's centre, and geometry from its corner.
    return [
        np.round((shapely.get_coordinates(ring) * scale - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        for ring in shapely.get_rings(shapely.get_parts(geometry))
    ]


def _fill(pixels: RGB, geometry: MultiPolygon, scale: np.ndarray, color: Color) -> None:
    if not geometry.is_empty:
        cv2.fillPoly(pixels, _rings(geometry, scale), color, shift=_SUBPIXEL_BITS)


def _hatch(pixels: RGB, pen: MultiPolygon, scale: np.ndarray, spacing_px: int) -> None:
    """Pale stripes show on ink of any colour, and leave it visible, so that a reviewer can tell whether it is pen."""
    inside = np.zeros(pixels.shape[:2], np.uint8)
    _fill(inside, pen, scale, (1, 1, 1))
    rows, columns = np.nonzero(inside)
    striped = (rows + columns) % spacing_px < spacing_px // 5
    pixels[rows[striped], columns[striped]] = (150, 200, 255)


def _trace(pixels: RGB, geometry: MultiPolygon, scale: np.ndarray, color: Color, line_px: int) -> None:
    cv2.polylines(pixels, _rings(geometry, scale), True, color, line_px, cv2.LINE_AA, _SUBPIXEL_BITS)


def _numbers(result: Result, scale: np.ndarray, number_px: int) -> Iterator[tuple[str, tuple[float, float]]]:
    """A section's number lies on its largest fragment, and on other large ones, which shows what belongs together."""
    for section in result.sections:
        parts = sorted(section.geometry.geoms, key=lambda part: -part.area)
        for rank, part in enumerate(parts[:4]):
            roomy = math.sqrt(part.area * scale[0] * scale[1]) > 3 * number_px
            if rank == 0 or roomy:
                x, y = shapely.get_coordinates(part.representative_point())[0] * scale
                # Above a piece that it would hide.
                yield str(section.number), (x, y if roomy else part.bounds[1] * scale[1] - 0.8 * number_px)


def _draw_number(picture: Image.Image, text: str, spot: tuple[float, float], size: int) -> None:
    draw = ImageDraw.Draw(picture)
    half_height = 0.65 * size
    half_width = max(draw.textlength(text, font(size)) / 2 + 0.25 * size, half_height)
    x = min(max(spot[0], half_width), picture.width - half_width)
    y = min(max(spot[1], half_height), picture.height - half_height)
    box = (x - half_width, y - half_height, x + half_width, y + half_height)
    draw.rounded_rectangle(box, size // 4, fill="white", outline=CLASS_COLORS[TISSUE])
    draw.text((x, y), text, INK, font(size), anchor="mm")
