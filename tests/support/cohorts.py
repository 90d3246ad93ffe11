"""Small slides, results and a segmenter without a network, for the tests of batches and of saved results."""

import csv
import errno
import faulthandler
import os
import shutil
import threading
import time
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import tifffile
from shapely import MultiPolygon, box

from sectio.cohort.inputs import find_slides
from sectio.cohort.pools import LocalPool
from sectio.cohort.run import run_cohort
from sectio.cohort.slide_job import RunSettings, Setup
from sectio.cohort.worker import Supervisor, explain
from sectio.exports import ExportSettings
from sectio.geometry.frames import Region
from sectio.result import ModelIdentity, Result, Section
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.version import __version__

# A slide's width tells the segmenter how its reader behaves.
CRASHES, FILLS_DISK, SLOW, HANGS = 321, 322, 323, 324


def write_slide(path, width=320, tissue_px=100, um_per_px=8.0):
    """Glass with one square of tissue, whose top left corner is at (50, 40)."""
    rgb = np.full((256, width, 3), 244, np.uint8)
    rgb[40 : 40 + tissue_px, 50 : 50 + tissue_px] = (200, 120, 180)
    resolution = {"resolution": (1e4 / um_per_px,) * 2, "resolutionunit": "CENTIMETER"} if um_per_px else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, rgb, tile=(64, 64), compression="zlib", **resolution)
    return path


def half_blurred():
    """1024 x 512 pixels of sharp grains, out of focus from x = 512 on."""
    grains = np.random.default_rng(0).integers(0, 2, (256, 512, 1)).repeat(2, 0).repeat(2, 1)
    rgb = np.where(grains, (220, 150, 190), (120, 60, 140)).astype(np.uint8)
    rgb[:, 512:] = cv2.GaussianBlur(rgb, (0, 0), 4)[:, 512:]
    return rgb


@dataclass(frozen=True)
class BoxSegmenter:
    """Puts a box around whatever is not glass. It reads real pixels, and starts without torch."""

    model_sha256: str = "0" * 64
    version: str = __version__

    def check(self, options):
        scorer = [ModelIdentity("tumor", "width", "f" * 64)] if options.tumor_model else []
        return Setup((ModelIdentity("tissue", "box", self.model_sha256), *scorer), self.version, most_jobs=2)

    def segment(self, slide, options, progress):
        frame = slide.frame
        _misbehave(frame.width, progress)
        (rgb,) = slide.read([Region.covering(frame, frame.um_per_px_x)])
        rows, columns = np.nonzero(rgb[..., 1] < 200)
        sections, scores = (), None
        if len(rows):
            outline = MultiPolygon([box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)])
            section = Section(1, outline, area := frame.area_mm2(outline), 1, 0.0)
            if options.tumor_model:
                # The wider the tissue, the higher its score.
                scores = TumorScores({"Tumor": area}, score := float(np.ptp(columns) + 1) / 200, cut_off=0.5)
                foci = (Focus(1, outline, area, score, 60.0, 50.0),)
                section = replace(section, tumor=scores, foci=foci, regions=(ClassRegion("Tumor", outline),))
            sections = (section,)
        marks = {"Blur*": MultiPolygon()} if options.blur else {}
        models = self.check(options).models
        return Result(frame, options, models, sections, marks, rgb, tumor=scores, sectio_version=self.version)


def _misbehave(width, progress):
    print("Native readers print to stdout.")
    if width == CRASHES:
        faulthandler._sigsegv()
    elif width == FILLS_DISK:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    elif width == HANGS:
        threading.Event().wait()
    elif width == SLOW:
        for step in range(5):
            progress("Reading", step / 5)
            time.sleep(0.06)


def hang(supervisor):
    supervisor.progress("Reading", 0)
    threading.Event().wait()


def count_threads(supervisor):
    return os.environ.get("OMP_NUM_THREADS")


def hold_memory(size, supervisor):
    """From when to when it had the memory."""
    supervisor.reserve(size)
    start = time.time()
    time.sleep(1.5)
    return start, time.time()


def take_two_seconds(supervisor):
    for step in range(20):
        supervisor.progress("Waiting", step / 20)
        time.sleep(0.1)
    return "done"


class InlinePool:
    """For tests of what is published, which need no process of their own."""

    def run_all(self, tasks, most_jobs, progress):
        for index, task in enumerate(tasks):
            try:
                outcome = task(Supervisor(progress, reserve=lambda size: None))
            except Exception as error:
                outcome = explain(error)
            yield index, outcome

    def close(self):
        pass


class Watcher:
    def __init__(self, on_finished=lambda entry: None):
        self.finished = on_finished

    def say(self, notice):
        print(notice)

    def planned(self, to_do, skipped):
        pass

    def progress(self, stage, fraction):
        pass


def run(inputs, out, pool=None, on_finished=lambda entry: None, formats=(), patch_px=32, **recipe):
    exports = dict.fromkeys(formats, ExportSettings(patch_px=patch_px, patch_um_per_px=8))
    recipe, watcher = RunSettings(**{"segmenter": BoxSegmenter(), "exports": exports, **recipe}), Watcher(on_finished)
    with closing(pool or InlinePool()) as pool:
        return run_cohort(find_slides(list(map(str, inputs)), watcher.say), Path(out), recipe, pool, watcher)


def run_in_processes(inputs, out, **arguments):
    return run(inputs, out, LocalPool(2, patience_s=60), **arguments)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def statuses(out):
    return {row["slide"]: row["status"] for row in read_csv(out / "slides.csv")}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def folder_of_0_2_0(tmp_path):
    """A slide, and the output folder that version 0.2.0 wrote when the slide lay elsewhere. It has clam and asap."""
    copy = shutil.copytree(Path(__file__).parents[1] / "cohort/written_by_0.2.0", tmp_path / "copy")
    return copy / "a.tif", copy / "out"
