"""One run over many slides: check the options, skip what is done, do the rest, and write the tables."""

import itertools
import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic import TypeAdapter

from sectio.cohort.identity import flat_names
from sectio.cohort.inputs import SlideInput, plain, unlimited
from sectio.cohort.lists import Say
from sectio.cohort.pools import Pool
from sectio.cohort.resume import Shelf, remove_exports, what_is_left
from sectio.cohort.slide_job import Job, RunSettings, Setup, run_job
from sectio.cohort.worker import DiskFullError, Supervisor, explain
from sectio.errors import SectioError
from sectio.exports.csv_files import Entry, tables
from sectio.exports.publishing import STATE, Draft, Ledger, claim
from sectio.exports.report import report
from sectio.options import Options
from sectio.slides.formats import is_url, redact

REPORT = "report.html"
T = TypeVar("T")


class Watcher(Protocol):
    def say(self, notice: str) -> None: ...

    def planned(self, to_do: int, skipped: int) -> None: ...

    def progress(self, stage: str, fraction: float) -> None:
        """Of any slide that is under way, and from any thread."""

    def finished(self, entry: Entry) -> None: ...


@dataclass
class Run:
    entries: list[Entry] = field(default_factory=list)
    """This run's slides, whether done, skipped or failed."""
    skipped: int = 0
    others: list[Entry] = field(default_factory=list)
    """What else the tables list, from earlier runs."""
    summary: dict[str, str] = field(default_factory=dict)
    """The name that each table and the report got, by its usual name."""
    interrupted: bool = False


def run_cohort(
    slides: Sequence[SlideInput], out: Path, recipe: RunSettings, pool: Pool, watcher: Watcher, alone: bool = False
) -> Run:
    """A slide's failure is an entry in the tables. But if it is `alone` and changed nothing, it is raised."""

    @cache
    def setup_or_error(options: Options) -> Setup | SectioError:
        return next(pool.run_all([partial(_check, recipe, options)], 1, watcher.progress))[1]

    def check(options: Options) -> Setup:
        if isinstance(setup := setup_or_error(options), SectioError):
            raise setup
        return setup

    check(recipe.options)
    out, run = unlimited(out), Run()
    with claim(out):
        if next(pool.run_all([partial(_is_folder, out)], 1, watcher.progress))[1] is not True:
            raise SectioError(f"The workers cannot see {out}. They need the slides and the output on a shared disk.")
        shelf, summary = Shelf(out, watcher.say), Summary(out, watcher.say)
        placed = shelf.place(slides, summary.failed_names(but_for={slide.path for slide in slides}))
        results = shelf.listed()
        flat = flat_names(placed, results)
        entries = {folder: Entry(slide.name, folder, results.get(folder)) for folder, slide in placed.items()}
        jobs, hopeless = [], []
        for folder, slide in placed.items():
            try:
                job = Job(slide, out, folder, flat[folder], recipe)
                job = what_is_left(job, results.get(folder), check, watcher.say)
            except (SectioError, OSError) as error:
                hopeless.append(_failed(entries[folder], explain(error)))
                continue
            if job.saved and not (job.recipe.exports or job.renewals or job.gains_blur):
                run.skipped += 1
            else:
                jobs.append(job)
                # Until it is done, so that the tables of a stopped run do not look complete.
                entries[folder] = replace(entries[folder], failure="The run was stopped first. Run it again to resume.")
        entries |= {entry.folder: entry for entry in hopeless}
        watcher.planned(len(jobs) + len(hopeless), run.skipped)
        try:
            most_jobs = min((check(job.recipe.options).most_jobs for job in jobs), default=1)
            for entry in itertools.chain(hopeless, work(jobs, pool, most_jobs, watcher)):
                entries[entry.folder] = replace(entry, record=entry.record or results.get(entry.folder))
                watcher.finished(entry)
        except KeyboardInterrupt:
            run.interrupted = True
        finally:
            pool.close()
        run.entries = list(entries.values())
        first = run.entries[0]
        changed = shelf.has_changed or run.interrupted or first.record is not results.get(first.folder)
        if alone and len(entries) == 1 and first.failure and not changed:
            raise SectioError(f"{first.name}: {first.failure}")
        try:
            summary.write(run, placed, shelf)
        except OSError as error:
            raise explain(error) from error
    return run


