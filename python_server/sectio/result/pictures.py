"""overview.png and the report's thumbnail: the slide with its outlines. Neither shows its name or its label."""

import math
import textwrap
import unicodedata
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont
from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Frame
from sectio.result import Result
from sectio.result.classes import PEN, TISSUE, TUMOR
from sectio.result.flags import flag_label
from sectio.result.record import MANY_PATIENTS
from sectio.result.table import Color, color_of, measurements_of

Item = tuple[str, Color | None]
"""Words of the legend that stay on one line, and the swatch before them."""

OVERVIEW_SIDE = 1400
THUMBNAIL_SIDE = 360
INK = (30, 30, 30)
_MIN_OVERVIEW_WIDTH = 720
_SUBPIXEL_BITS = 4
_TEXT_PX = 17
_SMALLEST_TEXT_PX = 8
_LINE_PX = 26
_MARGIN = 14
_SWATCH = 14
_MOST_SECTIONS = 24


def draw_overview(result: Result) -> Image.Image:
    """The outlined slide, above a scale bar, a legend and the scores."""
    slide = _draw_slide(result, OVERVIEW_SIDE, number_px=20)
    width = max(slide.width, _MIN_OVERVIEW_WIDTH)
    legend = _draw_legend(result, width, um_per_px=result.frame.width * result.frame.um_per_px_x / slide.width)
    picture = Image.new("RGB", (width, slide.height + legend.height), (232, 232, 232))
    picture.paste(slide, ((width - slide.width) // 2, 0))
    picture.paste(legend, (0, slide.height))
    return picture


def draw_thumbnail(result: Result) -> Image.Image:
    return _draw_slide(result, THUMBNAIL_SIDE, number_px=16)


def drawn_size(frame: Frame, side: int = OVERVIEW_SIDE) -> tuple[int, int]:
    """Of the slide in a picture. The overview has it at the top, in the middle."""
    width_um, height_um = frame.width * frame.um_per_px_x, frame.height * frame.um_per_px_y
    zoom = side / max(width_um, height_um)
    return max(round(width_um * zoom), 1), max(round(height_um * zoom), 1)


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _draw_slide(result: Result, side: int, number_px: int) -> Image.Image:
    width, height = drawn_size(result.frame, side)
    pixels: RGB = np.full((height, width, 3), 255, np.uint8)
    if result.thumbnail is not None:
        method = cv2.INTER_AREA if width < result.thumbnail.shape[1] else cv2.INTER_CUBIC
        cv2.resize(result.thumbnail, (width, height), pixels, interpolation=method)
    scale = np.array([width / result.frame.width, height / result.frame.height])
    _tint(pixels, result, scale)
    for name, mark in result.marks.items():
        _hatch(pixels, mark, scale, color_of(name))
        trace(pixels, mark, scale, color_of(name), 2 if name == PEN else 1)
    for section in result.sections:
        trace(pixels, section.geometry, scale, color_of(TISSUE), 2)
    picture = Image.fromarray(pixels)
    if not result.microarray:
        for text, spot in _numbers(result, scale, number_px):
            _draw_label(picture, text, spot, number_px, color_of(TISSUE))
    elif result.sections:
        # Above a core, its name would seem to be its neighbour's. So it lies within, or is left out.
        core_px = math.sqrt(np.median([each.geometry.area for each in result.sections]) * scale.prod())
        if (name_px := min(round(core_px / 3), number_px)) >= _SMALLEST_TEXT_PX:
            for each in filter(lambda each: each.geometry, result.sections):
                x, y = each.geometry.centroid.coords[0] * scale
                _draw_label(picture, each.core or str(each.number), (x, y), name_px, color_of(TISSUE))
    for focus in result.foci[:1]:
        x, y, radius = focus.x * scale[0], focus.y * scale[1], 12 + side / 70
        for color, grown, line_px in (("white", 2, 7), (color_of(TUMOR), 0, 3)):
            ImageDraw.Draw(picture).circle((x, y), radius + grown, outline=color, width=line_px)
        below = y + radius + 2 * number_px < height
        spot = x, y + (radius + 0.8 * number_px) * (1 if below else -1)
        _draw_label(picture, f"Focus {focus.number}", spot, number_px - 3, color_of(TUMOR))
    return picture


def _tint(pixels: RGB, result: Result, scale: np.ndarray) -> None:
    """Classes lie over a grey slide: over eosin, every warm colour would pass for Tumor."""
    regions = [region for section in result.sections for region in section.regions]
    if not regions:
        return
    grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    tinted = grey.copy()
    for region in regions:
        _fill(tinted, region.geometry, scale, color_of(region.name))
    inside = np.zeros(pixels.shape[:2], np.uint8)
    for section in result.sections:
        if section.regions:
            _fill(inside, result.usable(section), scale, (1, 1, 1))
    cv2.copyTo(cv2.addWeighted(grey, 0.45, tinted, 0.55, 0), inside, pixels)
    # A line keeps a focus in sight even where it is smaller than a pixel.
    for region in regions:
        if region.name == TUMOR:
            trace(pixels, region.geometry, scale, color_of(TUMOR), 1)


def _rings(geometry: MultiPolygon, scale: np.ndarray) -> list[np.ndarray]:
    # OpenCV counts from a pixel's centre, and geometry from its corner.
    return [
        np.round((shapely.get_coordinates(ring) * scale - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        for ring in shapely.get_rings(shapely.get_parts(geometry))
    ]


def _fill(pixels: np.ndarray, geometry: MultiPolygon, scale: np.ndarray, color: Color) -> None:
    if not geometry.is_empty:
        cv2.fillPoly(pixels, _rings(geometry, scale), color, shift=_SUBPIXEL_BITS)


def _hatch(pixels: RGB, mark: MultiPolygon, scale: np.ndarray, color: Color) -> None:
    """Pale stripes show on ink of any colour, and leave it visible, so that a reviewer can tell whether it is pen."""
    inside = np.zeros(pixels.shape[:2], np.uint8)
    _fill(inside, mark, scale, (1, 1, 1))
    rows, columns = np.nonzero(inside)
    striped = (rows + columns) % 12 < 2
    pixels[rows[striped], columns[striped]] = [(value + 255) // 2 for value in color]


def trace(pixels: RGB, geometry: MultiPolygon, scale: np.ndarray, color: Color, line_px: int) -> None:
    cv2.polylines(pixels, _rings(geometry, scale), True, color, line_px, cv2.LINE_AA, _SUBPIXEL_BITS)


def _numbers(result: Result, scale: np.ndarray, number_px: int) -> Iterator[tuple[str, tuple[float, float]]]:
    """A section's number lies on each of its large fragments, which shows what belongs together."""
    for section in result.sections:
        parts = sorted(section.geometry.geoms, key=lambda part: -part.area)
        for rank, part in enumerate(parts[:4]):
            roomy = math.sqrt(part.area * scale[0] * scale[1]) > 3 * number_px
            if rank == 0 or roomy:
                x, y = shapely.get_coordinates(part.representative_point())[0] * scale
                # Above a piece that it would hide.
                yield str(section.number), (x, y if roomy else part.bounds[1] * scale[1] - 0.8 * number_px)


def _draw_label(picture: Image.Image, text: str, spot: tuple[float, float], size: int, color: Color) -> None:
    draw = ImageDraw.Draw(picture)
    half_height = 0.65 * size
    half_width = max(draw.textlength(text, font(size)) / 2 + 0.25 * size, half_height)
    x = min(max(spot[0], half_width), picture.width - half_width)
    y = min(max(spot[1], half_height), picture.height - half_height)
    box = (x - half_width, y - half_height, x + half_width, y + half_height)
    draw.rounded_rectangle(box, size // 4, fill="white", outline=color)
    draw.text((x, y), text, INK, font(size), anchor="mm")


def scale_bar_mm(longest_mm: float) -> float:
    """The longest of 1, 2 or 5 times a power of ten that fits."""
    power = 10.0 ** math.floor(math.log10(longest_mm))
    return max(step * power for step in (1, 2, 5) if step == 1 or step * power <= longest_mm)


def _draw_legend(result: Result, width: int, um_per_px: float) -> Image.Image:
    placed = list(_lay_out(list(_paragraphs(result)), width))
    picture = Image.new("RGB", (width, placed[-1][1] + _LINE_PX), "white")
    draw = ImageDraw.Draw(picture)
    draw.line((0, 0, width, 0), "grey")

    bar_mm = scale_bar_mm(width / 4 * um_per_px / 1000)
    bar_end = _MARGIN + round(bar_mm * 1000 / um_per_px)
    draw.rectangle((_MARGIN, _LINE_PX - 6, bar_end - 1, _LINE_PX - 1), INK)
    _write(draw, bar_end + 8, _LINE_PX - 3, f"{bar_mm:g} mm")
    draw.text((width - _MARGIN, _LINE_PX - 3), "For research, not for diagnosis", INK, font(14), anchor="rm")

    for x, y, (text, swatch) in placed:
        if swatch:
            draw.rectangle((x, y - _SWATCH / 2, x + _SWATCH, y + _SWATCH / 2), swatch)
        _write(draw, x + (_SWATCH + 6 if swatch else 0), y, text)
    return picture


def _paragraphs(result: Result) -> Iterator[list[Item]]:
    count = len(result.sections)
    tissue = f"{count} section{'s' * (count > 1)}, {result.tissue_area_mm2:.2f} mm²"
    marks: list[Item] = [
        (f"{name.rstrip('*')} (hatched), {digits(result.frame.area_mm2(mark))} mm²", color_of(name))
        for name, mark in result.marks.items()
        if not mark.is_empty
    ]
    yield [
        (tissue, color_of(TISSUE)) if count else ("No tissue", None),
        *marks,
        *[("No pen", None)] * result.pen.is_empty,
    ]
    if repeated := [cuts for cuts in result.pieces.values() if len(cuts) > 1]:
        listed = (", ".join(f"{each.number}{'*' * each.best}" for each in cuts) for cuts in repeated[:_MOST_SECTIONS])
        yield [("Serial cuts (* best):", None), *((textwrap.shorten(each, 60), None) for each in listed)]
    if scores := result.tumor:
        areas = scores.class_areas_mm2.items()
        yield [(f"{name} {digits(area)} mm²", color_of(name)) for name, area in areas if area]
        numbers = [(each, getattr(scores, each.key)) for each in measurements_of("slide") if each.tumor]
        yield [(f"{each.name} {digits(it)} {each.unit}".strip(), None) for each, it in numbers if it is not None]
        if scores.not_scored == MANY_PATIENTS or (count > 1 and scores.tumor_score is not None):
            yield _section_scores(result)
        elif scores.not_scored:
            for line in textwrap.wrap(f"Tumor not scored: {scores.not_scored}", 75):
                yield [(line, None)]
    if count and result.flags:
        yield [("Needs a look:", None), *((flag_label(flag), None) for flag in result.flags)]


def _section_scores(result: Result) -> list[Item]:
    scores = {section.number: section.tumor.tumor_score if section.tumor else None for section in result.sections}
    names = {section.number: section.core or section.number for section in result.sections}
    highest = sorted(scores, key=lambda number: -(scores[number] or 0))[:_MOST_SECTIONS]
    heading = "By section" if len(scores) <= _MOST_SECTIONS else f"The {_MOST_SECTIONS} highest sections"
    return [(heading, None), *((f"{names[number]}: {digits(scores[number])}", None) for number in sorted(highest))]


def digits(value: float | None) -> str:
    """A small number must not read as none."""
    if value is None:
        return "not scored"
    if isinstance(value, int):
        return str(value)
    return f"{value:.2f}" if value == 0 or value >= 0.1 else np.format_float_positional(value, 2, fractional=False)


def _lay_out(paragraphs: list[list[Item]], width: int) -> Iterator[tuple[int, int, Item]]:
    y = _LINE_PX
    for paragraph in filter(None, paragraphs):
        x, y = _MARGIN, y + _LINE_PX
        for text, swatch in paragraph:
            length = round(font(_TEXT_PX).getlength(_ascii(text))) + (_SWATCH + 6 if swatch else 0)
            if x > _MARGIN and x + length > width - _MARGIN:
                x, y = _MARGIN, y + _LINE_PX
            yield x, y, (text, swatch)
            x += length + 24


def _write(draw: ImageDraw.ImageDraw, x: float, y: float, text: str) -> None:
    plain = _ascii(text.removesuffix("²"))
    draw.text((x, y), plain, INK, font(_TEXT_PX), anchor="lm")
    if text.endswith("²"):
        draw.text((x + font(_TEXT_PX).getlength(plain) + 1, y - 4), "2", INK, font(11), anchor="lm")


def _ascii(text: str) -> str:
    """Pillow's own font, the only one that every machine has, holds little else."""
    return unicodedata.normalize("NFKD", text.replace("µ", "u")).encode("ascii", "ignore").decode()
