import shapely

from research.tissue.folders import FOLDS, LABELS, read_manifest, read_overviews
from research.tumor.atlas import read_rows


def test_folds_are_outlined_on_no_held_out_image(shared_data):
    held = {row["id"] for folder in ("overviews", "unusual") for row in read_manifest(shared_data, "val", folder)}
    held |= {row["id"] for row in read_rows(shared_data / "slides" / "manifest.csv", split="val")}
    assert held and not held & {row["id"] for row in read_rows(FOLDS)}


def test_an_outlined_fold_becomes_a_label_of_its_area(shared_data):
    overview = next(each for each in read_overviews(shared_data, "unlabelled") if each.name == "mskcc_151")
    outlines = [shapely.from_wkt(row["outline"]) for row in read_rows(FOLDS, id=overview.name, label="fold")]
    assert 0.9 < (overview.artefacts == LABELS["fold"]).sum() / shapely.union_all(outlines).area < 1.1
