"""One run over many slides: check the options, skip what is done, do the rest, and write the tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

from sectio.cohort.failures import DiskFullError, explain
from sectio.cohort.inputs import SlideInput
from sectio.cohort.job import Job, Recipe, run_job
from sectio.cohort.layout import assign_folders, find_results
from sectio.cohort.pool import Pool
from sectio.cohort.resume import is_current, what_is_left
from sectio.cohort.segmenters import Setup
from sectio.cohort.summary import write_summary
from sectio.errors import SectioError
from sectio.exports.publishing import Draft, claim
from sectio.exports.record import Record
from sectio.exports.tables import Entry
from sectio.progress import Progress


class Watcher(Protocol):
    def planned(self, to_do: int, skipped: int) -> None: ...

    def progress(self, stage: str, fraction: float) -> None:
        """Of any slide that is under way, and from any thread."""

    def finished(self, entry: Entry) -> None: ...


@dataclass
class Run:
    entries: list[Entry] = field(default_factory=list)
    """This run's slides, whether done, skipped or failed."""
    skipped: int = 0
    others: int = 0
    """How many more slides the tables list, from earlier runs."""
    summary: dict[str, Path] = field(default_factory=dict)
    """Where each table and the report went, by its usual name."""
    interrupted: bool = False


def run_cohort(
    slides: Sequence[SlideInput], out: Path, recipe: Recipe, pool: Pool, watcher: Watcher, alone: bool = False
) -> Run:
    """A slide's failure is an entry in the tables; but if it is `alone`, it is raised, and no table is written."""
    setup = pool.call(partial(_check, recipe))
    out = out.absolute()
    with claim(out):
        pool.call(partial(_check_shared, out))
        batch = _Batch(out, setup, watcher)
        jobs = batch.plan(slides, recipe)
        try:
            batch.work(jobs, pool)
        except KeyboardInterrupt:
            batch.give_up(jobs)
        finally:
            pool.close()
        if alone and batch.failures:
            raise SectioError(f"{slides[0].path.name}: {batch.run.entries[0].failure}")
        batch.summarize()
    return batch.run


class _Batch:
    """Only this process changes the output folder. So a slide that a cluster computes twice is published once."""

    def __init__(self, out: Path, setup: Setup, watcher: Watcher) -> None:
        self.run = Run()
        self.failures: dict[Path, Entry] = {}
        self._out, self._setup, self._watcher = out, setup, watcher
        self._results = find_results(out)
        self._paths: set[Path] = set()

    def plan(self, slides: Sequence[SlideInput], recipe: Recipe) -> list[Job]:
        folders = assign_folders(slides, self._out, self._results)
        flat = {}
        if recipe.formats:
            from sectio.exports.job import flat_names

            flat = flat_names({*folders, *self._results})
        jobs, hopeless = [], []
        for folder, slide in folders.items():
            job = Job(slide, self._out, folder, flat.get(folder, folder), recipe, recipe.formats)
            try:
                job = what_is_left(job, self._results.get(folder), self._setup.models)
            except (SectioError, OSError) as error:
                hopeless.append((job, explain(error)))
                continue
            if job.saved and not job.formats:
                self._note(job, Entry(slide.name, folder, job.saved))
                self.run.skipped += 1
            else:
                jobs.append(job)
        self._watcher.planned(len(jobs) + len(hopeless), self.run.skipped)
        for job, failure in hopeless:
            self._finish(job, failure)
        return jobs

    def work(self, jobs: Sequence[Job], pool: Pool) -> None:
        tasks = [partial(run_job, job) for job in jobs]
        for index, outcome in pool.run_all(tasks, self._setup.most_jobs, self._watcher.progress):
            self._finish(jobs[index], outcome)

    def give_up(self, jobs: Sequence[Job]) -> None:
        """List what was not done, so that the tables do not look complete."""
        self.run.interrupted = True
        for job in jobs:
            if job.slide.path not in self._paths:
                self._note(job, Entry(job.slide.name, failure="The run was stopped first. Run it again to resume."))

    def summarize(self) -> None:
        try:
            if (self._out / "clam").is_dir():
                from sectio.exports.clam import publish_slide_list

                publish_slide_list(self._out)
            self.run.summary, listed = write_summary(self._out, self._results, self.failures, self._paths)
        except OSError as error:
            raise explain(error) from error
        self.run.others = listed - len(self.run.entries)

    def _finish(self, job: Job, outcome: tuple[Record, Draft] | SectioError) -> None:
        if not isinstance(outcome, SectioError):
            record, draft = outcome
            earlier = self._results.get(job.folder)
            try:
                # Exports of an outdated result would contradict the new one.
                draft.publish(drop_other_parts=not (earlier and is_current(job, earlier, self._setup.models)))
                entry = Entry(job.slide.name, job.folder, record)
            except (SectioError, OSError) as error:
                outcome = explain(error)
        if isinstance(outcome, DiskFullError):
            raise outcome
        if isinstance(outcome, SectioError):
            entry = Entry(job.slide.name, job.folder, failure=str(outcome))
        self._note(job, entry)
        self._watcher.finished(entry)

    def _note(self, job: Job, entry: Entry) -> None:
        self.run.entries.append(entry)
        self._paths.add(job.slide.path)
        if entry.record:
            self._results[job.folder] = entry.record
        else:
            self.failures[job.slide.path] = entry


def _check(recipe: Recipe, progress: Progress) -> Setup:
    return recipe.segmenter.check(recipe.options)


def _check_shared(out: Path, progress: Progress) -> None:
    if not out.is_dir():
        raise SectioError(f"The workers cannot see {out}. They need the slides and the output on a shared disk.")
