"""What the commands show: a progress bar or a log while they work, and a short summary afterwards."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from rich import progress as bars
from rich.console import Console

from sectio.cohort.inputs import plain
from sectio.cohort.run import REPORT, Run
from sectio.cohort.slide_job import code_sha256
from sectio.exports.csv_files import Entry
from sectio.exports.report import concerns, describe_array
from sectio.result import Record
from sectio.result.geojson import ANNOTATIONS
from sectio.result.storage import OVERVIEW
from sectio.slides.formats import redact

_MOST_SHOWN = 10
_HIGHEST_SHOWN = 3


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

    def say(self, notice: str) -> None:
        print(printable(notice), flush=True)

    def planned(self, to_do: int, skipped: int) -> None:
        self._to_do = to_do
        if to_do > 1:
            self._bar.reset(self._task, total=to_do, description=self._tally())

    def progress(self, stage: str, fraction: float) -> None:
        if self._to_do > 1:
            return
        if stage != self._stage:
            self._stage = stage
            self._bar.reset(self._task, total=1 if self._to_do else None, description=printable(stage))
        self._bar.update(self._task, completed=fraction)

    def finished(self, entry: Entry) -> None:
        self._done += 1
        self._failed += bool(entry.failure)
        if self._to_do > 1:
            self._bar.update(self._task, completed=self._done, description=self._tally())
            if not self._console.is_interactive:
                print(printable(f"[{self._done}/{self._to_do}] {_describe(entry)}"), file=sys.stderr, flush=True)

    def _tally(self) -> str:
        return f"{self._done} of {self._to_do} slides" + (f", {self._failed} failed" if self._failed else "")


def print_summary(run: Run, out: Path, um_per_px_given: bool) -> None:
    records = [entry.record for entry in run.entries if entry.record and not entry.failure]
    if run.interrupted:
        lines = [f"Stopped with {len(records)} of {len(run.entries)} slides done. Run the same command to resume."]
    else:
        lines = _one_slide(run, out) if len(run.entries) == 1 else _cohort(run)
    if um_per_px_given and (own := sum(record.source.pixel_size_from == "file" for record in records)):
        lines.append(
            f"--um-per-px did not apply to {counted(own, 'slide')} whose file states a plausible pixel size. "
            "A list's column um_per_px replaces that."
        )
    if run.others:
        lines.append(f"The tables and any exports also hold {counted(len(run.others), 'slide')} from earlier runs.")
        if outdated := sum(each.record.code_sha256 != code_sha256() for each in run.others if each.record):
            lines.append(
                f"  Another version of Sectio made {outdated} of them. Segment those too, to have one version."
            )
        if (out / "clam").is_dir():
            lines.append("  So does clam/slides.csv. To keep to a list, run sectio export with --slides LIST.")
    tables = ", ".join(name for usual, name in run.summary.items() if usual != REPORT)
    print_lines([*lines, f"Report:    {out / run.summary[REPORT]}, beside {tables}"])


def print_lines(lines: Iterable[str]) -> None:
    print(*map(printable, lines), sep="\n")


def failure_lines(entries: Sequence[Entry]) -> list[str]:
    failures = sorted(f"  {each.name}: {each.failure}" for each in entries if each.failure)
    return failures[:_MOST_SHOWN] + [f"  and {len(failures) - _MOST_SHOWN} more"] * (len(failures) > _MOST_SHOWN)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """A URL may hold secrets, and a file's name a terminal's control codes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in redact(plain(text)))


def _one_slide(run: Run, out: Path) -> list[str]:
    (entry,) = run.entries
    lines = [_describe(entry) + (" (done earlier)" if run.skipped else "")]
    if record := entry.record:
        if record.tumor and record.tumor.tumor_score is not None:
            lines.append(f"  {_foci(record)}. For research, not diagnosis.")
        lines += [f"  {concern.text}" for concern in concerns(entry) if concern.kind not in ("no tissue", "failed")]
        if record.dropped_sections:
            dropped = counted(record.dropped_sections, "section")
            lines.append(f"  Dropped {dropped} under {record.options.min_section_mm2:g} mm² (--min-section-mm2)")
        lines += [f"  {notice}" for notice in record.notices]
        lines += [f"Picture:   {out / entry.folder / OVERVIEW}", f"Outlines:  {out / entry.folder / ANNOTATIONS}"]
    return lines


def _foci(record: Record) -> str:
    if not (foci := record.foci_in_sections):
        return "No tumor focus"
    (first, section), more = foci[0], f" of {len(foci)}" * (len(foci) > 1)
    text = f"Focus 1{more}: {first.area_mm2:.2f} mm² in section {section.number}"
    if record.tumor and record.tumor.cut_off is not None and not record.tumor.suspicious:
        text += f", under the cut-off of {record.tumor.cut_off:g}"
    return text


def _cohort(run: Run) -> list[str]:
    statuses = Counter(entry.status for entry in run.entries)
    counts = ", ".join(f"{statuses[status]} {status}" for status in ("ok", "no tissue", "failed") if statuses[status])
    lines = [f"{len(run.entries)} slides: {counts}" + (f" ({run.skipped} done earlier)" if run.skipped else "")]
    lines += failure_lines(run.entries)
    done = [(entry, entry.record) for entry in run.entries if entry.record and not entry.failure]
    scores = {entry.name: score for entry, each in done if each.tumor and (score := each.tumor.tumor_score) is not None}
    if highest := sorted(scores, key=lambda name: -scores[name])[:_HIGHEST_SHOWN]:
        listed = ", ".join(f"{name} {scores[name]:.2f}" for name in highest)
        lines.append(f"Highest tumor scores, for research and not diagnosis: {listed}")
    pooled = [each.tumor for _, each in done if each.tumor and each.sections and not each.microarray]
    reasons = Counter(each.not_scored for each in pooled if each.not_scored)
    lines += [f"Tumor not scored on {counted(count, 'slide')}: {reason}" for reason, count in reasons.most_common(3)]
    lines += sorted({notice for _, record in done for notice in record.notices})[:5]
    if kinds := Counter(kind for entry, _ in done for kind in dict.fromkeys(each.kind for each in concerns(entry))):
        flagged = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        lines.append(f"The report starts with the slides that need a look: {flagged}.")
    return lines


def _describe(entry: Entry) -> str:
    record = entry.record
    if entry.failure or record is None:
        return f"{entry.name}: {'failed: ' + entry.failure if entry.failure else 'done'}"
    pieces = len(record.pieces)
    tissue = counted(len(record.sections), "section")
    tissue += f" through {counted(pieces, 'piece')}" * (pieces < len(record.sections))
    tissue += f", {record.tissue_area_mm2:.2f} mm² of tissue"
    facts = [f"{tissue if record.sections else 'no tissue'} at {record.frame.um_per_px_x:.4g} µm/px"]
    if record.pen_area_mm2 >= 0.005:
        facts.append(f"{record.pen_area_mm2:.2f} mm² of pen")
    if record.microarray:
        facts.append(describe_array(record).lower() + ", scored by core" * bool(record.tumor))
    elif record.tumor and record.sections:
        score = record.tumor.tumor_score
        facts.append("no tumor score" if score is None else f"tumor score {score:.2f}")
    return f"{entry.name}: {', '.join(facts)}"
