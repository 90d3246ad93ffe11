"""From what the user names (slides, folders and lists) to slides, each of them once."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from sectio.cohort.lists import LIST_SUFFIXES, read_list
from sectio.errors import SectioError
from sectio.exports.ledger import Ledger, locate
from sectio.exports.publishing import STATE
from sectio.exports.record import RECORD
from sectio.exports.saved import OUTLINE_FILES
from sectio.slides.formats import DICOM_SUFFIXES, SLIDE_SUFFIXES, companions, dicom_series

SHARED_EXPORT_FOLDERS = ("trident", "clam")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir")
# Unlike Path.is_dir, this does not raise where access is denied.
_is_folder = os.path.isdir


@dataclass(frozen=True)
class SlideInput:
    path: Path
    """Absolute."""
    name: str
    """The file's name, under its subfolders in the folder that was given."""
    um_per_px: float | None = None
    """Replaces the file's pixel size."""
    size_bytes: int = 0
    modified_ns: int = 0
    problem: str = ""
    """Why the slide cannot even be tried."""


def is_single_slide(inputs: Sequence[Path]) -> bool:
    return len(inputs) == 1 and not _is_folder(inputs[0]) and inputs[0].suffix.lower() not in LIST_SUFFIXES


def find_slides(inputs: Sequence[Path]) -> list[SlideInput]:
    """In the order of their paths. A slide that is missing is listed with its `problem`; a bad list raises."""
    named = [entry for given in inputs for entry in _expand(given)]
    folders = sum(_is_folder(path) for path, _ in named)
    finder = _Finder()
    slides: dict[str, SlideInput] = {}
    for given, um_per_px in named:
        path = Path(os.path.abspath(given))  # noqa: PTH100 (resolve would rename a link after its target)
        for slide in finder.find(path, keep_folder_name=folders > 1):
            first = slides.setdefault(identity := os.path.realpath(slide.path), slide)
            if um_per_px is not None:
                if first.um_per_px not in (None, um_per_px):
                    raise SectioError(f"{slide.path} is listed with both {first.um_per_px} and {um_per_px} µm/px.")
                slides[identity] = replace(first, um_per_px=um_per_px)
    if not slides:
        raise SectioError(
            f"No slide in {', '.join(map(str, inputs))}. Slides end in {', '.join(sorted(SLIDE_SUFFIXES))}, "
            "and Sectio's own output does not count."
        )
    return sorted(slides.values(), key=lambda slide: slide.path)


def _expand(given: Path) -> list[tuple[Path, float | None]]:
    if given.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise SectioError(f"{given} is a workbook. Save the list of slides as 'CSV UTF-8'.")
    return read_list(given) if given.suffix.lower() in LIST_SUFFIXES and not given.is_dir() else [(given, None)]


class _Finder:
    """Remembers each folder's ledger and DICOM series, since thousands of slides may share a folder."""

    def __init__(self) -> None:
        self._written = cache(_written_files)
        self._series = cache(_dicom_slides)

    def find(self, path: Path, keep_folder_name: bool) -> Iterator[SlideInput]:
        if _is_folder(path):
            mrxs = [file for suffix in (".mrxs", ".MRXS") if (file := Path(f"{path}{suffix}")).is_file()]
            if not mrxs:
                yield from self._walk(path, path.parent if keep_folder_name else path, set())
                return
            path = mrxs[0]
        if not self._is_output(path):
            yield self._describe(path, path.name)

    def _walk(self, folder: Path, start: Path, visited: set[Path]) -> Iterator[SlideInput]:
        if (real := folder.resolve()) in visited:
            return
        visited.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if entry.name[0] != "." and entry.name not in _SYSTEM_FOLDERS]
        except OSError as error:
            name = folder.relative_to(start).as_posix() if folder != start else folder.name
            yield SlideInput(folder, name, problem=f"The folder cannot be read: {error.strerror}.")
            return
        folders = {Path(entry) for entry in entries if _is_folder(entry)}
        files = {Path(entry) for entry in entries if entry.name.lower().endswith(tuple(SLIDE_SUFFIXES))} - folders
        parts = {part for file in files for part in self._files_of(file)[1:]}
        for file in sorted(files - parts):
            if not self._is_output(file):
                yield self._describe(file, file.relative_to(start).as_posix())
        for subfolder in sorted(folders - {part.parent for part in parts}):
            yield from self._walk(subfolder, start, visited)

    def _files_of(self, path: Path) -> list[Path]:
        """The files that make up a slide, first the one to open."""
        try:
            if path.suffix.lower() in DICOM_SUFFIXES:
                return self._series(path.parent).get(path, [path])
            return [path, *companions(path)]
        except OSError:
            return [path]

    def _describe(self, path: Path, name: str) -> SlideInput:
        files = self._files_of(path)
        try:
            stats = [file.stat() for file in files]
        except FileNotFoundError as error:
            return SlideInput(path, name, problem=f"There is no file {error.filename}.")
        except OSError as error:
            return SlideInput(path, name, problem=f"{error.filename} cannot be read: {error.strerror}.")
        size, modified = sum(stat.st_size for stat in stats), max(stat.st_mtime_ns for stat in stats)
        return SlideInput(files[0], name, size_bytes=size, modified_ns=modified)

    def _is_output(self, path: Path) -> bool:
        return any(
            path in self._written(folder) or (folder.name in SHARED_EXPORT_FOLDERS and (folder.parent / STATE).is_dir())
            for folder in path.parents
        )


def _written_files(folder: Path) -> set[Path]:
    names = Ledger.read(folder).names()
    # A copy may have left the hidden ledger behind.
    if os.path.lexists(folder / RECORD):
        names.update(OUTLINE_FILES)
    return {locate(folder, name) for name in names}


def _dicom_slides(folder: Path) -> dict[Path, list[Path]]:
    """For each DICOM file, the files of its series, the largest first."""
    series: dict[str | Path, list[Path]] = {}
    files = [file for file in folder.iterdir() if file.suffix.lower() in DICOM_SUFFIXES and file.is_file()]
    for file in sorted(files, key=lambda file: (-file.stat().st_size, file)):
        series.setdefault(dicom_series(file) or file, []).append(file)
    return {file: members for members in series.values() for file in members}
