"""What the classes of users' annotations mean for each task."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import shapely
from shapely import MultiPolygon

from sectio.models.card import Task
from sectio.result.classes import BACKGROUND, COLORECTAL, TUMOR
from sectio.result.vocabulary import PEN, TISSUE
from sectio.training.examples import Example
from sectio.training.findings import Findings, printable, some

IGNORE = "Ignore*"
"""QuPath's class for what is to be left out."""
REGION = "Region*"
"""QuPath's class for a region of interest. On a slide that has any, only their inside is learned from."""
_GEOMETRY_CLASSES = (TISSUE, PEN, IGNORE, REGION)
_TYPO_LIKENESS = 0.87


def review_classes(examples: Sequence[Example], task: Task, known: Sequence[str], findings: Findings) -> list[Example]:
    """The examples with each class in one spelling, and without the labels that say nothing about `task`."""
    known = list(dict.fromkeys([*known, *COLORECTAL, *_GEOMETRY_CLASSES]))
    spellings = {_key(name): name for name in reversed(known)}
    reviewed = []
    for example in examples:
        named = [(spellings.setdefault(_key(name), _tidy(name)), outline) for name, outline in example.labels]
        _check_place(example, findings)
        choose = _tissue_labels if task == "tissue" else _tumor_labels
        reviewed.append(replace(example, labels=list(choose(example, named, known, findings))))
    return reviewed


def classes_of(examples: Iterable[Example]) -> list[str]:
    """Those that a tumor model would learn."""
    return sorted({name for example in examples for name, _ in example.labels} - set(_GEOMETRY_CLASSES))


Labels = Sequence[tuple[str, MultiPolygon]]


def _tissue_labels(
    example: Example, labels: Labels, known: Sequence[str], findings: Findings
) -> Iterator[tuple[str, MultiPolygon]]:
    """Whatever has no label is taught as glass, so a section with the wrong class must not pass."""
    names = {name for name, _ in labels}
    if "" in names:
        findings.problems.append(
            f"{example.name}: an annotation has no class. Make it {TISSUE} or {PEN}, or delete it."
        )
    if unknown := sorted(name for name in names - {"", *known} if not name.endswith("*")):
        findings.problems.append(
            f"{example.name}: unknown class {some([repr(name) for name in unknown])}. "
            f"A tissue model learns {TISSUE} and {PEN}, and leaves out {IGNORE}."
        )
    elif TISSUE not in names and names & (set(known) - {BACKGROUND, *_GEOMETRY_CLASSES}):
        findings.problems.append(f"{example.name}: it has tissue classes, but no section of the class {TISSUE}.")
    return (label for label in labels if label[0] in _GEOMETRY_CLASSES)


def _tumor_labels(
    example: Example, labels: Labels, known: Sequence[str], findings: Findings
) -> Iterator[tuple[str, MultiPolygon]]:
    names = {name for name, _ in labels}
    if "" in names:
        findings.notices.append(f"{example.name}: annotations without a class are left out.")
    for name in sorted(names - {"", *known}):
        for close in difflib.get_close_matches(name.title(), known, 1, _TYPO_LIKENESS):
            findings.problems.append(
                f"{example.name}: unknown class '{name}'. Rename it {close}, or, if it is a class of your own, "
                "give it a name that is less like that."
            )
    if example.has_tumor is False and TUMOR in names:
        findings.problems.append(f"{example.name}: it is listed as free of tumor, but has a {TUMOR} annotation.")
    return (
        (name, outline)
        for name, outline in labels
        if name in (PEN, IGNORE) or (name not in ("", TISSUE) and not name.endswith("*"))
    )


def _check_place(example: Example, findings: Findings) -> None:
    frame = example.slide.frame
    whole = shapely.box(0, 0, frame.width, frame.height)
    if not all(outline.is_empty or outline.intersects(whole) for _, outline in example.labels):
        findings.problems.append(
            f"{example.name}: an annotation lies outside its {frame.width} x {frame.height} pixels. "
            "Was it drawn on another slide?"
        )


def _tidy(name: str) -> str:
    return printable(unicodedata.normalize("NFC", " ".join(name.split())))


def _key(name: str) -> str:
    """A final star is QuPath's sign for "ignore", so it counts, except on the classes that always have one."""
    key = _tidy(name).casefold()
    return f"{key}*" if f"{key}*" in (each.casefold() for each in _GEOMETRY_CLASSES) else key
