"""Measures a tumor model on held-out tiles, within each source and never pooled across them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from research.tumor.tile_sets import read_ebhi, read_tiles
from research.tumor.vocabulary import UM_PER_PX
from sectio.geometry.frames import RGB
from sectio.result import classes as c
from sectio.training import metrics
from sectio.tumor.classifier import TumorModel

Measures = dict[str, float]
BATCH_PX = 200_000
# The classes that are right for a tile with each label.
_KATHER_2016 = {
    "TUMOR": (c.TUMOR,),
    "STROMA": (c.STROMA, c.MUSCLE, c.SUBMUCOSA),
    "COMPLEX": (c.STROMA,),
    "LYMPHO": (c.IMMUNE,),
    "DEBRIS": (c.NECROSIS, c.MUCIN, c.BLOOD),
    "MUCOSA": (c.MUCOSA,),
    "ADIPOSE": (c.FAT,),
    "EMPTY": (c.BACKGROUND,),
}
_KATHER_2018 = {
    "TUM": (c.TUMOR,),
    "STR": (c.STROMA,),
    "MUS": (c.MUSCLE,),
    "LYM": (c.IMMUNE,),
    "DEB": (c.NECROSIS, c.BLOOD),
    "MUC": (c.MUCIN,),
    "NORM": (c.MUCOSA,),
    "ADI": (c.FAT,),
    "BACK": (c.BACKGROUND,),
}
_EBHI = {"adenocarcinoma": c.TUMOR, "normal": c.MUCOSA, "polyp": c.MUCOSA}
"""Every other kind of field is an adenoma."""


def evaluate_tiles(model: TumorModel, data: Path) -> dict[str, Measures]:
    return {
        "ebhi_seg val": _ebhi(model, data),
        "kather2016 val": _tiles(model, data, "kather2016", _KATHER_2016, split="val"),
        "kather2018 val7k": _tiles(model, data, "kather2018", _KATHER_2018, cohort="val7k"),
        "pathmnist val7k": _tiles(model, data, "pathmnist", _KATHER_2018, cohort="val7k"),
    }


def _ebhi(model: TumorModel, data: Path) -> Measures:
    rows, images, masks = zip(*read_ebhi(data, "val"), strict=True)
    names = model.card.classes
    epithelium = [name for name in c.EPITHELIUM if name in names]
    truths = np.array([_EBHI.get(row["label"], c.ADENOMA) for row in rows])
    counts, scores, calls = np.zeros(2, np.int64), [], []
    for truth, glands, probabilities in zip(truths, masks, _predict(model, images, UM_PER_PX), strict=True):
        true, called = glands & (truth == c.TUMOR), model.decide(probabilities) == names.index(c.TUMOR)
        counts += 2 * np.sum(true & called), true.sum() + called.sum()
        amounts = probabilities[[names.index(name) for name in epithelium]].sum((1, 2))
        scores.append(amounts[0] / amounts.sum())
        calls.append(epithelium[amounts.argmax()])
    return {
        "carcinoma AUROC": metrics.auroc(scores, truths == c.TUMOR),
        "tumor Dice": float(counts[0] / counts[1]),
        **{f"{name} recall": float(np.mean(np.array(calls)[truths == name] == name)) for name in np.unique(truths)},
    }


def _tiles(model: TumorModel, data: Path, source: str, right: Mapping[str, tuple[str, ...]], **wanted: str) -> Measures:
    """Each tile is seen alone, and takes the class with the highest mean probability."""
    rows, images = zip(*read_tiles(data, source, **wanted), strict=True)
    um_per_px = 2 * UM_PER_PX if source == "pathmnist" else UM_PER_PX
    means = np.array([probabilities.mean((1, 2)) for probabilities in _predict(model, images, um_per_px)])
    labels, calls = np.array([row["label"] for row in rows]), np.array(model.card.classes)[means.argmax(1)]
    recalls = {
        f"{name} recall": float(np.isin(calls[labels == name], right[name]).mean()) for name in right if name in labels
    }
    is_tumor = [right[label] == (c.TUMOR,) for label in labels]
    return {
        "tumor AUROC": metrics.auroc(means[:, model.card.classes.index(c.TUMOR)], is_tumor),
        "mean recall": float(np.mean(list(recalls.values()))),
        **recalls,
    }


def _predict(model: TumorModel, images: Sequence[RGB], um_per_px: float) -> Iterator[NDArray[np.float32]]:
    """The probabilities for images of one size, at that size, whatever the model's pixel size."""
    height, width = images[0].shape[:2]
    scale = um_per_px / model.card.um_per_px
    size = round(width * scale), round(height * scale)
    resized = (cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA) for rgb in images)
    count = max(BATCH_PX // (max(size) + model.network.context) ** 2, 1)
    while batch := list(islice(resized, count)):
        for planes in model.probabilities(np.stack(batch)):
            yield planes if scale == 1 else np.stack([cv2.resize(plane, (width, height)) for plane in planes])
