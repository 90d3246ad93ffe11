"""A user's folder of slides, each beside a GeoJSON of its name or listed in a table, and its division by case."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Protocol, TypeVar

from sectio.errors import SectioError
from sectio.geometry.frames import RGB, Region
from sectio.result import Task
from sectio.slides.files import open_slide
from sectio.slides.formats import walk_slides
from sectio.tables import CASE_HEADINGS, NO_VALUE, PIXEL_SIZE_HEADINGS, SLIDE_HEADINGS, Headings, Row, read_table
from sectio.training.labels import Findings, LabelledSlide, read_labels, some

COLUMNS = {
    "slide": (*SLIDE_HEADINGS, "slide id", "slide name", "image name", "wsi", "name"),
    "case": (*CASE_HEADINGS, "case number", "case no", "patient", "patient id", "patient number", "patient no"),
    "tumor": (
        *(form.format(word) for form in ("{}", "has {}", "is {}", "{} present") for word in ("tumor", "tumour")),
        *("tumor (yes/no)", "tumour (yes/no)", "tumor (y/n)", "tumour (y/n)", "carcinoma", "cancer", "label"),
    ),
    "um_per_px": PIXEL_SIZE_HEADINGS,
}
_YES = ("yes", "y", "true", "1", "1.0", "1,0", "tumor", "tumour", "carcinoma", "cancer", "malignant", "positive")
_NO = ("no", "n", "false", "0", "0.0", "0,0", "no tumor", "no tumour", "benign", "normal", "negative")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
HELD_SHARE = 0.2
Item = TypeVar("Item", bound="OfCase")


class OfCase(Protocol):
    @property
    def case(self) -> str: ...


class ClosedSlide:
    """Its file is open only while it is read, since a data set may hold more slides than a process can keep open."""

    def __init__(self, path: Path, um_per_px: float | None, fallback_um_per_px: float | None) -> None:
        self._arguments = path, um_per_px, fallback_um_per_px
        with open_slide(*self._arguments) as slide:
            self.frame = slide.frame

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        with open_slide(*self._arguments) as slide:
            yield from slide.read(regions)


@dataclass(frozen=True)
class SlideFacts:
    """What a table says of a slide."""

    case: str = ""
    has_tumor: bool | None = None
    um_per_px: float | None = None


class SlideIndex:
    """Finds slides by name, with or without their suffix, in any letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_file: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name in names:
            stem = _key(name).rpartition(".")[0]
            for key in {_key(name), stem, stem.removesuffix(".ome")} - {""}:
                self._by_file[key.rpartition("/")[2]].append((key, name))

    def beside(self, name: str) -> list[str]:
        return sorted(found for key, found in self._by_file[_key(name).rpartition("/")[2]] if key == _key(name))

    def anywhere(self, name: str) -> list[str]:
        """Either path may lack leading folders, but p1/HE.svs is never p2/HE.svs."""
        wanted = _key(name)
        keys = self._by_file[wanted.rpartition("/")[2]]
        return self.beside(name) or sorted(n for k, n in keys if k.endswith(f"/{wanted}") or wanted.endswith(f"/{k}"))


def read_dataset(folder: Path, task: Task, fallback_um_per_px: float | None, findings: Findings) -> list[LabelledSlide]:
    """The slides that have labels for `task`. Whatever is wrong goes into `findings`."""
    if not folder.is_dir():
        raise SectioError(f"There is no folder {folder}.")
    files = slides_under(folder, findings)
    index = SlideIndex(files)
    annotations, table = _annotation_files(folder, index, findings), _find_table(folder)
    facts = read_facts(table, COLUMNS, index, findings) if table else {}
    slides, unlabelled = [], []
    for name, path in files.items():
        known = facts.get(name, SlideFacts())
        if name in annotations or (task == "tumor" and known.has_tumor is not None):
            with findings.about(name):
                labels = read_labels(annotations[name], findings) if name in annotations else []
                pixels = ClosedSlide(path, known.um_per_px, fallback_um_per_px)
                slides.append(LabelledSlide(name, known.case, pixels, labels, known.has_tumor))
        else:
            unlabelled.append(name)
    if unlabelled:
        findings.notices.append(f"Left out, as they have no labels: {some(unlabelled)}.")
    if not slides and not findings.problems:
        listed = f", and {table.name} has no column tumor with yes or no" if table and task == "tumor" else ""
        findings.problems.append(
            f"No slide in {folder} lies beside a GeoJSON of its name, such as a.svs and a.geojson{listed}."
        )
    return _with_cases(slides, findings)


def slides_under(folder: Path, findings: Findings) -> dict[str, Path]:
    """By their path within the folder."""
    found = list(walk_slides(folder))
    findings.problems += [f"{e.filename} cannot be read: {e.strerror}." for e in found if isinstance(e, OSError)]
    return {path.relative_to(folder).as_posix(): path for path in found if isinstance(path, Path)}


