import math

import cv2
import numpy as np
import pytest

from sectio.errors import SectioError
from sectio.training.metrics import auroc
from sectio.training.tumor.evaluation import evaluate_semicol
from sectio.training.tumor.slide_evaluation import evaluate_tumor
from support.painted import model_of, paint


def test_auroc_counts_ties_as_half():
    assert auroc([0.1, 0.4, 0.4, 0.9], [False, False, True, True]) == 0.875
    assert math.isnan(auroc([0.1, 0.2], [True, True]))


def test_semicol_dice_weighs_tumor_double_and_skips_background_and_unannotated_pixels():
    rgb = paint(160, 40, ("Tumor", 0, 0, 20, 40), ("Stroma", 20, 0, 80, 40), ("Tumor", 120, 0, 160, 40))
    mask = np.tile(np.repeat(np.uint8([1, 3, 10, 0]), 40), (40, 1))
    measures = evaluate_semicol(model_of(), [(rgb, mask)])
    assert measures["weighted Dice"] == pytest.approx((0.2 * 2 / 3 + 0.1 * 0.8) / 0.3)


@pytest.mark.parametrize("um_per_px", [2.0, 1.0])
def test_only_val_fields_count_and_tumor_on_an_adenoma_is_an_error(tmp_path, um_per_px):
    folder = tmp_path / "colorectal" / "ebhi_seg"
    fields = [("adenocarcinoma", "val", "Tumor"), ("low_grade_in", "val", "Tumor"), ("normal", "val", "Mucosa")]
    rows = ["id,label,case,split"]
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number, (label, split, shown) in enumerate([*fields, ("adenocarcinoma", "train", "Mucosa")]):
        cv2.imwrite(str(folder / "images" / f"{number}.jpg"), paint(48, 32, (shown, 0, 0, 48, 32))[..., ::-1])
        cv2.imwrite(str(folder / "masks" / f"{number}.png"), paint(48, 32))
        rows.append(f"{number},{label},{number},{split}")
    (folder / "images.csv").write_text("\n".join(rows))
    expected = {
        "carcinoma AUROC": 0.75,
        "tumor Dice": 2 / 3,
        "Tumor recall": 1,
        "Adenoma recall": 0,
        "Mucosa recall": 1,
    }
    assert evaluate_tumor(model_of(um_per_px=um_per_px), tmp_path) == {"ebhi_seg val": pytest.approx(expected)}


def test_a_folder_without_data_is_refused(tmp_path):
    with pytest.raises(SectioError, match="holds neither"):
        evaluate_tumor(model_of(), tmp_path)
