"""report.html: every slide's picture and numbers. It needs no network, only the slides' folders beside it."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from sectio.exports.csv_files import Entry, cell_text, model_name
from sectio.exports.saved import CLOSE_UP_MM, CLOSE_UPS, close_up_name
from sectio.result import has_much_adenoma
from sectio.result.classes import PEN, TISSUE
from sectio.result.record import BARE_SLIDE, OVERVIEW, THUMBNAIL, Record, SectionRecord
from sectio.result.table import FLAGS, Level, class_area, class_areas, color_of, measurements_of, values
from sectio.version import __version__

_LEAST_FOCI, _MOST_FOCI = 12, 100
"""On a slide's page. Between the two, only those that reach the cut-off count. foci.csv has them all."""


class Concern(NamedTuple):
    kind: str
    text: str


def concerns(entry: Entry) -> list[Concern]:
    """Why a slide needs a look, the most urgent first. Empty if it needs none."""
    found = []
    if entry.status == "failed":
        found.append(
            Concern("failed", f"Failed: {entry.failure}" + " An earlier result is shown." * bool(entry.record))
        )
    if record := entry.record:
        found += [Concern(_kind(key), text) for key in record.flags for text in _explain(key, record)]
    return found


def _kind(flag: str) -> str:
    return FLAGS[flag].label.lower() if flag in FLAGS else flag


def _explain(flag: str, record: Record) -> Iterator[str]:
    """With the slide's own numbers where there are any, and else in the table's words."""
    scores = [(section, section.tumor) for section in record.sections if section.tumor]
    pooled = None if record.microarray else record.tumor
    if flag == "no_tissue":
        dropped = f", but for {record.dropped_sections} under {record.options.min_section_mm2:g} mm²"
        yield f"No tissue section{dropped if record.dropped_sections else ''}"
    elif flag == "suspicious" and (found := [(section, each) for section, each in scores if each.suspicious]):
        where, cut_off = _sections([section for section, _ in found]), found[0][1].cut_off
        score = f"{pooled.tumor_score:.3f}" if pooled else "the score"
        yield f"Suspicious: {score} in {where} reaches the cut-off of {cut_off:g}"
    elif flag == "adenoma":
        where = _sections([section for section, each in scores if has_much_adenoma(each)])
        yield f"Much Adenoma in {where}, which the tumor score does not count"
    elif flag == "not_scored" and pooled and pooled.not_scored:
        yield f"Tumor not scored: {pooled.not_scored}"
    elif flag == "not_scored":
        for reason in dict.fromkeys(each.not_scored for _, each in scores if each.not_scored):
            where = _sections([section for section, each in scores if each.not_scored == reason])
            yield f"Tumor not scored in {where}: {reason}"
    elif flag == "little_usable":
        marks = {PEN: sum(section.pen_area_mm2 for section in record.sections), **record.mark_areas_mm2}
        causes = ", ".join(name.rstrip("*") for name in sorted(marks, key=lambda name: -marks[name]) if marks[name])
        usable = sum(section.usable_area_mm2 for section in record.sections)
        yield f"Little usable tissue: {usable:.2f} mm² is free of {causes}"
    elif flag == "uncertain":
        where = ', most of all at the "?" in the report' * bool(record.uncertain_spot)
        yield (
            f"Uncertain outlines: undecided on {record.uncertain_fraction:.0%} of the tissue's area{where}. "
            "Compare them with the bare slide, and correct them in QuPath."
        )
    elif flag == "pen_over_tissue":
        yield f"Pen over tissue: {sum(section.pen_area_mm2 for section in record.sections):.2f} mm²"
    else:
        yield FLAGS[flag].text if flag in FLAGS else flag


def _sections(sections: list[SectionRecord]) -> str:
    cores = [section.core for section in sections if section.core]
    noun, names = ("core", cores) if len(cores) == len(sections) else ("section", [each.number for each in sections])
    if not 0 < len(names) <= 6:
        return f"{len(names)} {noun}s" if names else "the slide"
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(map(str, names))}"


def describe_array(record: Record) -> str:
    """Empty for any other slide."""
    if not (grid := record.microarray):
        return ""
    return "Tissue microarray" + f" of {grid.rows} x {grid.columns}" * bool(grid.rows)


def report(entries: Sequence[Entry]) -> bytes:
    from jinja2 import Environment, PackageLoader

    records = [entry.record for entry in entries if entry.record]
    classes = {TISSUE, PEN, *(name for record in records for name in class_areas(record))}
    marks = sorted({name for record in records for name in record.mark_areas_mm2})
    data = {
        "kinds": ["failed", *dict.fromkeys(map(_kind, [*FLAGS, *(key for each in records for key in each.flags)]))],
        "measures": {level: _measures(level, marks) for level in ("slide", "section", "focus")},
        "colors": {name: color_of(name) for name in sorted(classes)},
        "files": {"thumbnail": THUMBNAIL, "overview": OVERVIEW, "bare": BARE_SLIDE},
        "closeUps": {"files": [close_up_name(number + 1) for number in range(CLOSE_UPS)], "mm": CLOSE_UP_MM},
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
    from sectio.result.pictures import drawn_size

    slide = {"name": entry.name, "listed": cell_text(entry.name), "case": entry.case, "concerns": concerns(entry)}
    if not (record := entry.record):
        return slide | {"id": quote(os.fsencode(entry.name)) + "/failed", "sections": []}
    frame = record.frame

    def spot(x: float, y: float) -> list[float]:
        return [round(x / frame.width, 5), round(y / frame.height, 5)]

    foci = [(focus, section) for section in record.sections for focus in section.foci]
    suspicious = sum(focus.tumor_score >= ((section.tumor and section.tumor.cut_off) or 1) for focus, section in foci)
    return slide | {
        **_rounded(values(record, "slide") | record.mark_areas_mm2),
        "id": quote(os.fsencode(entry.folder)),
        "stamp": record.annotations_sha256[:8],
        "size": drawn_size(frame),
        "widthMm": round(frame.width * frame.um_per_px_x / 1000, 4),
        "count": len(record.sections),
        "pieces": sum(section.best for section in record.sections),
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
            for focus, section in sorted(foci, key=lambda pair: pair[0].number)[
                : min(max(suspicious, _LEAST_FOCI), _MOST_FOCI)
            ]
        ],
    }


def _section(section: SectionRecord) -> dict[str, Any]:
    facts = {fact: getattr(section, fact) for fact in ("number", "name", "piece", "best", "core")}
    facts["notScored"] = section.tumor and section.tumor.not_scored
    numbers = _rounded(values(section, "section") | section.mark_areas_mm2)
    return {fact: value for fact, value in facts.items() if value} | numbers


def _rounded(numbers: dict[str, float]) -> dict[str, float]:
    return {key: round(value, 6) for key, value in numbers.items()}
