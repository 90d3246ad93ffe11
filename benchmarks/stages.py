"""One slide from its file to polygons, with the time of each stage."""

import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import JOBS, Figures
from sectio import pipeline
from sectio.geometry.frames import Region
from sectio.slides import pyramid
from sectio.slides.files import open_slide
from sectio.tissue import sections
from sectio.tissue.model import TissueModel
from sectio.tumor import analysis
from sectio.tumor.blur import find_blur

TIMED = {
    "read": (pipeline, "read_whole"),
    "network": (TissueModel, "predict"),
    "separation": (sections, "separate"),
    "sections": (pipeline, "find_sections"),
    "arrangement": (pipeline, "arrange"),
    "analysis": (pipeline, "analyse"),
    "classes": (analysis, "classify_tissue"),
    "stain": (analysis, "reason_not_to_score"),
}
Decode = tuple[int, tuple[int, ...]]
"""A level's index, and the rectangle that was read from it."""


def measure_slide(path: Path, warm_up: Path) -> Figures:
    """Meant for a fresh process. Each job has run once, on another slide, before it is timed."""
    figures: Figures = {}
    decodes: dict[str, list[Decode]] = {}
    for job, options in JOBS.items():
        with open_slide(warm_up) as slide:
            pipeline.segment_slide(slide, options)
        with _timers() as seconds:
            start = time.perf_counter()
            with open_slide(path) as slide:
                decodes[job] = _recorded(slide)
                result = pipeline.segment_slide(slide, options)
            seconds["total"] = time.perf_counter() - start
        seconds["polygons"] = seconds["sections"] - seconds["separation"]
        seconds["regions"] = seconds["analysis"] - seconds["classes"] - seconds["stain"]
        figures |= {f"{job} {stage}": value for stage, value in seconds.items()} | {f"{job} GB": _peak_gb()}
    if result.tumor and not result.tumor.class_areas_mm2:
        raise SystemExit(f"The tumor network did not run on {path.name}. {result.tumor.not_scored}")
    start = time.perf_counter()
    with open_slide(path) as slide:
        find_blur(slide, [section.geometry for section in result.sections], result.pen)
    figures["blur"] = time.perf_counter() - start
    overview = Region.covering(result.frame, 8.0)
    figures |= {"overview megapixels": overview.width * overview.height / 1e6, "mm²": result.tissue_area_mm2}
    return figures | {f"{job} floor": _decode_again(path, decodes[job]) for job in JOBS}


@contextmanager
def _timers() -> Iterator[Figures]:
    seconds: Figures = defaultdict(float)

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            seconds[stage] += time.perf_counter() - start
            return result

        return wrapper

    with ExitStack() as patches:
        for stage, (owner, name) in TIMED.items():
            patches.enter_context(patch.object(owner, name, timed(stage, getattr(owner, name))))
        yield seconds


def _recorded(slide: pyramid.PyramidSlide) -> list[Decode]:
    """A list that grows with each read from one of the slide's levels."""
    decodes: list[Decode] = []
    levels = slide._levels

    def read(index: int, *rectangle: int) -> Any:
        decodes.append((index, rectangle))
        return levels[index].read(*rectangle)

    slide._levels = [replace(level, read=partial(read, index)) for index, level in enumerate(levels)]
    return decodes


def _decode_again(path: Path, decodes: list[Decode]) -> float:
    """The floor: the same pixels, from the same reader and as many threads, and nothing else."""
    with open_slide(path) as slide, ThreadPoolExecutor(pyramid._THREADS) as pool:
        start = time.perf_counter()
        list(pool.map(lambda decode: slide._levels[decode[0]].read(*decode[1]).shape, decodes))
        return time.perf_counter() - start


def _peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
