"""Adds the whole slides to a tumor model's evaluation. They have a diagnosis, but no labelled regions."""

from pathlib import Path

from sectio.errors import SectioError
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.progress import Progress, ignore_progress
from sectio.result.classes import ADENOMA, TUMOR
from sectio.slides.files import open_slide
from sectio.training.tumor.evaluation import Measures, evaluate_tiles
from sectio.training.tumor.files import read_rows
from sectio.tumor.analysis import analyse
from sectio.tumor.model import TumorModel


def evaluate_tumor(
    model: TumorModel, data: Path, tta: bool = False, progress: Progress = ignore_progress
) -> dict[str, Measures]:
    """By source, and by slide. `data` holds the folder colorectal, the folder slides, or both."""
    results = evaluate_tiles(model, data, tta, progress)
    manifest = data / "slides" / "manifest.csv"
    for row in read_rows(manifest, split="val") if manifest.is_file() else ():
        path = manifest.with_name(f"{row['id']}.tif")
        results[f"{row['id']} ({row['label']})"] = _measure_slide(model, path, tta, progress)
    if not results:
        raise SectioError(f"{data} holds neither a folder colorectal nor slides/manifest.csv.")
    return results


def _measure_slide(model: TumorModel, path: Path, tta: bool, progress: Progress) -> Measures:
    with open_slide(path) as slide:
        result = segment_slide(slide, Options(device=str(model.device)), progress=progress)
        outlines = [section.geometry for section in result.sections]
        scores = analyse(slide, outlines, result.pen, model, tta, progress).slide
    areas = scores.class_areas_mm2
    if not any(areas.values()):
        raise SectioError(f"{path.name} was not scored. {scores.not_scored}")
    measures = {f"{name} share": areas[name] / sum(areas.values()) for name in (TUMOR, ADENOMA) if name in areas}
    return measures if scores.tumor_score is None else {"tumor score": scores.tumor_score, **measures}
