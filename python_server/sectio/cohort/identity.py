"""Which result is whose. A slide is known by its content, and no two slides share a name or a folder in any run."""

import hashlib
import itertools
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sectio.cohort.inputs import READING_THREADS, SlideInput, name_parts, resolved, unlimited
from sectio.errors import SectioError, SlideError
from sectio.exports import PATCH_FORMATS
from sectio.exports.publishing import LEDGER, STATE
from sectio.result import Record, Source
from sectio.result.storage import RECORD, read_record
from sectio.slides.formats import filesystem_of, is_url, slide_files

REPLACED = f"{STATE}/replaced"
"""Keeps, outside the tables, the results of slides whose place another file has taken."""
_BLOCK = 8192
_BLOCKS, _REMOTE_BLOCKS = 128, 4


def fingerprint(slide: SlideInput) -> str:
    """A hash of the file's size and of 1 MB in evenly spread blocks, the first and the last among them.

    A scan's tiles differ from every other scan's, by noise if by nothing else, so a sample tells slides apart. Names
    and times do not count. Over a network each block costs a request, so four must do.
    """

    def starts(size: int, blocks: int) -> list[int]:
        return sorted({max(size - _BLOCK, 0) * index // (blocks - 1) for index in range(blocks)})

    if isinstance(location := slide.location, str):
        try:
            filesystem, path = filesystem_of(location)
            digest = hashlib.sha256(str(size := filesystem.size(path)).encode())
            for start in starts(size, _REMOTE_BLOCKS):
                digest.update(filesystem.cat_file(path, start, start + _BLOCK))
        except Exception as error:  # Each protocol has errors of its own, and their text may hold the URL's secrets.
            raise SlideError(f"The slide could not be fetched ({type(error).__name__}).") from None
        return digest.hexdigest()[:32]
    files, hashes = slide_files(location), []
    for file in files:
        part = hashlib.sha256(str(size := file.stat().st_size).encode())
        with file.open("rb", buffering=0) as stream:
            for start in starts(size, max(_BLOCKS // len(files), 4)):
                stream.seek(start)
                part.update(stream.read(_BLOCK))
        hashes.append(part.digest())
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()[:32]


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


def is_listed(folder: str) -> bool:
    return not folder.startswith(f"{REPLACED}/")


def recognise(slides: Sequence[SlideInput], results: Mapping[str, Record]) -> dict[int, tuple[str, SlideInput]]:
    """For the index of each slide that has a result: that result's folder, and the slide with its fingerprint.

    A file that has its recorded path, size and time is not read. Of several results with a slide's content, it gets
    the one made at its path, else one with its file name, else one whose own file is gone. So a copy under another
    name is a slide of its own while the original is there.
    """
    places = {(_real(each.source.path), each.source.region): key for key, each in results.items() if is_listed(key)}
    in_place = {i: key for i, each in enumerate(slides) if (key := places.get((_real(each.path), each.region)))}
    known = {
        index: (folder, replace(slides[index], fingerprint=results[folder].source.fingerprint))
        for index, folder in in_place.items()
        if _is_untouched(slides[index], results[folder].source)
    }
    spare: dict[tuple[int, int | None], dict[str, Source]] = defaultdict(dict)
    for folder in sorted(results.keys() - {folder for folder, _ in known.values()}):
        source = results[folder].source
        spare[source.size_bytes, source.region][folder] = source
    doubtful = [i for i, each in enumerate(slides) if i not in known and (each.size_bytes, each.region) in spare]
    with ThreadPoolExecutor(READING_THREADS) as threads:
        sampled = dict(zip(doubtful, threads.map(_with_fingerprint, [slides[i] for i in doubtful]), strict=True))
    paths = {_real(slide.path) for slide in slides}
    for is_near in (
        lambda slide, source: _real(source.path) == _real(slide.path),
        lambda slide, source: name_parts(source.path)[-1] == name_parts(slide.path)[-1],
        lambda slide, source: _real(source.path) in paths or not os.path.lexists(unlimited(source.path)),
    ):
        for index, slide in sampled.items():
            sources = spare[slide.size_bytes, slide.region]
            same = (folder for folder, each in sources.items() if _is_same(slide, each) and is_near(slide, each))
            if index not in known and (folder := next(same, "")):
                known[index] = folder, slide
                del sources[folder]
    # What cannot be read now keeps the result that was made at its path.
    for index, folder in in_place.items():
        slide, source = sampled.get(index, slides[index]), results[folder].source
        if index not in known and not slide.size_bytes and folder in spare[source.size_bytes, source.region]:
            del spare[source.size_bytes, source.region][folder]
            known[index] = folder, slide
    return known


def displaced(slides: Iterable[SlideInput], results: Mapping[str, Record], claimed: Collection[str]) -> list[str]:
    """The folders of results at whose path another slide lies now. Two URLs that look alike may differ in secret."""
    paths = {_real(slide.path) for slide in slides if slide.size_bytes and not slide.url}
    unclaimed = (folder for folder in results if folder not in claimed and is_listed(folder))
    return [folder for folder in unclaimed if _real(results[folder].source.path) in paths]


def keeps_name(slide: SlideInput, source: Source) -> bool:
    """Whether the recorded name is still true of the slide."""
    depth = source.name.count("/") + 1
    return name_parts(slide.path)[-depth:] == name_parts(source.path)[-depth:]


def name_apart(slides: Sequence[SlideInput], taken: Collection[str]) -> list[SlideInput]:
    """More of its path goes in front of each name that clashes, and if that runs out, a number behind it."""
    slides = list(slides)
    while True:
        counts = Counter([*taken, *(slide.name for slide in slides)])
        longer = [_with_parent(slide) if counts[slide.name] > 1 else slide for slide in slides]
        if longer == slides:
            break
        slides = longer
    used = set(taken)
    for index, slide in enumerate(slides):
        names = itertools.chain([slide.name], (f"{slide.name} ({number})" for number in itertools.count(2)))
        slides[index] = replace(slide, name=next(name for name in names if name not in used))
        used.add(slides[index].name)
    return slides


def free_folders(slides: Sequence[SlideInput], out: Path, taken: Iterable[str]) -> list[str]:
    """A folder for each slide that is no other slide's, and none of the user's."""
    parents = {str(parent) for slide in slides for parent in PurePosixPath(slide.name).parents}
    used, folders = {_folded(name) for name in (*taken, *parents, *PATCH_FORMATS)}, []
    for slide in slides:
        folders.append(next(name for name in _candidates(slide) if _folded(name) not in used and _is_free(out / name)))
        used.add(_folded(folders[-1]))
    return folders


def folder_name(file_name: str) -> str:
    """Without the suffix. Windows drops a folder's last dot or space, and a first dot would hide it."""
    return PurePosixPath(file_name).stem.strip(". ") or "slide"


def stem_of(slide: Source) -> str:
    """The folder that the slide gets if that is free."""
    name = folder_name(name_parts(slide.path)[-1]) + f"_scan_{slide.region}" * bool(slide.region)
    return str(PurePosixPath(slide.name).parent / name)


def flat_names(slides: Mapping[str, Source], results: Mapping[str, Record]) -> dict[str, str]:
    """By folder. TRIDENT and CLAM look for the file's present stem, whichever folder its result has.

    Slides that share a stem get their subfolders before it, or else go by their folder.
    """
    stems = {folder: stem_of(slides.get(folder) or results[folder].source) for folder in sorted({*results, *slides})}
    counts = Counter(map(_folded, stems.values()))
    paths = {folder: _as_text(stem if counts[_folded(stem)] == 1 else folder) for folder, stem in stems.items()}
    counts = Counter(path.name.casefold() for path in paths.values())
    flat = {folder: path.name for folder, path in paths.items() if counts[path.name.casefold()] == 1}
    taken = {name.casefold() for name in flat.values()}
    for folder in (folder for folder in paths if folder not in flat):
        names = ("__".join(paths[folder].parts) + "_" * more for more in itertools.count())
        flat[folder] = next(name for name in names if name.casefold() not in taken)
        taken.add(flat[folder].casefold())
    return flat


def _as_text(stem: str) -> PurePosixPath:
    """The name goes into HDF5, XML and CSV, which hold no stray bytes. Those are taken for Latin-1."""
    stem = re.sub("[\udc80-\udcff]", lambda stray: chr(ord(stray[0]) - 0xDC00), stem)
    return PurePosixPath(re.sub(r"(?i)(?<=[^/])\.ome$", "", re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "_", stem)))


def _candidates(slide: SlideInput) -> Iterator[str]:
    file = PurePosixPath(name_parts(slide.path)[-1])
    yield (stem := stem_of(slide))
    typed = f"{stem}_{file.suffix.strip('. ').lower()}".rstrip("_")
    yield typed
    yield from (f"{typed}_{number}" for number in itertools.count(2))


def _with_fingerprint(slide: SlideInput) -> SlideInput:
    try:
        return replace(slide, fingerprint=fingerprint(slide))
    except (SectioError, OSError) as error:
        return replace(slide, size_bytes=0, problem=str(error))


def _is_untouched(slide: SlideInput, source: Source) -> bool:
    """Version 0.2.0 stored no fingerprint, so there the path and the size must do."""
    same_time = source.modified_ns == slide.modified_ns or not source.fingerprint
    return not slide.url and source.size_bytes == slide.size_bytes and same_time


def _is_same(slide: SlideInput, source: Source) -> bool:
    if source.fingerprint:
        return source.fingerprint == slide.fingerprint
    return source.modified_ns == slide.modified_ns and not os.path.lexists(unlimited(source.path))


def _real(path: str) -> str:
    return path if is_url(path) else os.path.normcase(resolved(path))


def _with_parent(slide: SlideInput) -> SlideInput:
    parents = name_parts(slide.path)[: -slide.name.count("/") - 1]
    return replace(slide, name=f"{parents[-1]}/{slide.name}") if parents else slide


def _folded(name: str) -> str:
    """As the disks of macOS and Windows compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_free(folder: Path) -> bool:
    """Absent, empty, or Sectio's own with its result gone."""
    if not os.path.lexists(folder):
        return True
    with suppress(OSError):
        names = {path.name for path in folder.iterdir()}
        return names <= {f"{LEDGER}.new"} or (LEDGER in names and RECORD not in names)
    return False
