"""What `sectio evaluate` prints, for each layout of data."""

from pathlib import Path

import torch

from sectio.errors import SectioError
from sectio.loading import load_tissue_model, load_tumor_model
from sectio.progress import Progress
from sectio.training.class_names import review_classes
from sectio.training.examples import counted, reading
from sectio.training.findings import Findings
from sectio.training.lessons import find_public_data
from sectio.training.slide_folder import read_examples
from sectio.training.tables import format_table
from sectio.training.tissue.corrections import overview_of
from sectio.training.tissue.overviews import read_overviews
from sectio.training.tissue.scorecard import scorecard
from sectio.training.tumor.annotations import annotated_samples
from sectio.training.tumor.assessment import assess_samples, assess_slides
from sectio.training.tumor.evaluation import evaluate_semicol
from sectio.training.tumor.semicol import find_semicol, read_semicol
from sectio.training.tumor.slide_evaluation import evaluate_tumor

_EVERY_PIXEL = 10**12
_OWN_LABELS = "Measured against your labels, on every slide. Slides that the model learned from flatter it."


def evaluate_tissue_model(
    model: str, data: Path, um_per_px: float | None, device: torch.device, progress: Progress
) -> list[str]:
    """Paragraphs. `um_per_px` is for slides that state no pixel size."""
    public = find_public_data(data, "tissue")
    loaded, findings = load_tissue_model(model, device), Findings()
    if public:
        overviews = read_overviews(public, "val")
        if not overviews:
            raise SectioError(f"The manifest in {public} lists no overview of the split val.")
        remark = "Measured on the split val. Its labels are model-labelled, and no pathologist has reviewed them."
    else:
        examples = review_classes(read_examples(data, "tissue", um_per_px, findings), "tissue", (), findings)
        findings.stop_on_problems()
        overviews = [overview_of(example, part) for example, part in reading(examples, progress)]
        remark = _OWN_LABELS
    tables = [format_table(table.title, table.columns) for table in scorecard(loaded, overviews, progress)]
    return [f"Model: {loaded.identity.name}", *tables, "\n".join([remark, *findings.notices])]


def evaluate_tumor_model(
    model: str, data: Path, um_per_px: float | None, tta: bool, device: torch.device, progress: Progress
) -> list[str]:
    """As `evaluate_tissue_model`."""
    public = find_public_data(data, "tumor")
    loaded, findings = load_tumor_model(model, device), Findings()
    scale, remark = loaded.card.um_per_px, _OWN_LABELS
    if public:
        results = evaluate_tumor(loaded, public, tta, progress)
        remark = "Measured on held-out data, within each source. For research, not diagnosis."
    else:
        if root := find_semicol(data):
            patches, examples = read_semicol(root, um_per_px, findings)
            findings.stop_on_problems()
            read = (patch.read(scale) for patch in counted(patches, "Evaluating the patches", progress))
            regions = evaluate_semicol(loaded, read, tta)
        else:
            examples = read_examples(data, "tumor", um_per_px, findings)
            examples = review_classes(examples, "tumor", loaded.card.classes, findings)
            findings.stop_on_problems()
            samples = (
                (example.name, sample)
                for example, part in reading(examples, progress)
                for sample in annotated_samples(example, scale, _EVERY_PIXEL, part)
            )
            regions = assess_samples(loaded, samples, scale, tta).figures
        listed = [example for example in examples if example.has_tumor is not None]
        results = {"Annotated regions": regions, "Listed slides": assess_slides(loaded, listed, progress, tta)}
    tables = [format_table(source, {"": figures}) for source, figures in results.items() if figures]
    if not tables:
        raise SectioError(f"No slide in {data} has regions with a tissue class, or a slide-level label.")
    return [f"Model: {loaded.identity.name}", *tables, "\n".join([remark, *findings.notices])]
