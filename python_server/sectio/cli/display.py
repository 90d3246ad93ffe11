"""What `sectio segment` shows: a progress bar or a log while it works, and a short summary afterwards."""

import sys
from collections import Counter
from pathlib import Path
from typing import Self

from rich import progress as bars
from rich.console import Console

from sectio.cohort.run import Run
from sectio.cohort.summary import REPORT
from sectio.exports.geojson import ANNOTATIONS
from sectio.exports.review import concerns
from sectio.exports.saved import OVERVIEW
from sectio.exports.tables import Entry

_MOST_FAILURES_SHOWN = 10


class ProgressDisplay:
    """One slide's bar follows its stages, and a cohort's its slides. Without a terminal, each slide gets a line."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_interactive,
            speed_estimate_period=3600,
        )
        self._stage = "Finding the slides"
        self._task = self._bar.add_task(self._stage, total=None)
        self._to_do = self._done = self._failed = 0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def planned(self, to_do: int, skipped: int) -> None:
        self._to_do = to_do
        if to_do > 1:
            self._bar.reset(self._task, total=to_do, description=self._tally())

    def progress(self, stage: str, fraction: float) -> None:
        if self._to_do > 1:
            return
        if stage != self._stage:
            self._stage = stage
            self._bar.reset(self._task, total=1 if self._to_do else None, description=_printable(stage))
        self._bar.update(self._task, completed=fraction)

    def finished(self, entry: Entry) -> None:
        self._done += 1
        self._failed += bool(entry.failure)
        if self._to_do > 1:
            self._bar.update(self._task, completed=self._done, description=self._tally())
            if not self._console.is_interactive:
                print(_printable(f"[{self._done}/{self._to_do}] {_describe(entry)}"), file=sys.stderr, flush=True)

    def _tally(self) -> str:
        return f"{self._done} of {self._to_do} slides" + (f", {self._failed} failed" if self._failed else "")


def print_summary(run: Run, out: Path, um_per_px_given: bool) -> None:
    records = [entry.record for entry in run.entries if entry.record]
    if run.interrupted:
        lines = [f"Stopped with {len(records)} of {len(run.entries)} slides done. Run the same command to resume."]
    else:
        lines = _one_slide(run, out) if len(run.entries) == 1 else _cohort(run)
    if um_per_px_given and (own := sum(record.slide.pixel_size_from == "file" for record in records)):
        lines.append(f"--um-per-px did not apply to {_counted(own, 'slide')} whose file states a plausible pixel size.")
    for usual, path in run.summary.items():
        if path.name != usual:
            lines.append(f"{out / usual} holds your own work, so the new one is {path.name}.")
    if run.others:
        lines.append(f"The tables also list {_counted(run.others, 'slide')} from earlier runs.")
    tables = " and ".join(path.name for usual, path in run.summary.items() if usual != REPORT)
    lines.append(f"Report:    {out / run.summary[REPORT].name}, beside {tables}")
    print("\n".join(map(_printable, lines)))


def _one_slide(run: Run, out: Path) -> list[str]:
    (entry,) = run.entries
    lines = [_describe(entry) + (" (done earlier)" if run.skipped else "")]
    if record := entry.record:
        lines += [f"  {concern.text}" for concern in concerns(entry) if concern.kind != "no tissue"]
        if record.dropped_sections:
            dropped = _counted(record.dropped_sections, "section")
            lines.append(f"  Dropped {dropped} under {record.options.min_section_mm2:g} mm² (--min-section-mm2)")
        lines += [f"  {notice}" for notice in record.notices]
        lines += [f"Picture:   {out / entry.folder / OVERVIEW}", f"Outlines:  {out / entry.folder / ANNOTATIONS}"]
    return lines


def _cohort(run: Run) -> list[str]:
    statuses = Counter(entry.status for entry in run.entries)
    counts = ", ".join(f"{statuses[status]} {status}" for status in ("ok", "no tissue", "failed") if statuses[status])
    lines = [f"{len(run.entries)} slides: {counts}" + (f" ({run.skipped} done earlier)" if run.skipped else "")]
    failures = sorted(f"  {each.name}: {each.failure}" for each in run.entries if each.failure)
    lines += failures[:_MOST_FAILURES_SHOWN]
    if len(failures) > _MOST_FAILURES_SHOWN:
        lines.append(f"  and {len(failures) - _MOST_FAILURES_SHOWN} more")
    lines += sorted({notice for entry in run.entries if entry.record for notice in entry.record.notices})[:5]
    if flagged := sum(bool(concerns(entry)) for entry in run.entries):
        lines.append(f"The report starts with the slides that need a look: {flagged}.")
    return lines


def _describe(entry: Entry) -> str:
    record = entry.record
    if record is None:
        return f"{entry.name}: failed: {entry.failure}"
    tissue = f"{_counted(len(record.sections), 'section')}, {record.tissue_area_mm2:.2f} mm² of tissue"
    facts = [tissue if record.sections else "no tissue"]
    if record.pen_area_mm2:
        facts.append(f"{record.pen_area_mm2:.2f} mm² of pen")
    if record.tumor and record.tumor.tumor_score is not None:
        facts.append(f"tumor score {record.tumor.tumor_score:.3f} (for research, not diagnosis)")
    return f"{entry.name}: {', '.join(facts)}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, or letters that this console cannot show."""
    encoding = sys.stdout.encoding or "utf-8"
    escaped = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
