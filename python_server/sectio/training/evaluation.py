"""Runs a model over a user's labelled slides, and gives the paragraphs that `sectio evaluate` prints."""

import sys
from pathlib import Path

from sectio.errors import SectioError
from sectio.models.devices import choose_device
from sectio.options import Options
from sectio.progress import Progress
from sectio.tissue.model import load_tissue_model
from sectio.training.finetune import read_data
from sectio.training.labels import Findings, reading
from sectio.training.metrics import format_table
from sectio.training.roc import Scored
from sectio.training.tissue.overviews import overview_of
from sectio.training.tissue.scoring import predict, score_with_baselines, summarize
from sectio.training.tumor.accuracy import region_figures, score_slides, semicol_figures
from sectio.training.tumor.samples import annotated_samples, tally
from sectio.tumor.classifier import load_tumor_model


def evaluate_tissue(
    data: Path, um_per_px: float | None, options: Options, findings: Findings, progress: Progress
) -> list[str]:
    model = load_tissue_model(options.model, choose_device(options.device))
    _, slides = read_data("tissue", data, um_per_px, (), findings)
    overviews = (overview_of(slide, part) for slide, part in reading(slides, progress))
    scores = [score_with_baselines(overview, predict(model, overview)) for overview in overviews]
    columns = {method: summarize([slide[method] for slide in scores]) for method in scores[0]}
    return [f"Model: {model.identity.name}", format_table(f"Your slides ({len(scores)})", columns)]


def evaluate_tumor(
    data: Path, um_per_px: float | None, options: Options, findings: Findings, progress: Progress
) -> tuple[list[str], list[Scored]]:
    """Also gives the scores of the slides that have a slide-level label."""
    assert options.tumor_model
    model = load_tumor_model(options.tumor_model, choose_device(options.device))
    patches, slides = read_data("tumor", data, um_per_px, model.card.classes, findings)
    counts = tally(model, annotated_samples(patches, slides, model.card.um_per_px, sys.maxsize, progress), options.tta)
    figures = (semicol_figures if patches else region_figures)(counts, model.card.classes)
    tables = [format_table("Annotated regions", {"": figures})] if figures else []
    if not ((scored := score_slides(slides, options, progress)) or tables):
        raise SectioError(f"No slide in {data} has regions with a tissue class, or a slide-level label.")
    return [f"Model: {model.identity.name}", *tables], scored
