"""One slide as `sectio segment` does it, which also draws and writes the result."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import JOBS, Figures
from sectio.cohort.inputs import find_slides
from sectio.cohort.slide_job import Job, RunSettings, run_job
from sectio.cohort.worker import Supervisor
from sectio.exports.publishing import claim
from sectio.options import Options
from sectio.progress import ignore_progress


def measure_command_line(path: Path, warm_up: Path) -> Figures:
    """Meant for a fresh process. Each job has run once, on another slide, before it is timed."""
    figures = {}
    for job, options in JOBS.items():
        _seconds(warm_up, options)
        figures[f"{job} command"] = _seconds(path, options)
    return figures


def _seconds(path: Path, options: Options) -> float:
    (slide,) = find_slides([str(path)], print)
    with TemporaryDirectory() as folder, claim(out := Path(folder)):
        start = time.perf_counter()
        job = Job(slide, out, "slide", "slide", RunSettings(options))
        (draft,) = run_job(job, Supervisor(ignore_progress, reserve=lambda size: None)).drafts
        draft.publish()
        return time.perf_counter() - start
