"""slides.csv, sections.csv, foci.csv and cases.csv. Their measurements are those of the table in `sectio.result`."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sectio.result import ModelIdentity, Record, Section
from sectio.result.geojson import SECTION_FACTS
from sectio.result.table import MEASUREMENTS, Level, Measurement, class_area, class_areas, measure, measurements_of

Cell = str | int | float | None
Row = dict[Any, Cell]
"""By heading, or by measurement."""


@dataclass(frozen=True)
class Entry:
    """One slide of an output folder. With a record and a failure, a rerun failed and the earlier result stands."""

    name: str
    folder: str = ""
    record: Record | None = None
    failure: str = ""
    case: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The further columns of the user's list."""

    @property
    def status(self) -> str:
        return self.record.status if self.record and not self.failure else "failed"


def tables(entries: Sequence[Entry]) -> dict[str, bytes]:
    """Each table's content by its file name. There is foci.csv only with tumor scoring, and cases.csv with cases."""
    records = [entry.record for entry in entries if entry.record]
    with_tumor = any(record.tumor for record in records)
    areas = [class_area(name) for name in dict.fromkeys(name for record in records for name in _classes(record))]

    def headings(level: Level, *facts: str) -> list[str | Measurement]:
        listed = list(measurements_of(level))
        plain = [each for each in (*listed, *areas) if not each.tumor]
        scores: list[str | Measurement] = [
            *(each for each in listed if each.tumor),
            "not_scored",
            *(each for each in areas if each.tumor),
        ]
        return [*plain, *facts, *scores * with_tumor]

    of_best = [_of_best_cuts(each) for each in areas if each.tumor]
    slides = [(entry, _slide_row(entry)) for entry in entries]
    sections = [
        (entry, _section_row(section) | {"models": row["models"]})
        for entry, row in slides
        if entry.record
        for section in entry.record.sections
    ]
    slide_headings = headings("slide", "pieces", "um_per_px", "models", "flags")
    content = {
        "slides.csv": _by_slide(["status", "reason", "sections", *slide_headings, *of_best], slides, entries),
        "sections.csv": _by_slide(["section", *headings("section", *SECTION_FACTS, "models")], sections, entries),
    }
    if with_tumor:
        numbers = sorted(measurements_of("focus"), key=lambda each: not each.tumor)
        foci = [(entry, row) for entry in entries for row in _focus_rows(entry)]
        content["foci.csv"] = _by_slide(["section", "focus", *numbers, "x", "y", "verdict"], foci, entries)
    if any(entry.case for entry in entries):
        content["cases.csv"] = _cases(slides, [*slide_headings, *of_best])
    return content


def model_name(model: ModelIdentity) -> str:
    return f"{model.name} ({model.sha256[:8]})"


def cell_text(cell: Cell) -> str:
    """As the tables print it."""
    if isinstance(cell, str):
        # Without the apostrophe, a spreadsheet would run the text as a formula.
        is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
        is_number = re.fullmatch(r"[-+][0-9]+([.,][0-9]+)?", cell)
        return "'" * (is_formula and not is_number) + cell.encode(errors="backslashreplace").decode()
    if isinstance(cell, float):
        return f"{cell:.4f}"
    return "" if cell is None else str(cell)


def _classes(record: Record) -> list[str]:
    return [name for each in (record, *record.sections) for name in class_areas(each)]


def _numbers(measured: Record | Section, level: Level) -> Row:
    return {"not_scored": measured.tumor.not_scored if measured.tumor else None, **measure(measured, level)}


def _of_best_cuts(area: Measurement) -> Measurement:
    return replace(area, column=f"best_{area.column}")


def _section_row(section: Section) -> Row:
    facts = {fact: getattr(section, fact) for fact in SECTION_FACTS}
    answers = {fact: "yes" if value else "no" for fact, value in facts.items() if isinstance(value, bool)}
    return {"section": section.number, **facts, **answers, **_numbers(section, "section")}


