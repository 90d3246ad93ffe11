"""Runs a model over a user's labelled slides, and gives the paragraphs that `sectio evaluate` prints."""

from pathlib import Path

from sectio.errors import SectioError
from sectio.models.devices import choose_device, device_notices
from sectio.options import Options
from sectio.progress import Progress
from sectio.tissue.model import load_tissue_model
from sectio.training.dataset import read_dataset
from sectio.training.labels import Findings, counted, reading, review_classes
from sectio.training.metrics import format_table
from sectio.training.roc import Scored, report
from sectio.training.tissue.overviews import overview_of
from sectio.training.tissue.scoring import predict, score_with_baselines, summarize
from sectio.training.tumor.accuracy import evaluate_regions, score_slides
from sectio.training.tumor.challenge import evaluate_semicol, find_semicol, read_semicol
from sectio.training.tumor.samples import annotated_samples
from sectio.tumor.classifier import load_tumor_model

_EVERY_PIXEL = 10**12
_REMARK = "Measured against your labels, on every slide. Slides that the model learned from flatter it."


def evaluate_tissue(data: Path, um_per_px: float | None, options: Options, progress: Progress) -> list[str]:
    """`um_per_px` is for slides that state no pixel size."""
    model, findings = (
        load_tissue_model(options.model, choose_device(options.device)),
        Findings(notices=device_notices(options.device)),
    )
    slides = review_classes(read_dataset(data, "tissue", um_per_px, findings), "tissue", (), findings)
    findings.stop_on_problems()
    overviews = (overview_of(slide, part) for slide, part in reading(slides, progress))
    scores = [score_with_baselines(overview, predict(model, overview)) for overview in overviews]
    columns = {method: summarize([slide[method] for slide in scores]) for method in scores[0]}
    table = format_table(f"Your slides ({len(scores)})", columns)
    return [f"Model: {model.identity.name}", table, f"{_REMARK}\n{findings.remarks()}".strip()]


def evaluate_tumor(
    data: Path, um_per_px: float | None, options: Options, sensitivity: float, progress: Progress
) -> tuple[list[str], list[Scored]]:
    """Also gives the scores of the slides that have a slide-level label."""
    assert options.tumor_model
    model, findings = (
        load_tumor_model(options.tumor_model, choose_device(options.device)),
        Findings(notices=device_notices(options.device)),
    )
    scale = model.card.um_per_px
    if root := find_semicol(data):
        patches, slides = read_semicol(root, um_per_px, findings)
        findings.stop_on_problems()
        read = (patch.read(scale) for patch in counted(patches, "Evaluating the patches", progress))
        regions = evaluate_semicol(model, read, options.tta)
    else:
        slides = review_classes(read_dataset(data, "tumor", um_per_px, findings), "tumor", model.card.classes, findings)
        findings.stop_on_problems()
        samples = (
            (slide.name, sample)
            for slide, part in reading(slides, progress)
            for sample in annotated_samples(slide, scale, _EVERY_PIXEL, part)
        )
        regions = evaluate_regions(model, samples, scale, options.tta).figures
    scored = score_slides(slides, options, progress)
    tables = [format_table("Annotated regions", {"": regions})] * bool(regions) + report(scored, sensitivity)
    if not tables:
        raise SectioError(f"No slide in {data} has regions with a tissue class, or a slide-level label.")
    return [f"Model: {model.identity.name}", *tables, f"{_REMARK}\n{findings.remarks()}".strip()], scored
