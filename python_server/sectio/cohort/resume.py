"""What earlier runs have left in an output folder, and what remains to do. Nothing that they computed is lost."""

import ast
import itertools
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sectio.cohort import identity
from sectio.cohort.inputs import SlideInput, name_parts
from sectio.cohort.lists import Say
from sectio.cohort.slide_job import BY_USER, Job, Setup, code_sha256
from sectio.errors import SectioError
from sectio.exports import ExportSettings, need_blur
from sectio.exports.publishing import Draft, Ledger, Part, check_replaceable, locate
from sectio.options import Options
from sectio.result import Record
from sectio.result.geojson import ANNOTATIONS
from sectio.result.storage import BARE_SLIDE, OUTLINE_FILES, RECORD, annotations_edited, sha256_of, write_record


class Shelf:
    """The results in a claimed output folder. A result follows its slide to a new path, name and folder."""

    def __init__(self, out: Path, say: Say) -> None:
        self._out, self._say = out, say
        aside = identity.find_results(out / identity.REPLACED)
        self._results = identity.find_results(out) | {f"{identity.REPLACED}/{key}": aside[key] for key in aside}
        self.former_names: dict[str, str] = {}
        """By the new name. Empty for a slide that the tables did not list."""
        self.has_changed = False

    def listed(self) -> dict[str, Record]:
        return {folder: record for folder, record in self._results.items() if identity.is_listed(folder)}

    def place(self, slides: Sequence[SlideInput], reserved_names: Collection[str]) -> dict[str, SlideInput]:
        """Each slide, with a name of its own, by its folder."""
        known = identity.recognise(slides, self._results)
        for folder in identity.displaced(slides, self._results, {folder for folder, _ in known.values()}):
            self._set_aside(folder)

        placed, homeless = {}, []
        for index, slide in enumerate(slides):
            folder, slide = known.get(index, ("", slide))
            source = self._results[folder].source if folder else None
            if source and identity.is_listed(folder) and identity.keeps_name(slide, source):
                placed[folder] = replace(slide, name=source.name)
            else:
                homeless.append((folder, slide))
        leaving = {folder for folder, _ in homeless}
        taken = {record.source.name for folder, record in self.listed().items() if folder not in leaving}
        named = identity.name_apart([slide for _, slide in homeless], {*taken, *reserved_names})
        free = identity.free_folders(named, self._out, self._results)
        for (old, _), slide, new in zip(homeless, named, free, strict=True):
            self.former_names[slide.name] = self._rename(old, slide) if old and identity.is_listed(old) else ""
            stays = old.casefold() == identity.stem_of(slide).casefold()
            placed[old if old and (stays or not self._move(old, new)) else new] = slide
        for folder, slide in placed.items():
            self._follow(folder, slide)
        return placed

    def _rename(self, folder: str, slide: SlideInput) -> str:
        """Returns the former name. The patch lists that go by it are removed, and noted as outdated."""
        source, stamps = self._results[folder].source, {}
        self._say(f"{source.name} is now {slide.name}, and keeps its result.")
        if name_parts(source.path)[-1] != name_parts(slide.path)[-1]:
            for name, stamp in self._shared_exports(folder).items():
                stamps[name] = "" if stamp.endswith(BY_USER) else f"{stamp} outdated"
                if not stamps[name]:
                    self._say(f"Its {name} export followed your corrections, so make it again with sectio export.")
        remove_exports(self._out, folder, stamps)
        self.has_changed = True
        return source.name

    def _shared_exports(self, folder: str) -> dict[str, str]:
        """The stamps of those outside the slide's folder, by format."""
        parts = Ledger.read(self._out / folder).parts
        return {name: part.settings for name, part in parts.items() if any(file[:3] == "../" for file in part.files)}

    def _set_aside(self, folder: str) -> None:
        name = self._results[folder].source.name
        # Its patch lists would pass for the new slide's.
        remove_exports(self._out, folder, dict.fromkeys(self._shared_exports(folder), ""))
        places = (f"{identity.REPLACED}/{number}/{Path(folder).name}" for number in itertools.count(1))
        if self._move(folder, place := next(each for each in places if not (self._out / each).exists())):
            self._say(f"{name} is not the file that it was. The earlier one's result is kept in {self._out / place}.")

    def _move(self, old: str, new: str) -> bool:
        """False for a folder that holds other slides' too, which stays."""
        if any(folder.startswith(f"{old}/") for folder in self._results) or new.startswith(f"{old}/"):
            return False
        source, target = self._out / old, self._out / new
        ledger = Ledger.read(source)

        def rebased(part: Part) -> Part:
            names = [
                os.path.relpath(locate(source, name), target) if name[:3] == "../" else name for name in part.files
            ]
            files = {Path(name).as_posix(): digest for name, digest in zip(names, part.files.values(), strict=True)}
            return Part(settings=part.settings, files=files)

        try:
            if target.is_dir():
                target.rmdir()
            os.renames(source, target)
        except OSError as error:
            raise SectioError(
                f"{source} cannot be moved to {target} ({error.strerror}). Close what is open in it, and run again."
            ) from error
        parts = {name: rebased(part) for name, part in ledger.parts.items()}
        Ledger(parts=parts, unsettled=tuple(map(rebased, ledger.unsettled))).write(target)
        self._results[new] = self._results.pop(old)
        self.has_changed = True
        return True

    def _follow(self, folder: str, slide: SlideInput) -> None:
        """The record says where the slide is now, since later exports read its pixels."""
        record, path = self._results.get(folder), self._out / folder
        if not record or not slide.size_bytes:
            return
        # Without a fingerprint, the time is the only sign that the file may have changed.
        time = slide.modified_ns if record.source.fingerprint else record.source.modified_ns
        source = replace(record.source, path=slide.path, name=slide.name, size_bytes=slide.size_bytes, modified_ns=time)
        if source != record.source:
            self._results[folder], draft = replace(record, source=source), Draft(self._out, folder)
            if Ledger.read(path).may_replace(path, RECORD):
                with draft.part("record") as root:
                    write_record(self._results[folder], root / folder)
                draft.publish()


