"""Exports from saved results, or from GeoJSON corrected in QuPath, without segmenting again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from sectio.cohort.inputs import SlideInput
from sectio.cohort.job import Job, Recipe
from sectio.cohort.layout import assign_folders, find_results
from sectio.errors import SectioError
from sectio.exports.corrected import outlines_from
from sectio.exports.formats import write_exports
from sectio.exports.geojson import ANNOTATIONS, read_objects
from sectio.exports.job import ExportJob, flat_names
from sectio.exports.outlines import Outlines
from sectio.exports.publishing import STATE, Draft
from sectio.exports.record import RECORD, Record, read_record
from sectio.exports.saved import annotations_edited, load_result
from sectio.progress import Progress
from sectio.slides.files import open_slide


@dataclass(frozen=True)
class Task:
    annotations: Path
    job: Job
    """`job.saved` is the slide's result, if it has one."""
    is_saved: bool = False
    """Whether `annotations` is the result's own file."""


def plan(source: Path, out: Path | None, slides: Sequence[SlideInput], recipe: Recipe) -> list[Task]:
    """`source` is an output folder or a part of one, a GeoJSON file, or a folder of them."""
    source = source.resolve()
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
    return _plan_corrected(files, out.absolute(), slides, recipe)


def run_task(task: Task, progress: Progress) -> list[str]:
    """Write and publish one slide's exports in its claimed output folder. Returns notices for the user."""
    job, record = task.job, task.job.saved
    if not job.slide.path.exists():
        raise SectioError(f"The slide is no longer at {job.slide.path}. Say where it is with --slides.")
    um_per_px = record.frame.um_per_px_x if record and record.slide.pixel_size_from != "file" else job.slide.um_per_px
    draft = Draft(job.out, job.folder)
    with open_slide(job.slide.path, um_per_px, job.recipe.fallback_um_per_px) as slide:
        if record and slide.frame != record.frame:
            raise SectioError(f"{job.slide.path} differs in size or scale from the slide that was segmented.")
        notices: list[str] = []
        if (
            record
            and task.is_saved
            and task.annotations.is_file()
            and not annotations_edited(task.annotations.parent, record)
        ):
            outlines = Outlines.of(load_result(task.annotations.parent))
        else:
            keep_pen = record is not None and record.options.keep_pen
            outlines, notices = outlines_from(read_objects(task.annotations), slide.frame, keep_pen)
        for name in job.formats:
            with draft.part(name, job.stamp()) as root:
                settings = job.recipe.export_settings
                write_exports([name], ExportJob(slide, outlines, root, job.folder, job.flat_name, settings, progress))
    draft.publish()
    return notices


def _plan_saved(source: Path, out: Path | None, slides: Sequence[SlideInput], recipe: Recipe) -> list[Task]:
    nearest = source.parent if (source / RECORD).is_file() else source
    root = next((folder for folder in (nearest, *nearest.parents) if (folder / STATE).is_dir()), nearest)
    results = find_results(root)
    flat = flat_names(results)
    if out and out.resolve() != root and find_results(out):
        raise SectioError(f"{out} holds the results of another run. Choose another output folder.")
    for path in source.rglob(RECORD):
        if path.parent.relative_to(root).as_posix() not in results and (path.parent / ANNOTATIONS).exists():
            read_record(path.parent)  # Raises the reason why it is unreadable.
    tasks = []
    for folder, record in results.items():
        if (root / folder).is_relative_to(source):
            job = Job(
                _locate(record, slides), (out or root).absolute(), folder, flat[folder], recipe, recipe.formats, record
            )
            tasks.append(Task(root / folder / ANNOTATIONS, job, is_saved=True))
    if not tasks:
        raise SectioError(f"{source} holds no results of Sectio.")
    return tasks


def _plan_corrected(files: Sequence[Path], out: Path, slides: Sequence[SlideInput], recipe: Recipe) -> list[Task]:
    results = find_results(out)
    if slides:
        folders = assign_folders(slides, out, results)
    else:
        folders = {folder: _locate(record, slides) for folder, record in results.items()}
    by_name = _by_name({folder: slide.name for folder, slide in folders.items()})
    chosen: dict[str, Path] = {}
    for file in files:
        # For an image of a project, QuPath proposes names such as "slide.svs - Series 0".
        names = file.stem.casefold(), file.stem.casefold().rpartition(" - ")[0]
        matches = (
            list(folders) if len(files) == len(slides) == 1 else by_name.get(names[0]) or by_name.get(names[1], [])
        )
        if len(matches) != 1:
            raise SectioError(
                f"{'Several slides are' if matches else 'No slide is'} named like {file.name}. "
                "Name the file after its slide, or give the slide with --slides."
            )
        if chosen.setdefault(matches[0], file) != file:
            raise SectioError(f"Both {chosen[matches[0]]} and {file} belong to one slide. Keep one.")
    flat = flat_names({*results, *chosen})
    return [
        Task(file, Job(folders[folder], out, folder, flat[folder], recipe, recipe.formats, results.get(folder)))
        for folder, file in chosen.items()
    ]


def _locate(record: Record, slides: Sequence[SlideInput]) -> SlideInput:
    """Where the user says that the slide is now, or else where it was."""
    name = PurePosixPath(record.slide.name).name
    moved = [slide for slide in slides if slide.path.name == name and slide.size_bytes == record.slide.size_bytes]
    moved = [slide for slide in moved if slide.name == record.slide.name] or moved
    recorded = SlideInput(Path(record.slide.path), record.slide.name)
    return replace(recorded, path=moved[0].path) if len(moved) == 1 else recorded


def _by_name(slide_names: Mapping[str, str]) -> dict[str, list[str]]:
    """Slides' folders, by each name that a GeoJSON file of theirs may have."""
    folders: dict[str, list[str]] = {}
    for folder, slide_name in slide_names.items():
        path = PurePosixPath(slide_name.casefold())
        for name in {path.name, path.stem, path.stem.removesuffix(".ome")}:
            folders.setdefault(name, []).append(folder)
    return folders


def _is_geojson(path: Path) -> bool:
    return path.suffix.lower() in (".geojson", ".json") and not path.name.startswith(".") and path.is_file()
