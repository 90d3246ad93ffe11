"""What a format's writer is given, the part of a result that it is to export, and the one call that runs any writer."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from shapely import MultiPolygon
from shapely.affinity import translate

from sectio.errors import SectioError
from sectio.exports import PATCH_FORMATS, ExportSettings
from sectio.geometry.polygons import clean, unite
from sectio.progress import Progress
from sectio.result import Result
from sectio.result.classes import BLUR, IGNORE
from sectio.slides.files import FileSlide


@dataclass(frozen=True)
class ExportJob:
    slide: FileSlide
    result: Result
    root: Path
    """The output folder."""
    name: str
    """The slide's own folder, as a path from `root`."""
    flat_name: str
    """The slide's name in folders that all slides share."""
    settings: ExportSettings
    progress: Progress
    say: Callable[[str], None]

    def new_file(self, *parts: str) -> Path:
        """A path under `root`, whose folder exists."""
        path = self.root.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def uncropped(self, outline: MultiPolygon) -> MultiPolygon:
        """From QuPath's coordinates to those of the file's whole level 0, which every other tool here uses."""
        return clean(translate(outline, self.slide.frame.origin_x, self.slide.frame.origin_y))


def write_export(name: str, job: ExportJob) -> None:
    # Their libraries are slow to import, and most runs export nothing.
    from sectio.exports import asap, mask, patch_files, section_images

    writers = {
        "mask": mask.write_masks,
        "trident": patch_files.write_trident,
        "clam": patch_files.write_clam,
        "webdataset": patch_files.write_shards,
        "asap": asap.write_asap,
        "sections": section_images.write_sections,
        "stacks": section_images.write_stacks,
    }
    job.progress(f"Exporting {name}", 0.0)
    writers[name](replace(job, result=chosen(job.result, job.settings, name in PATCH_FORMATS)))


def chosen(result: Result, settings: ExportSettings, for_patches: bool) -> Result:
    """What the settings keep. Where a piece has lost its best cut, the one with the most usable tissue stands in."""
    if settings.best_only:
        best = [max(cuts, key=lambda cut: (cut.best, cut.usable_area_mm2)).number for cuts in result.pieces.values()]
        result = without(result, {each.number for each in result.sections if not each.best}.difference(best))
    if settings.keep_blur and for_patches:
        result = replace(result, marks={name: mark for name, mark in result.marks.items() if name != BLUR})
    return result


def without(result: Result, numbers: Collection[int]) -> Result:
    """With these sections marked to be ignored. The others keep their numbers."""
    if unknown := set(numbers) - {section.number for section in result.sections}:
        raise SectioError(f"There is no section {min(unknown)} to leave out.")
    if not numbers:
        return result
    gone = [section.geometry for section in result.sections if section.number in numbers]
    marks = {**result.marks, IGNORE: unite([*gone, result.marks.get(IGNORE, MultiPolygon())])}
    return replace(result, sections=tuple(each for each in result.sections if each.number not in numbers), marks=marks)
