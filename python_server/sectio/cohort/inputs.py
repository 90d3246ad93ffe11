"""From what the user names (slides, URLs, folders and lists) to slides, each of them once."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePath
from urllib.parse import unquote

from sectio.cohort.lists import Listed, Say, read_list
from sectio.errors import SectioError
from sectio.exports import PATCH_FORMATS
from sectio.exports.publishing import STATE, Ledger, locate
from sectio.result import Source
from sectio.result.storage import BARE_SLIDE, OUTLINE_FILES, RECORD
from sectio.slides.files import count_scans
from sectio.slides.formats import READ_SUFFIXES, filesystem_of, is_url, redact, slide_files, walk_slides
from sectio.slides.slide import PLAUSIBLE_RANGE, is_plausible

READING_THREADS = 8
_LIST_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# Unlike Path.is_dir, this does not raise where access is denied.
_is_folder = os.path.isdir


@dataclass(frozen=True)
class SlideInput(Source):
    """A slide to work on. Its fingerprint is empty until it is needed."""

    url: str = field(default="", repr=False)
    """Whole, and so never shown or stored."""
    um_per_px: float | None = None
    """Replaces the file's pixel size."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The list's further cells, `case` among them."""
    problem: str = ""
    """Why the slide cannot even be tried."""

    @property
    def key(self) -> tuple[str, int | None]:
        """No other slide of a run has it."""
        return self.url or self.path, self.region

    @property
    def location(self) -> Path | str:
        """What to open."""
        return self.url or (Path(self.path) if len(self.path) < 200 else unlimited(self.path))


def unlimited(path: str | Path) -> Path:
    """Absolute, and on Windows in the form that may have over 260 characters."""
    text = os.path.abspath(path)  # noqa: PTH100 (resolve would rename a link after its target)
    if os.name == "nt" and not text.startswith(("\\\\?\\", "\\\\.\\")):
        text = "\\\\?\\" + (f"UNC{text[1:]}" if text.startswith("\\\\") else text)
    return Path(text)


def resolved(path: str | Path) -> Path:
    """With links followed, where the disk can say where they lead."""
    try:
        return Path(os.path.realpath(unlimited(path)))
    except (OSError, UnicodeError):
        return unlimited(path)


def plain(text: object) -> str:
    """With the paths in it as users write them."""
    return str(text).replace("\\\\?\\UNC\\", "\\\\").replace("\\\\?\\", "")


def name_parts(path: str) -> list[str]:
    """The folders and the file name of a path or URL."""
    if not is_url(path):
        return list(PurePath(path).parts[1:])
    # Decoded, a URL's part could lead out of the output folder, or be no name at all on Windows.
    parts = (re.sub(r'[\x00-\x1f\\/:*?"<>|]', "_", unquote(part)).strip(". ") for part in path.split("/")[2:])
    return [part for part in parts if part] or ["slide"]


def is_list(given: str) -> bool:
    return not is_url(given) and given.lower().endswith(_LIST_SUFFIXES) and not _is_folder(unlimited(given))


def is_single_slide(inputs: Sequence[str]) -> bool:
    return len(inputs) == 1 and not is_list(inputs[0]) and not _is_folder(unlimited(inputs[0]))


def find_slides(inputs: Sequence[str], say: Say, um_per_px_alone: float | None = None) -> list[SlideInput]:
    """In the order of their paths. A missing slide is listed with its `problem`, unless it is the only input.

    Only such a slide's pixel size is replaced by `um_per_px_alone`.
    """
    if um_per_px_alone is not None and not is_plausible(um_per_px_alone):
        raise SectioError(f"--um-per-px must be {PLAUSIBLE_RANGE}, not {um_per_px_alone:g}.")
    alone = is_single_slide(inputs)
    named: list[Listed] = []
    for given in inputs:
        if given.lower().endswith(_WORKBOOK_SUFFIXES):
            raise SectioError(f"{given} is a workbook. Save the list of slides as 'CSV UTF-8'.")
        if is_list(given):
            named += read_list(unlimited(given), say)
        else:
            named.append(Listed(given, um_per_px_alone if alone else None, {}))
    several_folders = sum(_is_folder(unlimited(given)) for given, *_ in named) > 1
    written = cache(_written_files)
    slides: dict[str, SlideInput] = {}
    for given, um_per_px, columns in named:
        for slide in _expand(given, several_folders):
            if slide.url or not _is_output(unlimited(slide.path), written):
                key = slide.url or str(resolved(slide.path))
                slides[key] = _with_facts(slides.get(key, slide), um_per_px, columns)
    if not slides:
        raise SectioError(
            f"No slide in {', '.join(inputs)}. Slides end in {', '.join(sorted(READ_SUFFIXES))}, "
            "and Sectio's own output does not count."
        )
    with ThreadPoolExecutor(READING_THREADS) as threads:
        found = threads.map(_scans, sorted(slides.values(), key=lambda slide: name_parts(slide.path)))
        listed = [slide for scans in found for slide in scans]
    if alone and listed[0].problem:
        raise SectioError(listed[0].problem)
    return listed


def _expand(given: str, keep_folder_name: bool) -> Iterator[SlideInput]:
    if is_url(given):
        yield SlideInput(redact(given), name_parts(redact(given))[-1], url=given)
        return
    path = slide_files(start := unlimited(given))[0]
    # A folder may be one slide. That of a DICOM series is walked like any other, for what else it holds.
    if not _is_folder(start) or not path.is_relative_to(start) or start.suffix.lower() == ".zarr":
        yield SlideInput(plain(path), path.name)
        return
    for found in walk_slides(start):
        path = found if isinstance(found, Path) else Path(found.filename)
        name = path.relative_to(start.parent if keep_folder_name or path == start else start).as_posix()
        problem = "" if isinstance(found, Path) else f"The folder cannot be read: {found.strerror}."
        yield SlideInput(plain(path), name, problem=problem)


def _with_facts(slide: SlideInput, um_per_px: float | None, columns: Mapping[str, str]) -> SlideInput:
    """What one more line of a list says about the slide."""
    for before, now, unit in (
        (slide.um_per_px, um_per_px, " µm/px"),
        (slide.columns.get("case"), columns.get("case"), " as its case"),
    ):
        if before and now and before != now:
            raise SectioError(f"{slide.path} is listed with both {before} and {now}{unit}.")
    merged = {
        heading: "; ".join(filter(None, dict.fromkeys([slide.columns.get(heading), columns.get(heading)])))
        for heading in {**slide.columns, **columns}
    }
    return replace(slide, um_per_px=slide.um_per_px if um_per_px is None else um_per_px, columns=merged)


def with_size(slide: SlideInput) -> SlideInput:
    """With its files' size and time, or else with a `problem`. What is wrong with a URL, opening it says best."""
    if isinstance(location := slide.location, str):
        with suppress(Exception):
            filesystem, path = filesystem_of(location)
            return replace(slide, size_bytes=int(filesystem.size(path)))
        return slide
    try:
        stats = [file.stat() for file in slide_files(location)]
    except FileNotFoundError as error:
        return replace(slide, problem=f"There is no file {error.filename}.")
    except OSError as error:
        return replace(slide, problem=f"{error.filename} cannot be read: {error.strerror}.")
    except UnicodeError:
        return replace(slide, problem="This system's locale cannot spell the file's name. Use a UTF-8 locale.")
    size, modified = sum(stat.st_size for stat in stats), max(stat.st_mtime_ns for stat in stats)
    return replace(slide, size_bytes=size, modified_ns=modified)


def _scans(slide: SlideInput) -> list[SlideInput]:
    """The slide, once for each scan region that its file holds."""
    slide = slide if slide.problem else with_size(slide)
    if not slide.size_bytes or (count := count_scans(slide.location)) == 1:
        return [slide]
    return [replace(slide, name=f"{slide.name} scan {scan}", region=scan) for scan in range(1, count + 1)]


def _is_output(path: Path, written: Callable[[Path], set[Path]]) -> bool:
    return any(
        path in written(folder) or (folder.name in PATCH_FORMATS and _is_folder(folder.parent / STATE))
        for folder in path.parents
    )


def _written_files(folder: Path) -> set[Path]:
    names = Ledger.read(folder).names()
    # A copy may have left the hidden ledger behind.
    if os.path.lexists(folder / RECORD):
        names.update(OUTLINE_FILES, [BARE_SLIDE], (path.name for path in folder.glob("focus_*.jpg")))
    return {locate(folder, name) for name in names}
