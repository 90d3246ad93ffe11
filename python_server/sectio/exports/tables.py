"""slides.csv and sections.csv. The QuPath extension writes the same format."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sectio.exports.record import Record
from sectio.result.scores import TumorScores

Cell = str | int | float | None

SLIDE_COLUMNS = ("slide", "status", "reason", "sections", "tissue_area_mm2", "pen_area_mm2")
SECTION_COLUMNS = ("slide", "section", "area_mm2", "fragments", "pen_area_mm2")
TUMOR_COLUMNS = ("tumor_score", "tumor_stroma_ratio", "largest_tumor_focus_mm2", "not_scored")


@dataclass(frozen=True)
class Entry:
    """One slide of an output folder: its record, or the reason why it has none."""

    name: str
    folder: str = ""
    record: Record | None = None
    failure: str = ""

    @property
    def status(self) -> str:
        return self.record.status if self.record else "failed"


def write_slides_table(entries: Sequence[Entry], path: Path) -> None:
    rows: list[tuple[list[Cell], TumorScores | None]] = []
    for entry in entries:
        record = entry.record
        numbers = (len(record.sections), record.tissue_area_mm2, record.pen_area_mm2) if record else (None,) * 3
        rows.append(([entry.name, entry.status, entry.failure, *numbers], record.tumor if record else None))
    _write(path, SLIDE_COLUMNS, rows, _tumor_classes(entries))


def write_sections_table(entries: Sequence[Entry], path: Path) -> None:
    rows: Iterable[tuple[list[Cell], TumorScores | None]] = (
        ([entry.name, section.number, section.area_mm2, section.fragments, section.pen_area_mm2], section.tumor)
        for entry in entries
        if entry.record
        for section in entry.record.sections
    )
    _write(path, SECTION_COLUMNS, rows, _tumor_classes(entries))


def _tumor_classes(entries: Sequence[Entry]) -> list[str] | None:
    """In the order first seen. None if tumor was chosen for no slide."""
    scores = [entry.record.tumor for entry in entries if entry.record and entry.record.tumor]
    return list(dict.fromkeys(name for each in scores for name in each.class_areas_mm2)) if scores else None


def _write(
    path: Path,
    header: Sequence[str],
    rows: Iterable[tuple[Sequence[Cell], TumorScores | None]],
    classes: list[str] | None,
) -> None:
    if classes is not None:
        header = [*header, *TUMOR_COLUMNS, *(f"{name.lower().replace(' ', '_')}_area_mm2" for name in classes)]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_text, header))
        for cells, scores in rows:
            tumor = [] if classes is None else _tumor_cells(scores or TumorScores(), classes)
            writer.writerow(map(_text, [*cells, *tumor]))


def _tumor_cells(scores: TumorScores, classes: list[str]) -> list[Cell]:
    areas = map(scores.class_areas_mm2.get, classes)
    return [scores.tumor_score, scores.tumor_stroma_ratio, scores.largest_focus_mm2, scores.not_scored, *areas]


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        # Without the apostrophe, a spreadsheet would run the text as a formula.
        is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
        return f"'{cell}" if is_formula else cell
    if isinstance(cell, float):
        return f"{cell:.4f}"
    return "" if cell is None else str(cell)