def read_facts(
    path: Path, headings: Headings, index: SlideIndex, findings: Findings, validating: bool = False
) -> dict[str, SlideFacts]:
    """By the name that `index` has for each row's slide.

    For `validating` saved results, the labels are required, and the table may list more slides than were run.
    """
    table = read_table(path, headings)
    if validating and "tumor" not in table.used:
        raise SectioError(
            f"{path} has no column '{headings['tumor'][0]}'. Name the one that says yes or no for each slide with "
            "--column, or give another table with --labels."
        )
    used = ", ".join(f"'{heading}' as {column}" for column, heading in table.used.items())
    unused = (
        f" Not used: {some([repr(heading) for heading in table.others])}." if table.others and not validating else ""
    )
    findings.notices.append(f"From {path.name}: {used}.{unused}")
    found: dict[str, SlideFacts] = {}
    missing, has_cases = [], any(row["case"] for row in table.rows)
    for row in table.rows:
        try:
            facts = facts_of(row)
            if not row["slide"]:
                raise row.error("it names no slide.")
            # A spreadsheet saves merged cells so, and one patient would pass for several.
            if has_cases and not row["case"] and (facts.has_tumor is not None or not validating):
                raise row.error("its case is empty, unlike others. Fill it in, or write n/a.")
            match index.anywhere(row["slide"]):
                case [] if validating:
                    missing.append(row["slide"])
                case []:
                    raise row.error(f"the slide '{row['slide']}' is missing.")
                case [slide] if found.setdefault(slide, facts) != facts:
                    raise row.error(f"{slide} was listed before, with other values.")
                case [_, _, *_] as several:
                    raise row.error(f"'{row['slide']}' could be any of {some(several)}.")
        except SectioError as error:
            findings.problems.append(str(error))
    if missing:
        findings.notices.append(f"Listed, but not among the results ({len(missing)}): {some(missing)}.")
    return found


def facts_of(row: Row) -> SlideFacts:
    case, answer = _key(row["case"]), _key(row["tumor"])
    # "None" could mean that there is no tumor, or that nobody knows.
    if answer not in (*_YES, *_NO, *NO_VALUE - {"none"}):
        raise row.error(f"tumor must be yes, no or empty, not '{row['tumor']}'.")
    has_tumor = None if answer in NO_VALUE else answer in _YES
    return SlideFacts("" if case in NO_VALUE else case, has_tumor, row.number("um_per_px"))


def _find_table(folder: Path) -> Path | None:
    """labels.csv, or else the folder's only table."""
    files = sorted(file for file in folder.iterdir() if file.name[0] not in ".~")
    named = [file for file in files if file.name.lower() in ("labels.csv", "labels.tsv", "labels.txt")]
    tables = named or [file for file in files if file.suffix.lower() in (".csv", ".tsv")]
    if len(tables) > 1:
        names = some([file.name for file in tables])
        raise SectioError(f"{folder} holds several tables ({names}). Name only the one with the labels labels.csv.")
    # Passed over, its cases would be lost, and one patient could be both learned from and held out.
    for file in () if tables else files:
        if file.suffix.lower() in _WORKBOOKS:
            raise SectioError(f"{file} is a workbook. Save it as labels.csv ('CSV UTF-8'), or move it elsewhere.")
    return tables[0] if tables else None


def _with_cases(slides: Sequence[LabelledSlide], findings: Findings) -> list[LabelledSlide]:
    """Without a stated case, slides that share a subfolder may share a patient, unless all of them share it."""
    folders = [PurePosixPath(slide.name).parent for slide in slides]
    by_folder = len(set(folders)) > 1
    if not all(slide.case for slide in slides):
        unit = "subfolder" if by_folder else "slide"
        findings.notices.append(f"Each {unit} counts as one case, unless labels.csv gives a slide's case.")
    return [
        replace(slide, case=slide.case or (f"{folder}/" if by_folder and folder.name else slide.name))
        for slide, folder in zip(slides, folders, strict=True)
    ]


def _key(name: str) -> str:
    """In a table that Sectio wrote, an apostrophe keeps a spreadsheet from running a name as a formula."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain.replace("\\", "/").removeprefix("'").removeprefix("./")


def _annotation_files(folder: Path, index: SlideIndex, findings: Findings) -> dict[str, Path]:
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


def divide(items: Sequence[Item], cases: set[str]) -> tuple[list[Item], list[Item]]:
    """Those of other cases, and those of `cases`."""
    return [each for each in items if each.case not in cases], [each for each in items if each.case in cases]


def held_out_cases(slides: Iterable[tuple[str, Iterable[str]]]) -> set[str]:
    """From each slide's case and the kinds of label that it has. The same cases always give the same choice.

    The choice covers as many kinds as it can, and never takes the last case of a kind away from training.
    """
    kinds: dict[str, set[str]] = defaultdict(set)
    for case, found in slides:
        kinds[case].update(found)
    if len(kinds) < 2:
        raise SectioError(
            "Training needs slides of at least two cases, since one is set aside to tell whether the model got better."
        )
    left = Counter(kind for found in kinds.values() for kind in found)
    candidates = sorted(kinds, key=lambda case: hashlib.sha256(case.encode(errors="replace")).digest())
    held: set[str] = set()
    covered: set[str] = set()
    while candidates := [case for case in candidates if case not in held and all(left[k] > 1 for k in kinds[case])]:
        case = max(candidates, key=lambda case: len(kinds[case] - covered))
        wanted = round(len(kinds) * (HELD_SHARE if kinds[case] <= covered else 2 * HELD_SHARE))
        if held and len(held) >= wanted:
            break
        held.add(case)
        covered |= kinds[case]
        left.subtract(kinds[case])
    if not held:
        rare = ", ".join(sorted(kind for kind, count in left.items() if count == 1))
        raise SectioError(f"No case can be set aside to judge the model by. Annotate a second case with: {rare}.")
    return held