def work(jobs: Sequence[Job], pool: Pool, most_jobs: int, watcher: Watcher) -> Iterator[Entry]:
    """Each job's entry, once its files are published in the claimed output folder.

    Only this process changes that folder. So a slide that a cluster computes twice is published once.
    """
    for index, outcome in pool.run_all([partial(run_job, job) for job in jobs], most_jobs, watcher.progress):
        job = jobs[index]
        entry = Entry(job.slide.name, job.folder, job.saved)
        try:
            if isinstance(outcome, SectioError):
                raise outcome
            for draft in outcome.drafts:
                draft.publish()
                entry = replace(entry, record=outcome.record or job.saved)
            # An export of the outlines that were replaced would contradict the new ones.
            remove_exports(job.out, job.folder, dict.fromkeys(outcome.failed_exports if outcome.record else (), ""))
            for notice in dict.fromkeys(outcome.notices):
                if not (entry.record and notice in entry.record.notices):
                    watcher.say(f"{entry.name}: {notice}")
            for name, cause in outcome.failed_exports.items():
                if name not in job.renewals:
                    raise SectioError(f"The {name} export failed. {cause}")
                watcher.say(f"{entry.name}: its earlier {name} export could not be made again. {cause}")
        except (SectioError, OSError) as error:
            entry = _failed(entry, explain(error))
        yield entry


def _failed(entry: Entry, error: SectioError) -> Entry:
    if isinstance(error, DiskFullError):
        raise error
    return replace(entry, failure=redact(plain(error)))


def _check(recipe: RunSettings, options: Options, _: Supervisor) -> Setup:
    return recipe.segmenter.check(options)


def _is_folder(path: Path, _: Supervisor) -> bool:
    return path.is_dir()


class Summary:
    """The tables and the report cover every slide of the folder, whichever run did it.

    What no result holds is kept beside them: why slides failed, and the further columns of the users' lists.
    """

    def __init__(self, out: Path, say: Say) -> None:
        self._out, self._say = out, say
        self._failures = self._read("failures", list[tuple[str, str, str]]) or []
        """Each slide's path, name and reason."""
        self._columns = self._read("columns", dict[str, dict[str, str]]) or {}

    def failed_names(self, but_for: Collection[str]) -> list[str]:
        """Of the slides that failed earlier and are still there, at other paths than these."""
        elsewhere = [(path, name) for path, name, _ in self._failures if path not in but_for]
        return [name for path, name in elsewhere if is_url(path) or os.path.lexists(unlimited(path))]

    def write(self, run: Run, placed: Mapping[str, SlideInput], shelf: Shelf) -> None:
        results = shelf.listed()
        # A URL that was recognised by its content says nothing of others that look like it.
        tried = {slide.path for folder, slide in placed.items() if not slide.url or folder not in results}
        still = set(self.failed_names(tried)) - {slide.name for slide in placed.values()}
        failures = [(path, name, reason) for path, name, reason in self._failures if name in still]
        others = {
            each.source.name: Entry(each.source.name, key, each) for key, each in results.items() if key not in placed
        }
        others |= {name: replace(others.get(name, Entry(name)), failure=reason) for _, name, reason in failures}
        failures += [(placed[entry.folder].path, entry.name, entry.failure) for entry in run.entries if entry.failure]
        run.others = list(others.values())

        columns = {name: self._columns.get(name, {}) for name in others}
        failed_as = {(path, name) for path, name, _ in self._failures}
        for folder, slide in placed.items():
            # A new slide may have the name of one that is gone, and must not get its case.
            had_failed = (slide.path, slide.name) in failed_as and folder not in results
            former = slide.name if had_failed else shelf.former_names.get(slide.name, slide.name)
            columns[slide.name] = {**self._columns.get(former, {}), **slide.columns}
        entries = []
        for entry in sorted([*others.values(), *run.entries], key=lambda entry: entry.name):
            cells = dict(columns[entry.name])
            entries.append(replace(entry, case=cells.pop("case", ""), columns=cells))

        contents = tables(entries) | {REPORT: report(entries)}
        run.summary = {name: self._free_name(name) for name in contents}
        for usual, name in run.summary.items():
            if name != usual:
                self._say(f"{self._out / usual} holds your own work, so the new one is {name}.")
        draft = Draft(self._out, STATE)
        with draft.part("summary") as root:
            for name, content in contents.items():
                (root / run.summary[name]).write_bytes(content)
            for name, state in (("failures", sorted(failures)), ("columns", dict(sorted(columns.items())))):
                (root / STATE / f"{name}.json").write_text(json.dumps({"format_version": 1, name: state}))
        draft.publish()
        if (self._out / "clam").is_dir():
            from sectio.exports.patch_files import publish_slide_list

            publish_slide_list(self._out)

    def _read(self, name: str, shape: type[T]) -> T | None:
        path = self._out / STATE / f"{name}.json"
        try:
            return TypeAdapter(shape).validate_python(json.loads(path.read_bytes())[name])
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError):
            self._say(f"{path} was damaged, so the tables lack the {name} that earlier runs had noted.")
            path.unlink()
            return None

    def _free_name(self, name: str) -> str:
        """A user's file stays, and Sectio's gets a number."""
        ledger = Ledger.read(self._out / STATE)
        names = itertools.chain([name], (name.replace(".", f"-{number}.") for number in itertools.count(2)))
        return next(each for each in names if ledger.may_replace(self._out / STATE, f"../{each}"))
