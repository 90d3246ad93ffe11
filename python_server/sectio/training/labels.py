"""A slide with what a person has confirmed about it, and what the classes of those annotations mean for each task."""

import difflib
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import shapely
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.polygons import unite
from sectio.progress import Progress
from sectio.result import Task
from sectio.result.classes import BACKGROUND, BUBBLE, COLORECTAL, FOLD, IGNORE, PEN, TISSUE, TUMOR
from sectio.result.geojson import KIND_KEY, GeoObject, read_objects
from sectio.result.table import MARKS, is_mark
from sectio.slides.slide import Slide

Item = TypeVar("Item")
MOST_SHOWN = 30
# QuPath lays its files out otherwise, so one that starts like this has not been through it.
_AS_SECTIO_WRITES = b'{"type":"FeatureCollection","features":[\n{"type":"Feature","id":'
HARMLESS_REPAIR = 0.01
"""Rounding on export can make an outline touch itself. Mending that changes far less than this share of its area."""
REGION = "Region*"
"""QuPath's class for a region of interest. On a slide that has any, only their inside is learned from."""
OTHER = "Other"
"""QuPath's class of a rejected focus. Unless a model has a class of that name, it stands for any but Tumor."""
_GEOMETRY_CLASSES = (TISSUE, REGION, *MARKS)
_TYPO_LIKENESS = 0.87


@dataclass(frozen=True)
class LabelledSlide:
    name: str
    case: str
    """Slides of one case are held out together."""
    pixels: Slide
    labels: Sequence[tuple[str, MultiPolygon]]
    """Class names with valid outlines, in the slide's full-resolution pixels. Each `Tissue` is one section."""
    has_tumor: bool | None = None
    """The slide-level label, if there is one."""

    @property
    def classes(self) -> list[str]:
        """Those that a tumor model would learn from it."""
        return sorted({name for name, _ in self.labels if name != TISSUE and not is_mark(name)})

    @property
    def marked(self) -> MultiPolygon:
        """Where a tumor model is neither taught nor judged."""
        return unite(outline for name, outline in self.labels if is_mark(name))


