"""Keeps a fine-tuned model from losing the classes that the user did not annotate.

It is taught the starting model's own answers, changed only where an annotation contradicts them. Unannotated
tissue of the user's slides shows it the other classes.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sectio.geometry.polygons import unite
from sectio.progress import Progress
from sectio.training.examples import Example
from sectio.training.tumor.annotations import UNSTAINED, tissue_tiles
from sectio.training.tumor.assessment import classify
from sectio.training.tumor.samples import ClassSet, Sample
from sectio.tumor.model import TumorModel

OVERRULED_SHARE = 0.25


def remembered_samples(
    model: TumorModel, example: Example, annotated: Sequence[Sample], most_px: int, progress: Progress
) -> Iterator[Sample]:
    """Tiles without annotations. Their labels rule nothing out, and only see to it that each class is drawn.

    A class that the user overruled on this slide stays unlabelled, since the same mistake is likely all around.
    """
    classes, um_per_px = model.card.classes, model.card.um_per_px
    sets = tuple(ClassSet((name,), classes) for name in classes)
    codes = (np.arange(1, len(classes) + 1) * ~_overruled(model, annotated)).astype(np.uint8)
    drawn = unite(outline for _, outline in example.labels)
    for rgb in tissue_tiles(example, um_per_px, most_px, str(model.device), progress, avoided=drawn):
        yield Sample(rgb, codes[classify(model, rgb, um_per_px)], sets, source="remembered", scanner=example.name)


def _overruled(model: TumorModel, annotated: Sequence[Sample]) -> NDArray[np.bool_]:
    """For each class, whether the model put it on much of what the user calls something else."""
    classes = model.card.classes
    counts = np.zeros((len(classes), len(classes)))
    for sample in annotated:
        found = classify(model, sample.rgb, model.card.um_per_px)
        for code, label in enumerate(sample.sets, start=1):
            if label not in UNSTAINED:
                counts[classes.index(label.likely[0])] += np.bincount(found[sample.labels == code], None, len(classes))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    np.fill_diagonal(shares, 0)
    return shares.max(axis=0) >= OVERRULED_SHARE
