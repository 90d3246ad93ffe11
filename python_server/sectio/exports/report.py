"""report.html: every slide's thumbnail and numbers. It needs no network, only the slides' folders beside it."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from sectio.exports.review import KINDS, concerns
from sectio.exports.saved import OVERVIEW, THUMBNAIL
from sectio.exports.tables import Entry
from sectio.result.scores import TumorScores
from sectio.version import __version__


def write_report(entries: Sequence[Entry], path: Path) -> None:
    models = {model for entry in entries if entry.record for model in entry.record.models}
    environment = Environment(loader=PackageLoader("sectio.exports", "page"), autoescape=True)
    page = environment.get_template("report.html").render(
        version=__version__,
        models=sorted(f"{model.name} ({model.sha256[:8]})" for model in models),
        data={"kinds": KINDS, "slides": [_slide(entry) for entry in entries]},
    )
    path.write_bytes(page.encode())


def _slide(entry: Entry) -> dict[str, object]:
    slide: dict[str, object] = {"name": entry.name, "concerns": concerns(entry)}
    if record := entry.record:
        folder = quote(os.fsencode(entry.folder))
        slide |= {
            "thumbnail": f"./{folder}/{THUMBNAIL}",
            "overview": f"./{folder}/{OVERVIEW}",
            "count": len(record.sections),
            "dropped": record.dropped_sections,
            "notices": record.notices,
            "sections": [
                {"number": section.number, "fragments": section.fragments}
                | _numbers(section.tumor, tissue=section.area_mm2, pen=section.pen_area_mm2)
                for section in record.sections
            ],
        }
        slide |= _numbers(
            record.tumor, tissue=record.tissue_area_mm2, pen=record.pen_area_mm2, uncertain=record.uncertain_fraction
        )
    return slide


def _numbers(scores: TumorScores | None, **numbers: float | None) -> dict[str, float]:
    if scores:
        numbers |= {"score": scores.tumor_score, "focus": scores.largest_focus_mm2, "ratio": scores.tumor_stroma_ratio}
    return {name: round(value, 7) for name, value in numbers.items() if value is not None}
