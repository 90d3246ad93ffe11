"""Validates the tumor score against slide-level labels: AUROC, a cut-off, the worst mistakes and a plot.

It needs no model, so it works on the slides.csv of an earlier run, from the command line or from QuPath.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jinja2 import Template

from sectio.errors import SectioError
from sectio.result.table import MEASUREMENTS
from sectio.tables import NoHeaderError, Row, read_table
from sectio.training.dataset import COLUMNS, SlideIndex, facts_of, read_facts
from sectio.training.labels import Findings, printable, some
from sectio.training.metrics import auroc, auroc_interval, cut_off_for, format_table, share_interval

MOST_MISTAKES = 5
SCORE, FRACTION, CUT_OFF = (MEASUREMENTS[key].column for key in ("tumor_score", "tumor_fraction", "cut_off"))
_RESULTS = {"slide": ("slide",), **{name: (name,) for name in ("status", "models", SCORE, FRACTION, CUT_OFF)}}


@dataclass(frozen=True)
class Scored:
    """A slide or a case with a label. Its score is None if it failed or could not be scored."""

    name: str
    case: str
    has_tumor: bool
    score: float | None
    cut_off: float | None = None
    """Its model's own."""


def find_results(data: Path) -> Path | None:
    """The table of scores, if `data` is one, or is the output folder of a run."""
    if data.is_file():
        return data
    table = data / "slides.csv"
    try:
        return table if table.is_file() and read_table(table, _RESULTS).used.keys() & {"status", SCORE} else None
    except NoHeaderError:
        return None


def read_results(path: Path, labels: Path | None, column: str | None, findings: Findings) -> list[Scored]:
    """The labels and cases are in the table `labels`, or else in further columns of the results themselves."""
    table = read_table(path, _RESULTS | {"case": COLUMNS["case"]})
    if SCORE not in table.used:
        raise SectioError(f"{path} has no column {SCORE}. Score the slides first: sectio segment --tumor colorectal.")
    if "status" in table.used and FRACTION not in table.used:
        raise SectioError(f"{path} is of Sectio 0.2.0, whose {SCORE} was a ratio of areas. Score the slides again.")
    names = [row["slide"] for row in table.rows]
    if twice := sorted(name for name, count in Counter(names).items() if count > 1):
        raise SectioError(f"{path} has several rows for {some(twice)}. It needs one for each slide.")
    headings = {
        "slide": COLUMNS["slide"] if labels else ("slide",),
        "case": COLUMNS["case"],
        "tumor": (column,) if column else COLUMNS["tumor"],
    }
    listed = read_facts(labels or path, headings, SlideIndex(names), findings, validating=True)
    slides, unlabelled = [], []
    for name, row in zip(names, table.rows, strict=True):
        if name not in listed or (has_tumor := listed[name].has_tumor) is None:
            unlabelled.append(name)
            continue
        # A slide whose latest run failed may still show earlier numbers.
        score = None if row["status"].casefold() == "failed" else _share(row, SCORE)
        slides.append(Scored(name, listed[name].case or facts_of(row).case, has_tumor, score, _share(row, CUT_OFF)))
    findings.stop_on_problems()
    if unlabelled:
        findings.notices.append(f"Left out, as they have no label ({len(unlabelled)}): {some(unlabelled)}.")
    if len(models := sorted({row["models"] for row in table.rows if row[SCORE]})) > 1:
        findings.notices.append(f"The scores come from different models, and may not be comparable: {some(models)}.")
    return slides


def _share(row: Row, column: str) -> float | None:
    if (value := row.number(column)) is not None and value > 1:
        raise row.error(f"{column} must be from 0 to 1, not '{row[column]}'.")
    return value


def _levels(slides: Sequence[Scored]) -> dict[str, list[Scored]]:
    """The scored slides and, if some share a case, the cases. A case scores as its highest slide."""
    scored = [replace(each, case=each.case or f"slide {each.name}") for each in slides if each.score is not None]
    cases = defaultdict(list)
    for slide in scored:
        cases[slide.case].append(slide)
    if len(cases) == len(scored):
        return {"Slides": scored}
    merged = [replace(max(own, key=_score), has_tumor=any(each.has_tumor for each in own)) for own in cases.values()]
    return {"Slides": scored, "Cases": merged}


