"""The strip under overview.png: scale bar, colours, totals and tumor scores."""

import math
import textwrap
import unicodedata
from collections.abc import Iterator
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from sectio.result import Result
from sectio.result.scores import TumorScores
from sectio.result.vocabulary import CLASS_COLORS, OTHER_CLASS_COLOR, PEN, TISSUE

Color = tuple[int, int, int]
Item = tuple[str, Color | None]
"""Words that stay on one line, and the swatch before them."""

INK = (30, 30, 30)
_TEXT_PX = 17
_LINE_PX = 26
_MARGIN = 14
_SWATCH = 14
_MOST_SECTIONS = 24


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def scale_bar_mm(longest_mm: float) -> float:
    """The longest of 1, 2 or 5 times a power of ten that fits."""
    power = 10.0 ** math.floor(math.log10(longest_mm))
    return max(step * power for step in (1, 2, 5) if step == 1 or step * power <= longest_mm)


def draw_legend(result: Result, width: int, um_per_px: float) -> Image.Image:
    placed = list(_lay_out(list(_paragraphs(result)), width))
    picture = Image.new("RGB", (width, placed[-1][1] + _LINE_PX), "white")
    draw = ImageDraw.Draw(picture)
    draw.line((0, 0, width, 0), OTHER_CLASS_COLOR)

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
    tissue = f"{count} section{'s' * (count > 1)}, {result.tissue_area_mm2:.2f} mm²" if count else "No tissue"
    pen = f"Pen (hatched), {result.pen_area_mm2:.2f} mm²", CLASS_COLORS[PEN]
    yield [(tissue, CLASS_COLORS[TISSUE] if count else None), ("No pen", None) if result.pen.is_empty else pen]
    if result.tumor is None:
        return
    drawn = {region.name for section in result.sections for region in section.regions}
    yield [
        (f"{name} {area:.2f} mm²", CLASS_COLORS.get(name, OTHER_CLASS_COLOR))
        for name, area in result.tumor.class_areas_mm2.items()
        if name in drawn
    ]
    yield from _slide_scores(result.tumor)
    if count > 1 and result.tumor.tumor_score is not None:
        scores = {section.number: section.tumor.tumor_score if section.tumor else None for section in result.sections}
        highest = sorted(scores, key=lambda number: -(scores[number] or 0))[:_MOST_SECTIONS]
        heading = "By section" if count <= _MOST_SECTIONS else f"The {_MOST_SECTIONS} highest sections"
        yield [(heading, None), *((f"{number}: {_score(scores[number])}", None) for number in sorted(highest))]


def _slide_scores(scores: TumorScores) -> Iterator[list[Item]]:
    items = [f"Tumor score {_score(scores.tumor_score)}"] if scores.tumor_score is not None else []
    if scores.largest_focus_mm2 is not None:
        items.append(f"Largest tumor focus {scores.largest_focus_mm2:.2f} mm²")
    if scores.tumor_stroma_ratio is not None:
        items.append(f"Tumor-stroma ratio {scores.tumor_stroma_ratio:.2f}")
    yield [(item, None) for item in items]
    if scores.not_scored:
        for line in textwrap.wrap(f"Tumor not scored: {scores.not_scored}", 75):
            yield [(line, None)]


def _score(score: float | None) -> str:
    return "not scored" if score is None else f"{score:.3f}"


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