def _slide_row(entry: Entry) -> Row:
    row: Row = {"status": entry.status, "reason": entry.failure}
    if record := entry.record:
        row |= _numbers(record, "slide")
        best = [section for section in record.sections if section.best]
        for name in record.tumor.class_areas_mm2 if record.tumor else ():
            row[_of_best_cuts(class_area(name))] = sum((class_areas(each).get(name, 0.0) for each in best), 0.0)
        row |= {
            "sections": len(record.sections),
            "pieces": len(best),
            "um_per_px": math.sqrt(record.frame.um_per_px_x * record.frame.um_per_px_y),
            "models": "; ".join(map(model_name, record.models)),
            "flags": "; ".join(record.flags),
        }
    return row


def _focus_rows(entry: Entry) -> list[Row]:
    return [
        {"section": section.number, "focus": focus.number, **vars(focus), **measure(focus, "focus")}
        for focus, section in (entry.record.foci_in_sections if entry.record else ())
    ]


def _by_slide(headings: list[str | Measurement], rows: list[tuple[Entry, Row]], entries: Sequence[Entry]) -> bytes:
    """Each row between its slide's name and the user's own columns."""
    headings = ["slide", *headings, *["case"] * any(entry.case for entry in entries)]
    further = list(dict.fromkeys(name for entry in entries for name in entry.columns))
    header = _header(headings)
    for name in further:
        header.append(_unused(name, header, "list_"))
    lines = []
    for entry, row in rows:
        cells = row | {"slide": entry.name, "case": entry.case}
        lines.append([*map(cells.get, headings), *map(entry.columns.get, further)])
    return _csv(header, lines)


def _cases(slides: list[tuple[Entry, Row]], headings: list[str | Measurement]) -> bytes:
    """A case has the sums of its slides' areas and the score of its strongest. It counts the slides that lack them.

    An array is many patients, so what was scored on it counts for no case.
    """
    members = defaultdict(list)
    for entry, row in slides:
        if entry.case:
            members[entry.case].append((entry, row))
    summed = [each for each in headings if isinstance(each, Measurement) and not each.needs_cut_off]
    score, lines = MEASUREMENTS["tumor_score"], []
    extra = ["tumor_score_slide", "slides_not_scored"] * (score in summed)
    for case, group in sorted(members.items()):
        scored = [(row[score], entry.name) for entry, row in group if score in row]
        unscored = sum(score not in row and entry.status != "no tissue" for entry, row in group)
        totals = _sum_up(
            (each, row[each])
            for entry, row in group
            for each in summed
            if each in row and not (each.tumor and entry.record and entry.record.microarray)
        )
        strongest = [max(scored, key=lambda pair: pair[0] or 0)[1] if scored else None, unscored]
        failed = sum(entry.status == "failed" for entry, _ in group)
        lines.append([case, len(group), failed, *map(totals.get, summed), *strongest[: len(extra)]])
    return _csv(_header(["case", "slides", "slides_failed", *summed, *extra]), lines)


def _sum_up(numbers: Iterable[tuple[Measurement, Any]]) -> dict[Measurement, float]:
    found = defaultdict(list)
    for each, value in numbers:
        found[each].append(value)
    totals = {each: max(found[each]) if each.summary == "max" else sum(found[each]) for each in found}
    for each in found:
        if each.summary == "share":
            whole = sum(totals.get(class_area(name), 0) for name in each.whole)
            totals[each] = totals.get(class_area(each.part), 0) / whole if whole else 0.0
    return totals


def _header(headings: Sequence[str | Measurement]) -> list[str]:
    """A model's class, such as "Usable", may spell a column that is taken."""
    header: list[str] = []
    for each in headings:
        header.append(_unused(each if isinstance(each, str) else each.column, header, "class_"))
    return header


def _unused(name: str, header: list[str], prefix: str) -> str:
    return _unused(prefix + name, header, prefix) if name.casefold() in map(str.casefold, header) else name


def _csv(header: list[str], lines: list[list[Cell]]) -> bytes:
    text = io.StringIO()
    rows: list[Sequence[Cell]] = [header, *lines]
    csv.writer(text).writerows(map(cell_text, row) for row in rows)
    return text.getvalue().encode()
