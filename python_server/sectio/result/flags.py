"""Why a slide needs a look: the flags that its numbers call for, and each flag in words."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from sectio.result.classes import ADENOMA, BLUR, EPITHELIUM, PEN
from sectio.result.scores import TumorScores
from sectio.result.table import FLAGS

if TYPE_CHECKING:
    from sectio.result.record import Record


def flags_of(slide: Record) -> tuple[str, ...]:
    """The flags that a slide was given and those that its numbers call for, the most urgent first."""
    pooled = None if slide.microarray else slide.tumor
    scores = [each for each in (pooled, *(section.tumor for section in slide.sections)) if each]
    # Unless it is kept, the tissue under pen is no part of a section's area.
    tissue = slide.tissue_area_mm2 + _under_pen(slide) * (not slide.options.keep_pen)
    raised = dict.fromkeys(slide.flags, True) | {
        "no_tissue": not slide.sections,
        "suspicious": any(each.suspicious for each in scores),
        "adenoma": any(map(_has_much_adenoma, scores)),
        "not_scored": bool(slide.sections) and any(each.not_scored for each in scores),
        "blurred": sum(each.mark_areas_mm2.get(BLUR, 0.0) for each in slide.sections) >= FLAGS["blurred"].mm2,
        "little_usable": slide.usable_area_mm2 < FLAGS["little_usable"].share * tissue,
        "uncertain": slide.uncertain_fraction > FLAGS["uncertain"].share,
        "pen_over_tissue": _under_pen(slide) >= FLAGS["pen_over_tissue"].mm2,
    }
    return tuple(key for key in {**FLAGS, **raised} if raised.get(key))


def flag_label(flag: str) -> str:
    """A newer server may raise a flag that the table lacks."""
    return FLAGS[flag].label if flag in FLAGS else flag


def explain_flag(flag: str, slide: Record) -> Iterator[str]:
    """With the slide's own numbers where there are any, and else in the table's words."""
    scores, pooled = [each.tumor for each in slide.sections if each.tumor], None if slide.microarray else slide.tumor
    if flag == "no_tissue":
        dropped = f", but for {slide.dropped_sections} under {slide.options.min_section_mm2:g} mm²"
        yield f"No tissue section{dropped if slide.dropped_sections else ''}"
    elif flag == "suspicious":
        cut_off = next(each.cut_off for each in (pooled, *scores) if each and each.suspicious)
        score, where = f"{pooled.tumor_score:.3f}" if pooled else "the score", _where(slide, lambda it: it.suspicious)
        yield f"Suspicious: {score} in {where} reaches the cut-off of {cut_off:g}"
    elif flag == "adenoma":
        yield f"Much Adenoma in {_where(slide, _has_much_adenoma)}, which the tumor score does not count"
    elif flag == "not_scored" and pooled and pooled.not_scored:
        yield f"Tumor not scored: {pooled.not_scored}"
    elif flag == "not_scored":
        for reason in dict.fromkeys(each.not_scored for each in scores if each.not_scored):
            yield f"Tumor not scored in {_where(slide, lambda it: it.not_scored == reason)}: {reason}"  # noqa: B023
    elif flag == "little_usable":
        marks = {PEN: _under_pen(slide), **slide.mark_areas_mm2}
        causes = ", ".join(name.rstrip("*") for name in sorted(marks, key=lambda name: -marks[name]) if marks[name])
        yield f"Little usable tissue: {slide.usable_area_mm2:.2f} mm² is free of {causes}"
    elif flag == "uncertain":
        where = ', most of all at the "?" in the report' * bool(slide.uncertain_spot)
        yield (
            f"Uncertain outlines: undecided on {slide.uncertain_fraction:.0%} of the tissue's area{where}. "
            "Compare them with the bare slide, and correct them in QuPath."
        )
    elif flag == "pen_over_tissue":
        yield f"Pen over tissue: {_under_pen(slide):.2f} mm²"
    else:
        yield FLAGS[flag].text if flag in FLAGS else flag


def _under_pen(slide: Record) -> float:
    return sum(section.pen_area_mm2 for section in slide.sections)


def _has_much_adenoma(scores: TumorScores) -> bool:
    """More than a few stray crypts: by area, and as a share of the epithelium."""
    areas, flag = scores.class_areas_mm2, FLAGS["adenoma"]
    epithelium = sum(areas.get(name, 0.0) for name in EPITHELIUM)
    return areas.get(ADENOMA, 0.0) >= max(flag.mm2, flag.share * epithelium)


def _where(slide: Record, is_meant: Callable[[TumorScores], bool]) -> str:
    sections = [each for each in slide.sections if each.tumor and is_meant(each.tumor)]
    cores = [section.core for section in sections if section.core]
    noun, names = ("core", cores) if len(cores) == len(sections) else ("section", [each.number for each in sections])
    if not 0 < len(names) <= 6:
        return f"{len(names)} {noun}s" if names else "the slide"
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(map(str, names))}"
