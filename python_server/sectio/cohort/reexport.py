"""`sectio export`: jobs that start from saved results, or from GeoJSON corrected in QuPath, and segment nothing."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sectio.cohort import identity
from sectio.cohort.inputs import SlideInput, name_parts, resolved
from sectio.cohort.pools import Pool
from sectio.cohort.resume import Shelf, plan_exports, remove_exports
from sectio.cohort.run import Run, Summary, Watcher, work
from sectio.cohort.slide_job import BY_USER, Job, RunSettings
from sectio.errors import SectioError
from sectio.exports.csv_files import Entry, cell_text
from sectio.exports.patch_files import publish_slide_list
from sectio.exports.publishing import STATE, claim
from sectio.result import Record
from sectio.result.geojson import ANNOTATIONS
from sectio.result.storage import RECORD, read_record
from sectio.slides.formats import is_url
from sectio.tables import NO_VALUE, SLIDE_HEADINGS, read_table

_MOST_JOBS = 16
_WHOLE_SLIDE = 0


def find_jobs(source: Path, out: Path | None, slides: Sequence[SlideInput], recipe: RunSettings) -> list[Job]:
    """`source` is an output folder or a part of one, a GeoJSON file, or a folder of them."""
    source, out = resolved(source), out and resolved(out)
    if not source.exists():
        raise SectioError(f"There is no file or folder {source}.")
    if source.name in (ANNOTATIONS, RECORD) and (source.parent / RECORD).is_file():
        source = source.parent
    if (source / RECORD).is_file() or any(source.rglob(RECORD)):
        return _plan_saved(source, out, slides, recipe)
    files = [source] if source.is_file() else sorted(path for path in source.rglob("*") if _is_geojson(path))
    if not files:
        raise SectioError(f"{source} holds neither results of Sectio nor GeoJSON files.")
    if out is None:
        raise SectioError("Exports from GeoJSON need an output folder. Give it with -o.")
    return _plan_corrected(files, out, slides, recipe)


def keep_to(jobs: Sequence[Job], slides: Sequence[SlideInput]) -> tuple[list[Job], list[Entry]]:
    """The jobs of these slides, and a failure for each slide that has none."""
    wanted, planned = {slide.key for slide in slides}, {job.slide.key for job in jobs}
    reason = "It has no result here. Run sectio segment on it."
    failures = [Entry(slide.name, failure=slide.problem or reason) for slide in slides if slide.key not in planned]
    return [job for job in jobs if job.slide.key in wanted], failures


def leave_out(jobs: Sequence[Job], table: Path) -> list[Job]:
    """The jobs without the sections that the table names. A row without a section stands for its whole slide."""
    by_name = {_spelt(name): job.folder for job in jobs for name in (cell_text(job.slide.name), job.slide.name)}
    numbers: dict[str, set[int]] = {job.folder: set() for job in jobs}
    for row in read_table(table, {"slide": SLIDE_HEADINGS[::-1], "section": ("section",)}).rows:
        if (folder := by_name.get(_spelt(row["slide"]))) is None:
            raise row.error(f"'{row['slide']}' is not among the slides to export. Name it as slides.csv does.")
        text = row["section"].lower().removeprefix("section").strip()
        if text not in NO_VALUE and not re.fullmatch(r"[1-9]\d{0,5}([.,]0+)?", text):
            raise row.error(f"the section must be a number such as 2, or empty, not '{row['section']}'.")
        numbers[folder].add(_WHOLE_SLIDE if text in NO_VALUE else int(re.split("[.,]", text)[0]))
    return [replace(job, left_out=frozenset(numbers[job.folder])) for job in jobs]


def run_exports(jobs: Sequence[Job], only_these: bool, pool: Pool, watcher: Watcher) -> list[Entry]:
    """With `only_these`, CLAM's list of slides drops all others."""
    out, formats = jobs[0].out, jobs[0].recipe.exports
    with claim(out):
        wanted = [plan_exports(job, watcher.say, anew=True) for job in jobs if _WHOLE_SLIDE not in job.left_out]
        for job in (job for job in jobs if _WHOLE_SLIDE in job.left_out):
            remove_exports(out, job.folder, {name: job.stamp(settings, BY_USER) for name, settings in formats.items()})
        watcher.planned(len(wanted), 0)
        entries = []
        try:
            for entry in work(wanted, pool, _MOST_JOBS, watcher):
                entries.append(entry)
                watcher.finished(entry)
        finally:
            pool.close()
            if any(job.gains_blur for job in wanted):
                watcher.say("Blur was looked for first, and the results and their tables now have it too.")
                Summary(out, watcher.say).write(Run(), {}, Shelf(out, watcher.say))
        publish_slide_list(out, {job.flat_name for job in jobs} if only_these else None)
    return entries


