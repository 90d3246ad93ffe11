"""Why a slide needs a look."""

from typing import NamedTuple

from sectio.exports.tables import Entry

KINDS = ("failed", "no tissue", "uncertain", "pen over tissue", "not scored")
"""The gravest first."""
UNCERTAIN_FRACTION = 0.1
PEN_OVER_TISSUE_MM2 = 0.01
"""Less is a stroke that merely touches the tissue's edge."""


class Concern(NamedTuple):
    kind: str
    text: str


def concerns(entry: Entry) -> list[Concern]:
    """The gravest first. Empty for a slide that needs no look."""
    record = entry.record
    if record is None:
        return [Concern("failed", f"Failed: {entry.failure}")]
    if not record.sections:
        dropped = f", but for {record.dropped_sections} under {record.options.min_section_mm2:g} mm²"
        return [Concern("no tissue", f"No tissue section{dropped if record.dropped_sections else ''}")]
    found = []
    if record.uncertain_fraction > UNCERTAIN_FRACTION:
        share = f"{record.uncertain_fraction:.0%} of the tissue's area"
        found.append(Concern("uncertain", f"Uncertain segmentation: undecided on {share}"))
    if (under_pen := sum(section.pen_area_mm2 for section in record.sections)) >= PEN_OVER_TISSUE_MM2:
        found.append(Concern("pen over tissue", f"Pen over tissue: {under_pen:.2f} mm²"))
    if record.tumor and record.tumor.not_scored:
        found.append(Concern("not scored", f"Tumor not scored: {record.tumor.not_scored}"))
    return found