def counted(items: Sequence[Item], stage: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(stage, done / len(items))
        yield item


def reading(slides: Sequence[LabelledSlide], progress: Progress) -> Iterator[tuple[LabelledSlide, Progress]]:
    """Each slide, with a `Progress` for its share of one stage."""
    for done, slide in enumerate(slides):

        def report(stage: str, fraction: float, done: int = done) -> None:
            progress("Reading the slides", (done + fraction) / len(slides))

        yield slide, report


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def remarks(self) -> list[str]:
        return [printable(notice) for notice in dict.fromkeys(self.notices)]

    @contextmanager
    def about(self, subject: object) -> Iterator[None]:
        """An error within becomes a problem, so that the user hears of all at once."""
        try:
            yield
        except (SectioError, OSError) as error:
            self.problems.append(f"{subject}: {error}")

    def stop_on_problems(self) -> None:
        problems = [printable(problem) for problem in dict.fromkeys(self.problems)]
        if len(problems) == 1:
            raise SectioError(problems[0])
        if problems:
            more = [f"and {len(problems) - MOST_SHOWN} more"] if len(problems) > MOST_SHOWN else []
            lines = "".join(f"\n  {line}" for line in problems[:MOST_SHOWN] + more)
            raise SectioError(f"The data has {len(problems)} problems:{lines}")


def printable(text: str) -> str:
    """Names come from users' files, and may hold a terminal's control codes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def some(names: list[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return printable(", ".join(names[:most]) + rest)


def read_labels(path: Path, findings: Findings) -> list[tuple[str, MultiPolygon]]:
    """The annotations that enclose an area. One without a class has the name ""."""
    objects = read_objects(path)
    if path.read_bytes().startswith(_AS_SECTIO_WRITES) and all(KIND_KEY in found.metadata for found in objects):
        findings.problems.append(
            f"{path.name} is a prediction as Sectio wrote it. Review it in QuPath, and export it from there."
        )
    annotations = [found for found in objects if found.is_annotation]
    if others := len(objects) - len(annotations):
        findings.notices.append(f"{path.name}: only annotations count, so {others} cells, tiles or cores are left out.")
    if not annotations:
        findings.problems.append(f"{path.name} holds no annotation. For a blank slide, draw a {REGION} on it.")
    for found in annotations:
        _check_shape(found, path, findings)
    drawn = _reviewed(annotations, path, findings)
    return [(found.class_name or "", found.geometry) for found in drawn if not found.geometry.is_empty]


def _check_shape(found: GeoObject, path: Path, findings: Findings) -> None:
    """A ruler or an arrow has no class. A line with one was meant as a label, which must not vanish."""
    drawn, mended = found.drawn, found.geometry.area
    if shapely.get_dimensions(drawn) < 2:
        if found.class_name and not drawn.is_empty:
            kind = "line" if drawn.length else "point"
            findings.problems.append(
                f"{path.name} has a {kind} of the class {found.class_name}, which encloses no area. "
                "Draw it as an area, or take its class away."
            )
    elif not drawn.is_valid:
        flaw = f"{path.name} has an invalid polygon: {shapely.is_valid_reason(drawn).replace('[', ' at [')}."
        if abs(mended - drawn.area) < HARMLESS_REPAIR * mended:
            findings.notices.append(f"{flaw} It was mended, which changed under {HARMLESS_REPAIR:.0%} of it.")
        else:
            findings.problems.append(f"{flaw} Draw it again.")


def _reviewed(annotations: Sequence[GeoObject], path: Path, findings: Findings) -> list[GeoObject]:
    """Without the foci that were rejected, or that a review focus by focus did not reach: they are the model's word."""
    foci = [found for found in annotations if found.metadata.get(KIND_KEY) == "focus"]
    doubted = [found for found in foci if found.class_name == TUMOR and found.verdict != "confirmed"]
    if not doubted:
        return list(annotations)
    if not any(found.verdict for found in foci):
        findings.notices.append(f"{path.name}: Sectio's foci ({len(doubted)}) have no verdict, and count as {TUMOR}.")
        return list(annotations)
    findings.notices.append(f"{path.name}: the foci that are not confirmed ({len(doubted)}) are left out.")
    return [found for found in annotations if found not in doubted]


def review_classes(
    slides: Sequence[LabelledSlide], task: Task, known: Sequence[str], findings: Findings
) -> list[LabelledSlide]:
    """The slides with each class in one spelling, and without the labels that say nothing about `task`."""
    known = list(dict.fromkeys([*known, *COLORECTAL, OTHER, *_GEOMETRY_CLASSES]))
    spellings = {_key(name): name for name in reversed(known)}
    reviewed = []
    for slide in slides:
        labels = [(spellings.setdefault(_key(name), _tidy(name)), outline) for name, outline in slide.labels]
        names = {name for name, _ in labels}
        findings.problems += [f"{slide.name}: {problem}" for problem in _problems(slide, names, task, known)]
        if "" in names and task == "tumor":
            findings.notices.append(f"{slide.name}: annotations without a class are left out.")
        used = {TISSUE, *filter(is_mark, names)} if task == "tissue" else names - {"", TISSUE, REGION}
        reviewed.append(replace(slide, labels=[label for label in labels if label[0] in used]))
    return reviewed


def _problems(slide: LabelledSlide, names: set[str], task: Task, known: Sequence[str]) -> Iterator[str]:
    frame, unknown = slide.pixels.frame, sorted(names - {"", *known})
    whole = shapely.box(0, 0, frame.width, frame.height)
    # A box that marks part of the slide may well overhang it.
    least = [(outline, 0 if is_mark(name) else outline.area / 2) for name, outline in slide.labels if outline.area]
    if not all((outline & whole).area > area for outline, area in least):
        yield (
            f"an annotation lies mostly outside its {frame.width} x {frame.height} pixels. "
            "Was it drawn on another slide, or at another scale?"
        )
    if task == "tissue":
        # Whatever has no label is taught as glass, so a section with the wrong class must not pass.
        if "" in names:
            yield f"an annotation has no class. Make it {TISSUE} or {PEN}, or delete it."
        if others := [repr(name) for name in unknown if not is_mark(name)]:
            learned = f"{TISSUE}, {PEN}, {FOLD} and {BUBBLE}"
            yield f"unknown class {some(others)}. A tissue model learns {learned}, and leaves out {IGNORE}."
        elif TISSUE not in names and names & (set(known) - {BACKGROUND, *_GEOMETRY_CLASSES}):
            yield f"it has tissue classes, but no section of the class {TISSUE}."
        unknown, known = list(filter(is_mark, unknown)), list(filter(is_mark, known))
    elif slide.has_tumor is False and TUMOR in names:
        yield f"it is listed as free of tumor, but has a {TUMOR} annotation."
    for name in unknown:
        for close in difflib.get_close_matches(name.title(), known, 1, _TYPO_LIKENESS):
            yield f"unknown class '{name}'. Rename it {close}. A class of your own needs a name that is less like that."


def _tidy(name: str) -> str:
    return "".join(filter(str.isprintable, unicodedata.normalize("NFC", " ".join(name.split()))))


def _key(name: str) -> str:
    """A final star is QuPath's sign for "ignore", so it counts, except on the classes that always have one."""
    key = _tidy(name).casefold()
    return f"{key}*" if f"{key}*" in (each.casefold() for each in _GEOMETRY_CLASSES) else key
