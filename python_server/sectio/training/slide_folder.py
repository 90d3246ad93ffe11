"""A user's folder of slides, each beside a QuPath GeoJSON of the same stem or listed in a table."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sectio.cohort.inputs import SlideInput, find_slides
from sectio.errors import SectioError
from sectio.geometry.frames import RGB, Region
from sectio.models.card import Task
from sectio.slides.files import open_slide
from sectio.training.annotation_file import read_labels
from sectio.training.examples import Example
from sectio.training.findings import Findings, some
from sectio.training.slide_table import SlideFacts, read_slide_table


class ClosedSlide:
    """Its file is open only while it is read, since a data set may hold more slides than a process can keep open."""

    def __init__(self, path: Path, um_per_px: float | None, fallback_um_per_px: float | None) -> None:
        self._arguments = path, um_per_px, fallback_um_per_px
        with open_slide(*self._arguments) as slide:
            self.frame = slide.frame

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        with open_slide(*self._arguments) as slide:
            yield from slide.read(regions)


def read_examples(folder: Path, task: Task, fallback_um_per_px: float | None, findings: Findings) -> list[Example]:
    """The slides that have labels for `task`. Whatever is wrong goes into `findings`."""
    slides = find_slides([folder])
    index = _Index(slides)
    annotations = _annotation_files(folder, index, findings)
    facts = _listed_facts(folder, index, findings)
    examples, unlabelled = [], []
    for slide in slides:
        known = facts.get(slide.name, SlideFacts())
        if slide.problem:
            findings.problems.append(f"{slide.name}: {slide.problem}")
        elif slide.name in annotations or (task == "tumor" and known.has_tumor is not None):
            try:
                labels = read_labels(annotations[slide.name], findings) if slide.name in annotations else []
                pixels = ClosedSlide(slide.path, known.um_per_px, fallback_um_per_px)
                examples.append(Example(slide.name, known.case, pixels, labels, known.has_tumor))
            except SectioError as error:
                findings.problems.append(f"{slide.name}: {error}")
        else:
            unlabelled.append(slide.name)
    if unlabelled:
        findings.notices.append(f"Left out, as they have no labels: {some(unlabelled)}.")
    if not examples and not findings.problems:
        findings.problems.append(
            f"No slide in {folder} lies beside a GeoJSON of its name, such as a.svs and a.geojson."
        )
    return _with_cases(examples, findings)


def _with_cases(examples: Sequence[Example], findings: Findings) -> list[Example]:
    """Without a stated case, slides that share a subfolder may share a patient, unless all of them share it."""
    folders = [PurePosixPath(example.name).parent for example in examples]
    by_folder = len(set(folders)) > 1
    if not all(example.case for example in examples):
        unit = "subfolder" if by_folder else "slide"
        findings.notices.append(f"Each {unit} counts as one case, unless labels.csv has the columns slide and case.")
    return [
        replace(example, case=example.case or (f"{folder}/" if by_folder and folder.name else example.name))
        for example, folder in zip(examples, folders, strict=True)
    ]


class _Index:
    """Finds slides by name, with or without their suffix, in any letter case."""

    def __init__(self, slides: Sequence[SlideInput]) -> None:
        self._paths: dict[str, set[str]] = defaultdict(set)
        self._bare: dict[str, set[str]] = defaultdict(set)
        for slide in slides:
            stem = _key(slide.name).rpartition(".")[0]
            for key in (_key(slide.name), stem, stem.removesuffix(".ome")):
                self._paths[key].add(slide.name)
                self._bare[key.rpartition("/")[2]].add(slide.name)

    def beside(self, name: str) -> list[str]:
        return sorted(self._paths.get(_key(name), ()))

    def anywhere(self, name: str) -> list[str]:
        return self.beside(name) or sorted(self._bare.get(_key(name).rpartition("/")[2], ()))


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\\", "/")).casefold().strip().removeprefix("./")


def _annotation_files(folder: Path, index: _Index, findings: Findings) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in sorted(folder.rglob("*.[gG][eE][oO][jJ][sS][oO][nN]")):
        name = file.relative_to(folder)
        if any(part.startswith((".", "__MACOSX")) for part in name.parts):
            continue
        match index.beside(name.with_suffix("").as_posix()):
            case []:
                findings.problems.append(f"{name} has no slide of the same name beside it.")
            case [slide] if slide in found:
                findings.problems.append(f"{slide} has two files of labels: {found[slide].name} and {file.name}.")
            case [slide]:
                found[slide] = file
            case several:
                findings.problems.append(f"{name} could belong to any of {some(several)}. Add the slide's suffix.")
    return found


def _listed_facts(folder: Path, index: _Index, findings: Findings) -> dict[str, SlideFacts]:
    found: dict[str, SlideFacts] = {}
    for row, facts in read_slide_table(folder, findings):
        match index.anywhere(row["slide"]):
            case []:
                findings.problems.append(str(row.error(f"the slide '{row['slide']}' is missing from {folder}.")))
            case [slide]:
                if found.setdefault(slide, facts) != facts:
                    findings.problems.append(str(row.error(f"{slide} was listed before, with other values.")))
            case several:
                findings.problems.append(str(row.error(f"'{row['slide']}' could be any of {some(several)}.")))
    return found
