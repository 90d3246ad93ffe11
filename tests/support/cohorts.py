"""Small slides, results and a segmenter without a network, for the tests of batches and of saved results."""

import csv
import errno
import faulthandler
import os
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from shapely import MultiPolygon, box

from sectio.cohort.failures import explain
from sectio.cohort.inputs import find_slides
from sectio.cohort.job import Recipe
from sectio.cohort.pool import LocalPool
from sectio.cohort.run import run_cohort
from sectio.cohort.segmenters import Setup
from sectio.exports.record import Source, write_record
from sectio.exports.saved import describe, write_outlines
from sectio.geometry.frames import Frame, Region
from sectio.models.card import ModelIdentity
from sectio.options import Options
from sectio.result import Result, Section
from sectio.result.scores import ClassRegion, TumorScores

# A slide's width tells the segmenter how its reader behaves.
CRASHES, FILLS_DISK, SLOW = 321, 322, 323


def write_slide(path, width=320, tissue_px=100, um_per_px=8.0):
    """Glass with one square of tissue, whose top left corner is at (50, 40)."""
    rgb = np.full((256, width, 3), 244, np.uint8)
    rgb[40 : 40 + tissue_px, 50 : 50 + tissue_px] = (200, 120, 180)
    resolution = {"resolution": (1e4 / um_per_px,) * 2, "resolutionunit": "CENTIMETER"} if um_per_px else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, rgb, tile=(64, 64), compression="zlib", **resolution)
    return path


@dataclass(frozen=True)
class BoxSegmenter:
    """Puts a box around whatever is not glass. It reads real pixels, and starts without torch."""

    model_sha256: str = "0" * 64

    def check(self, options):
        return Setup((ModelIdentity("tissue", "box", self.model_sha256),), most_jobs=2)

    def segment(self, slide, options, progress):
        frame = slide.frame
        _misbehave(frame.width, progress)
        (rgb,) = slide.read([Region.covering(frame, frame.um_per_px_x)])
        rows, columns = np.nonzero(rgb[..., 1] < 200)
        sections = ()
        if len(rows):
            outline = MultiPolygon([box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)])
            sections = (Section(1, outline, frame.area_mm2(outline), 1, 0.0),)
        return Result(frame, options, self.check(options).models, sections, MultiPolygon(), thumbnail=rgb)


def _misbehave(width, progress):
    print("Native readers print to stdout.")
    if width == CRASHES:
        faulthandler._sigsegv()
    elif width == FILLS_DISK:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    elif width == SLOW:
        for step in range(5):
            progress("Reading", step / 5)
            time.sleep(0.06)


def hang(progress):
    progress("Reading", 0)
    threading.Event().wait()


def count_threads(progress):
    return os.environ["OMP_NUM_THREADS"]


def take_two_seconds(progress):
    for step in range(20):
        progress("Waiting", step / 20)
        time.sleep(0.1)
    return "done"


class InlinePool:
    """For tests of what is published, which need no process of their own."""

    def call(self, task):
        return task(lambda *_: None)

    def run_all(self, tasks, most_jobs, progress):
        for index, task in enumerate(tasks):
            try:
                outcome = task(progress)
            except Exception as error:
                outcome = explain(error)
            yield index, outcome

    def close(self):
        pass


class Watcher:
    def __init__(self, on_finished=lambda entry: None):
        self.finished = on_finished

    def planned(self, to_do, skipped):
        pass

    def progress(self, stage, fraction):
        pass


def run(inputs, out, pool=None, on_finished=lambda entry: None, **recipe):
    recipe = Recipe(**{"segmenter": BoxSegmenter(), **recipe})
    with closing(pool or InlinePool()) as pool:
        return run_cohort(find_slides([Path(each) for each in inputs]), Path(out), recipe, pool, Watcher(on_finished))


def run_in_processes(inputs, out, **arguments):
    return run(inputs, out, LocalPool(2, patience_s=60), **arguments)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def statuses(out):
    return {row["slide"]: row["status"] for row in read_csv(out / "slides.csv")}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def scored_result():
    """Two sections, the first with a hole, an island and class regions, and a pen stroke. Pixels are 2 x 4 µm."""
    frame = Frame(4000, 1000, 2.0, 4.0, origin_x=700, origin_y=900)
    ring = box(200, 100, 1800, 900).difference(box(600, 300, 1400, 700))
    first = MultiPolygon([ring, box(900, 450, 1100, 550.25)])
    second = MultiPolygon([box(2400, 100, 3600, 600)])
    regions = (
        ClassRegion("Tumor", MultiPolygon([box(200, 100, 500, 900)])),
        ClassRegion("Immune cells", MultiPolygon([box(1500, 100, 1800, 500)])),
    )
    scores = TumorScores({"Tumor": 1.92, "Immune cells": 0.96}, 0.75, 0.6, 1.92, (200.0, 100.0, 500.0, 900.0))
    unscored = TumorScores({"Tumor": 0.0, "Immune cells": 0.0}, not_scored="There is no epithelium.")
    return Result(
        frame=frame,
        options=Options(tumor_model="colorectal"),
        models=(ModelIdentity("tissue", "tissue", "a" * 64), ModelIdentity("tumor", "colorectal", "b" * 64)),
        sections=(
            Section(1, first, frame.area_mm2(first), 2, 0.0, tumor=scores, regions=regions),
            Section(2, second, frame.area_mm2(second), 1, 0.5, tumor=unscored),
        ),
        pen=MultiPolygon([box(2300, 600, 3700, 800)]),
        dropped_sections=3,
        uncertain_fraction=0.02,
        tumor=scores,
        notices=("The GPU ran out of memory, so the CPU was used.",),
    )


def save(result, folder, name="a.svs"):
    write_outlines(result, folder)
    record = describe(result, Source(name=name, path=f"/slides/{name}", size_bytes=1, modified_ns=2), folder)
    write_record(record, folder)
    return record
