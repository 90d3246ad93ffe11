"""report.html: every slide's picture and numbers. It needs no network, only the slides' folders beside it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader
from PIL import Image

from sectio.exports.csv_files import Entry, cell_text, model_name
from sectio.geometry.frames import Region
from sectio.result import Record, Result, Section
from sectio.result.classes import PEN, TISSUE
from sectio.result.flags import explain_flag, flag_label
from sectio.result.pictures import drawn_size
from sectio.result.storage import BARE_SLIDE, OVERVIEW, THUMBNAIL
from sectio.result.table import FLAGS, Level, class_area, class_areas, color_of, measurements_of, values
from sectio.slides.slide import Slide
from sectio.version import __version__

_CLOSE_UPS = "focus_1.jpg", "focus_2.jpg", "focus_3.jpg"
_CLOSE_UP_PX, _CLOSE_UP_MM = 640, 0.8
_LEAST_FOCI, _MOST_FOCI = 12, 100
"""On a slide's page. Between the two, only those that reach the cut-off count. foci.csv has them all."""


class Concern(NamedTuple):
    kind: str
    text: str


def concerns(entry: Entry) -> list[Concern]:
    """Why a slide needs a look, the most urgent first. Empty if it needs none."""
    failure = f"Failed: {entry.failure}" + " An earlier result is shown." * bool(entry.record)
    found = [Concern("failed", failure)] * (entry.status == "failed")
    if record := entry.record:
        found += [Concern(flag_label(key).lower(), text) for key in record.flags for text in explain_flag(key, record)]
    return found


def describe_array(record: Record) -> str:
    """Empty for any other slide."""
    if not (grid := record.microarray):
        return ""
    return "Tissue microarray" + f" of {grid.rows} x {grid.columns}" * bool(grid.rows)


def write_close_ups(result: Result, slide: Slide, folder: Path) -> None:
    """The bare tissue around the most suspicious point of each of the first foci."""
    frame, um_per_px = slide.frame, 1000 * _CLOSE_UP_MM / _CLOSE_UP_PX
    for name, focus in zip(_CLOSE_UPS, result.foci, strict=False):
        x, y = round(focus.x * frame.um_per_px_x / um_per_px), round(focus.y * frame.um_per_px_y / um_per_px)
        region = Region(x - _CLOSE_UP_PX // 2, y - _CLOSE_UP_PX // 2, _CLOSE_UP_PX, _CLOSE_UP_PX, um_per_px)
        Image.fromarray(next(slide.read([region]))).save(folder / name, quality=85)


def report(entries: Sequence[Entry]) -> bytes:
    records = [entry.record for entry in entries if entry.record]
    classes = {TISSUE, PEN, *(name for record in records for name in class_areas(record))}
    marks = sorted({name for record in records for name in record.mark_areas_mm2})
    flags = dict.fromkeys([*FLAGS, *(flag for record in records for flag in record.flags)])
    data = {
        "kinds": ["failed", *(flag_label(flag).lower() for flag in flags)],
        "measures": {level: _measures(level, marks) for level in ("slide", "section", "focus")},
        "colors": {name: color_of(name) for name in sorted(classes)},
        "files": {"thumbnail": THUMBNAIL, "overview": OVERVIEW, "bare": BARE_SLIDE},
        "closeUps": {"files": _CLOSE_UPS, "mm": _CLOSE_UP_MM},
        "slides": [_slide(entry) for entry in entries],
    }
    environment = Environment(loader=PackageLoader("sectio.exports", "page"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    models = sorted({model_name(model) for record in records for model in record.models})
    page = environment.get_template("report.html").render(version=__version__, models=models, data=data)
    return page.encode(errors="backslashreplace")


def _measures(level: Level, marks: list[str]) -> dict[str, str]:
    listed = sorted([*measurements_of(level), *map(class_area, marks)], key=lambda each: each.tumor)
    names = {each: each.name if level == "slide" else each.section_name or each.name for each in listed}
    return {each.key: f"{name} {each.unit}".strip() for each, name in names.items()}


def _slide(entry: Entry) -> dict[str, Any]:
    slide = {"name": entry.name, "listed": cell_text(entry.name), "case": entry.case, "concerns": concerns(entry)}
    if not (record := entry.record):
        return slide | {"id": quote(os.fsencode(entry.name)) + "/failed", "sections": []}
    frame = record.frame

    def spot(x: float, y: float) -> list[float]:
        return [round(x / frame.width, 5), round(y / frame.height, 5)]

    foci = record.foci_in_sections
    suspicious = sum(focus.tumor_score >= ((section.tumor and section.tumor.cut_off) or 1) for focus, section in foci)
    return slide | {
        **_rounded({**values(record, "slide"), **record.mark_areas_mm2}),
        "id": quote(os.fsencode(entry.folder)),
        "stamp": record.annotations_sha256[:8],
        "size": drawn_size(frame),
        "widthMm": round(frame.width * frame.um_per_px_x / 1000, 4),
        "count": len(record.sections),
        "pieces": len(record.pieces),
        "microarray": describe_array(record),
        "highest": max((focus.tumor_score for focus, _ in foci), default=0),
        "dropped": record.dropped_sections,
        "notices": record.notices,
        "areas": _rounded({TISSUE: record.tissue_area_mm2, PEN: record.pen_area_mm2, **class_areas(record)}),
        "uncertain": spot(*record.uncertain_spot) if record.uncertain_spot and "uncertain" in record.flags else None,
        "sections": [_section(section) for section in record.sections],
        "focusCount": len(foci),
        "foci": [
            {
                "number": focus.number,
                "section": section.core or section.number,
                "spot": spot(focus.x, focus.y),
                **_rounded(values(focus, "focus")),
            }
            for focus, section in foci[: min(max(suspicious, _LEAST_FOCI), _MOST_FOCI)]
        ],
    }


def _section(section: Section) -> dict[str, Any]:
    facts = {fact: getattr(section, fact) for fact in ("number", "name", "piece", "best", "core")}
    facts["notScored"] = section.tumor and section.tumor.not_scored
    numbers = _rounded({**values(section, "section"), **section.mark_areas_mm2})
    return {fact: value for fact, value in facts.items() if value} | numbers


def _rounded(numbers: dict[str, float]) -> dict[str, float]:
    return {key: round(value, 6) for key, value in numbers.items()}
