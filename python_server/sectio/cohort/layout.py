"""Which folder of the output each slide gets. No two slides share one, in this run or across runs."""

import itertools
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sectio.cohort.inputs import SHARED_EXPORT_FOLDERS, SlideInput
from sectio.errors import SectioError
from sectio.exports.ledger import LEDGER
from sectio.exports.publishing import STATE
from sectio.exports.record import RECORD, Record, read_record


def find_results(out: Path) -> dict[str, Record]:
    """The readable results under `out`, by their folder's path from it. Another run's folder inside is left out."""
    results = {}
    for parent, folders, files in os.walk(out):
        folders[:] = sorted(
            name for name in folders if name != STATE and not os.path.lexists(Path(parent, name, STATE))
        )
        if RECORD in files and Path(parent) != out:
            with suppress(SectioError):
                results[Path(parent).relative_to(out).as_posix()] = read_record(Path(parent))
    return results


def assign_folders(slides: Sequence[SlideInput], out: Path, results: Mapping[str, Record]) -> dict[str, SlideInput]:
    """Each slide, with a name of its own, by its folder. A slide that has a result keeps its name and folder."""
    slides = _rename_apart(slides, set())
    assigned = _recognise(slides, results)
    known = {slide.path for slide in assigned.values()}
    new = [slide for slide in slides if slide.path not in known]
    new = _rename_apart(new, {record.slide.name for record in results.values()})

    parents = {str(parent) for slide in new for parent in PurePosixPath(slide.name).parents}
    taken = {_folded(name) for name in (*results, *parents, *SHARED_EXPORT_FOLDERS)}
    for slide in new:
        folder = next(name for name in _candidates(slide.name) if _folded(name) not in taken and _is_free(out / name))
        taken.add(_folded(folder))
        assigned[folder] = slide
    return assigned


def _recognise(slides: Sequence[SlideInput], results: Mapping[str, Record]) -> dict[str, SlideInput]:
    """By path; or, where a result's slide has moved away, by file name and size."""
    by_path = {os.path.realpath(record.slide.path): folder for folder, record in results.items()}
    assigned = {folder: slide for slide in slides if (folder := by_path.get(os.path.realpath(slide.path)))}
    known = set(assigned.values())
    strangers = {(slide.name, slide.size_bytes): slide for slide in slides if slide not in known}
    for folder, record in results.items():
        if folder not in assigned and not os.path.lexists(record.slide.path):
            with suppress(KeyError):
                assigned[folder] = strangers.pop((record.slide.name, record.slide.size_bytes))
    return {folder: replace(slide, name=results[folder].slide.name) for folder, slide in assigned.items()}


def _rename_apart(slides: Sequence[SlideInput], taken: set[str]) -> list[SlideInput]:
    """Put more of its path in front of each name that clashes."""
    while True:
        counts = Counter([*taken, *(slide.name for slide in slides)])
        renamed = [_with_parent(slide) if counts[slide.name] > 1 else slide for slide in slides]
        if renamed == slides:
            return renamed
        slides = renamed


def _with_parent(slide: SlideInput) -> SlideInput:
    parents = slide.path.parts[1 : -len(PurePosixPath(slide.name).parts)]
    return replace(slide, name=f"{parents[-1]}/{slide.name}") if parents else slide


def _candidates(name: str) -> Iterator[str]:
    path = PurePosixPath(name)
    # Windows drops a folder's last dot or space, and a first dot would hide it.
    stem = str(path.parent / (path.stem.strip(". ") or "slide"))
    yield stem
    typed = f"{stem}_{path.suffix.strip('. ').lower()}".rstrip("_")
    yield typed
    yield from (f"{typed}_{number}" for number in itertools.count(2))


def _folded(name: str) -> str:
    """As the disks of macOS and Windows compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_free(folder: Path) -> bool:
    """Absent, empty, or Sectio's own with its result gone."""
    if not os.path.lexists(folder):
        return True
    with suppress(OSError):
        names = {path.name for path in folder.iterdir()}
        return not names or (LEDGER in names and RECORD not in names)
    return False