def has_both(slides: Sequence[Scored]) -> bool:
    """Whether there are scores with tumor and without."""
    return set(scores_and_labels(slides)[1]) == {True, False}


def report(slides: Sequence[Scored], sensitivity: float) -> list[str]:
    """Paragraphs of plain text."""
    paragraphs = []
    if has_both(slides):
        levels = _levels(slides)
        paragraphs += [
            format_table("Tumor score", {level: _figures(each, sensitivity) for level, each in levels.items()}),
            "In brackets are 95% confidence intervals. A score at the cut-off or above counts as tumor.\n"
            f"The cut-off for {100 * sensitivity:g}% was chosen on these slides, so expect less of it on others.",
            *_mistakes(levels["Slides"]),
        ]
    elif slides:
        paragraphs.append("AUROC and a cut-off need scored slides both with and without tumor.")
    for has_tumor, words in ((True, "with"), (False, "without")):
        if names := [each.name for each in slides if each.score is None and each.has_tumor == has_tumor]:
            paragraphs.append(f"Not scored, so in no figure: {len(names)} {words} tumor ({some(names)}).")
    return paragraphs


def _figures(items: Sequence[Scored], sensitivity: float) -> dict[str, str]:
    """Slides of one patient are alike, so each interval is as wide as if each case gave only one."""
    scores, positive = scores_and_labels(items)
    figures = {"With tumor": str(positive.sum()), "Without tumor": str((~positive).sum())}
    if not has_both(items):
        return figures
    counts = [len({each.case for each in items if each.has_tumor == side}) for side in (True, False)]
    area = auroc(scores, positive)
    figures["AUROC"] = _estimate(area, auroc_interval(area, *counts))
    cut_offs = {f"Cut-off for {100 * sensitivity:g}% sensitivity": cut_off_for(scores[positive], sensitivity)}
    if len(own := {each.cut_off for each in items}) == 1 and (stated := own.pop()) is not None:
        cut_offs["The model's own cut-off"] = stated
    for (title, cut_off), which in zip(cut_offs.items(), ("that cut-off", "its own"), strict=False):
        figures[title] = f"{cut_off:.4f}"
        right = (scores >= cut_off) == positive
        for name, side, count in zip(("Sensitivity", "Specificity"), (positive, ~positive), counts, strict=True):
            share = right[side].mean()
            figures[f"  {name} at {which}"] = _estimate(share, share_interval(share, count))
    return figures


def _estimate(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})"


def _mistakes(slides: Sequence[Scored]) -> list[str]:
    """Those that rank among the other group, or lie on the wrong side of their model's cut-off."""
    scores, positive = scores_and_labels(slides)
    highest_without, lowest_with = scores[~positive].max(), scores[positive].min()
    ranked = sorted(slides, key=_score)
    missed = [s for s in ranked if s.has_tumor and (_score(s) <= highest_without or _score(s) < (s.cut_off or 0))]
    alarms = [s for s in ranked if not s.has_tumor and _score(s) >= min(lowest_with, s.cut_off or 1)]
    lists = {"Worst mistakes with tumor": missed, "Worst mistakes without tumor": alarms[::-1]}
    return [
        "\n".join([title, *(f"  {each.score:.4f}  {printable(each.name)}" for each in found[:MOST_MISTAKES])])
        for title, found in lists.items()
        if found
    ]


def plot(slides: Sequence[Scored]) -> str:
    """The ROC curves as SVG. It names no slide."""
    curves = {}
    for level, items in _levels(slides).items():
        if has_both(items):
            scores, positive = scores_and_labels(items)
            cut_offs = np.append(np.inf, np.unique(scores)[::-1])
            x, y = (1 - np.searchsorted(np.sort(scores[side]), cut_offs) / side.sum() for side in (~positive, positive))
            curves[f"{level} ({len(items)}): AUROC {auroc(scores, positive):.3f}"] = np.column_stack([x, y])
    return Template(Path(__file__).with_name("roc.svg.jinja").read_text("utf-8")).render(curves=curves)


def _score(item: Scored) -> float:
    assert item.score is not None
    return item.score


def scores_and_labels(items: Sequence[Scored]) -> tuple[np.ndarray, np.ndarray]:
    """Of those that have a score."""
    scored = [each for each in items if each.score is not None]
    return np.array([each.score for each in scored]), np.array([each.has_tumor for each in scored], bool)