def _plan_saved(source: Path, out: Path | None, slides: Sequence[SlideInput], recipe: RunSettings) -> list[Job]:
    nearest = source.parent if (source / RECORD).is_file() else source
    root = next((folder for folder in (nearest, *nearest.parents) if (folder / STATE).is_dir()), nearest)
    results = identity.find_results(root)
    if out and out != root and identity.find_results(out):
        raise SectioError(f"{out} holds the results of another run. Choose another output folder.")
    for path in source.rglob(RECORD):
        if path.parent.relative_to(root).as_posix() not in results and (path.parent / ANNOTATIONS).exists():
            read_record(path.parent)  # Raises the reason why it is unreadable.
    located = _locate(results, slides)
    flat = identity.flat_names(located, results)
    jobs = [
        Job(located[folder], out or root, folder, flat[folder], recipe, record, root / folder / ANNOTATIONS)
        for folder, record in results.items()
        if (root / folder).is_relative_to(source)
    ]
    if not jobs:
        raise SectioError(f"{source} holds no results of Sectio.")
    return jobs


def _plan_corrected(files: Sequence[Path], out: Path, slides: Sequence[SlideInput], recipe: RunSettings) -> list[Job]:
    results = identity.find_results(out)
    folders = _locate(results, slides)
    if slides:
        given = {slide.key for slide in slides}
        folders = {folder: slide for folder, slide in folders.items() if slide.key in given}
        given -= {slide.key for slide in folders.values()}
        new = [slide for slide in slides if slide.key in given]
        new = identity.name_apart(new, {record.source.name for record in results.values()})
        folders |= dict(zip(identity.free_folders(new, out, results), new, strict=True))
    by_name = _by_name(folders)
    chosen: dict[str, Path] = {}
    for file in files:
        # For an image of a project, QuPath proposes names such as "slide.svs - Series 0".
        name = _spelt(file.stem).casefold()
        named = by_name.get(name) or by_name.get(name.rpartition(" - ")[0], [])
        matches = list(folders) if len(files) == len(slides) == 1 else named
        if len(matches) != 1:
            raise SectioError(
                f"{'Several slides are' if matches else 'No slide is'} named like {file.name}. "
                "Name the file after its slide, or give the slide with --slides."
            )
        if chosen.setdefault(matches[0], file) != file:
            raise SectioError(f"Both {chosen[matches[0]]} and {file} belong to one slide. Keep one.")
    flat = identity.flat_names({folder: folders[folder] for folder in chosen}, results)
    return [
        Job(folders[folder], out, folder, flat[folder], recipe, results.get(folder), file, is_users=True)
        for folder, file in chosen.items()
    ]


def _locate(results: Mapping[str, Record], slides: Sequence[SlideInput]) -> dict[str, SlideInput]:
    """Each result's slide: the one with its content among `slides`, or else the file where it was."""
    found = dict(identity.recognise(slides, results).values())
    for folder, record in results.items():
        source = record.source
        if folder not in found:
            # Version 0.2.0 stored no fingerprint, and a copy may have another time.
            alike = [each for each in slides if not source.fingerprint and each.size_bytes == source.size_bytes]
            alike = [each for each in alike if name_parts(each.path)[-1] == name_parts(source.path)[-1]]
            alike = [each for each in alike if each.name == source.name] or alike
            recorded = SlideInput(source.path, source.name, url=source.path if is_url(source.path) else "")
            found[folder] = alike[0] if len(alike) == 1 else recorded
        found[folder] = replace(found[folder], name=source.name, region=source.region)
    return found


def _by_name(slides: Mapping[str, SlideInput]) -> dict[str, list[str]]:
    """Slides' folders, by each name that a GeoJSON file of theirs may have."""
    folders: dict[str, list[str]] = {}
    for folder, slide in slides.items():
        path = PurePosixPath(name_parts(slide.path)[-1].casefold())
        for name in {PurePosixPath(slide.name).name.casefold(), path.name, path.stem, path.stem.removesuffix(".ome")}:
            folders.setdefault(_spelt(name), []).append(folder)
    return folders


def _spelt(name: str) -> str:
    """Windows writes backslashes, and macOS splits an accent from its letter."""
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _is_geojson(path: Path) -> bool:
    return path.suffix.lower() in (".geojson", ".json") and not path.name.startswith(".") and path.is_file()
