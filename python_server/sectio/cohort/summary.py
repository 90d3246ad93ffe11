"""The tables and the report, which cover every slide of an output folder, whichever run did it."""

import itertools
import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path

from sectio.exports.ledger import Ledger
from sectio.exports.publishing import STATE, Draft
from sectio.exports.record import Record
from sectio.exports.report import write_report
from sectio.exports.tables import Entry, write_sections_table, write_slides_table

REPORT = "report.html"
_WRITERS = {"slides.csv": write_slides_table, "sections.csv": write_sections_table, REPORT: write_report}
_FAILURES = "failures.json"


def write_summary(
    out: Path, results: Mapping[str, Record], failures: Mapping[Path, Entry], tried: Collection[Path]
) -> tuple[dict[str, Path], int]:
    """Where each file went, and how many slides they list. A user's file stays, and Sectio's gets a number."""
    earlier = {
        path: entry for path, entry in _read_failures(out).items() if path not in tried and os.path.lexists(path)
    }
    failures = {**earlier, **failures}
    failed = {str(path) for path in failures}
    done = [Entry(each.slide.name, folder, each) for folder, each in results.items() if each.slide.path not in failed]
    entries = sorted([*done, *failures.values()], key=lambda entry: (entry.name, entry.folder))

    names = {name: _free_name(out, name) for name in _WRITERS}
    draft = Draft(out, STATE)
    with draft.part("summary") as root:
        for name, write in _WRITERS.items():
            write(entries, root / names[name])
        rows = sorted([str(path), entry.name, entry.failure] for path, entry in failures.items())
        (root / STATE / _FAILURES).write_text(json.dumps({"format_version": 1, "failures": rows}))
    draft.publish()
    return {name: out / names[name] for name in _WRITERS}, len(entries)


def _read_failures(out: Path) -> dict[Path, Entry]:
    try:
        rows = json.loads((out / STATE / _FAILURES).read_bytes())["failures"]
    except FileNotFoundError:
        return {}
    return {Path(path): Entry(name, failure=failure) for path, name, failure in rows}


def _free_name(out: Path, name: str) -> str:
    ledger = Ledger.read(out / STATE)
    numbered = (name.replace(".", f"-{number}.") for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if ledger.may_replace(out / STATE, f"../{each}"))