def remove_exports(out: Path, folder: str, stamps: Mapping[str, str]) -> None:
    """Of each format, the files go unless the user has edited them, and the ledger keeps just this stamp."""
    if parts := {name: Part(settings=stamp, files={}) for name, stamp in stamps.items()}:
        Draft(out, folder, parts).publish()


def what_is_left(job: Job, record: Record | None, check: Callable[[Options], Setup], say: Say) -> Job:
    """The job without what is done, and with what earlier runs had asked for and is now outdated.

    Raises `SectioError` if it is certain to fail, so that no time is spent on it.
    """
    if job.slide.problem:
        raise SectioError(job.slide.problem)
    folder, options, setup = job.out / job.folder, job.recipe.options, check(job.recipe.options)
    if record and record.source.pixel_size_from == "fallback" and job.recipe.fallback_um_per_px is None:
        job = replace(job, recipe=replace(job.recipe, fallback_um_per_px=record.frame.um_per_px_x))
    if record and all((folder / name).exists() for name in OUTLINE_FILES) and _same_choices(job, record, setup):
        is_current = (record.sectio_version, record.code_sha256) == (setup.version, code_sha256())
        if not is_current and record.source.modified_ns == job.slide.modified_ns and annotations_edited(folder, record):
            say(f"{job.slide.name} keeps its result from Sectio {record.sectio_version}, since you have corrected it.")
            is_current = True
        if is_current:
            job = replace(job, saved=record, annotations=folder / ANNOTATIONS)
    if not job.saved:
        check_replaceable(folder, (*OUTLINE_FILES, RECORD))
        if record and record.options.tumor_model and not options.tumor_model:
            options = replace(options, tumor_model=record.options.tumor_model, tta=record.options.tta)
            try:
                check(options)
            except SectioError as error:
                raise SectioError(f"It must be scored again, so name a model with --tumor-model. {error}") from None
    job = plan_exports(job, say)
    blur = options.blur or need_blur({**job.renewals, **job.recipe.exports}) or bool(record and record.options.blur)
    return replace(job, recipe=replace(job.recipe, options=replace(options, blur=blur)))


def _same_choices(job: Job, record: Record, setup: Setup) -> bool:
    """A model counts by its content, not by its path. Neither the device counts, nor what is not asked for."""
    asked = job.recipe.options
    made = replace(record.options, model=asked.model, tumor_model=asked.tumor_model, device=asked.device)
    made = made if asked.tumor_model else replace(made, tta=asked.tta)
    if made.blur or record.options.tumor_model:
        made = replace(made, blur=asked.blur)
    used, origin = {record.frame.um_per_px_x, record.frame.um_per_px_y}, record.source.pixel_size_from
    given = job.slide.um_per_px
    if given is None and origin == "fallback":
        given = job.recipe.fallback_um_per_px
    return (
        made == asked
        and {model.sha256 for model in setup.models} <= {model.sha256 for model in record.models}
        and (origin == "file" if given is None else used == {given})
    )


def plan_exports(job: Job, say: Say, anew: bool = False) -> Job:
    """The job with the earlier exports that are outdated and, unless they are wanted `anew`, without those done."""
    folder, asked, renewals = job.out / job.folder, dict(job.recipe.exports), {}
    ledger, gains_blur = Ledger.read(folder), _gains_blur(job)
    if anew and not gains_blur:
        return job
    sha256 = sha256_of(job.annotations) if job.annotations and not gains_blur else ""
    for name, part in ledger.parts.items():
        if not (earlier := _settings_in(part.settings)) or (name in asked and (anew or asked[name] != earlier)):
            continue
        if part.settings.endswith(f" {BY_USER}"):
            asked.pop(name, None)
            if not sha256:
                say(f"{job.slide.name} keeps its {name} export, which follows your corrections.")
        elif sha256 and part.settings == job.stamp(earlier, sha256):
            if all(locate(folder, file).exists() for file in part.files):
                asked.pop(name, None)
        elif name not in asked and all(ledger.may_replace(folder, file) for file in part.files):
            renewals[name] = earlier
        elif name not in asked:
            say(f"{job.slide.name} keeps its outdated {name} export, since you have edited it.")
    return replace(job, recipe=replace(job.recipe, exports=asked), renewals=renewals, gains_blur=gains_blur)


def _gains_blur(job: Job) -> bool:
    """Only a result that can be drawn again, and of which the user has edited nothing. Scores came with their blur."""
    saved, folder = job.saved, job.out / job.folder
    if not saved or saved.options.blur or saved.tumor or job.is_users or not need_blur(job.recipe.exports):
        return False
    ledger, files = Ledger.read(folder), (*OUTLINE_FILES, BARE_SLIDE, RECORD)
    return all((folder / name).exists() and ledger.may_replace(folder, name) for name in files)


def _settings_in(stamp: str) -> ExportSettings | None:
    """None for a part that is no export, or one with settings that this version lacks."""
    try:
        call: Any = ast.parse(stamp[stamp.rindex("ExportSettings(") : stamp.rindex(")") + 1], mode="eval").body
        return ExportSettings(**{each.arg: ast.literal_eval(each.value) for each in call.keywords})
    except (ValueError, SyntaxError, TypeError):
        return None
