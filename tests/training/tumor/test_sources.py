from collections import defaultdict

import cv2
import numpy as np
import pytest

from sectio.training.tumor import artefacts, sources, variants
from sectio.training.tumor.files import MODEL_LABELLED, read_rows
from sectio.training.tumor.labels import CODES, SETS
from sectio.training.tumor.recipe import BUNDLED
from sectio.training.tumor.samples import Sample
from sectio.training.tumor.slide_samples import slide_labels
from sectio.training.tumor.sources import training_samples
from support.painted import paint

# Each table's last row is held out, and names an image that does not exist.
TABLES = {
    "colorectal/ebhi_seg/images.csv": ["id,label,case,split", "a,normal,1,train", "gone,normal,2,val"],
    "colorectal/kather2016/tiles.csv": [
        "sheet,row,col,label,slide,split,region,region_row,region_col,model_label",
        "a.jpg,0,0,DEBRIS,1,train,r,0,0,mucin",
        "gone.jpg,0,0,TUMOR,2,val,s,0,0,",
    ],
    "colorectal/kather2018/tiles.csv": ["sheet,row,col,label,cohort", "a.jpg,0,0,MUS,nct", "gone.jpg,0,0,TUM,val7k"],
    "colorectal/tcga_tumor/tiles.csv": ["sheet,row,col,site,split", "a.jpg,0,0,A,train", "gone.jpg,0,0,B,val"],
    "slides/manifest.csv": ["id,label,split", "a,benign,train", "gone,benign,val"],
}
IMAGES = ["colorectal/ebhi_seg/images/a.jpg", "colorectal/ebhi_seg/masks/a.png", "slides/a.tif"]
IMAGES += [f"colorectal/{source}/a.jpg" for source in ("kather2016", "kather2018", "tcga_tumor")]


def test_training_opens_no_held_out_image(tmp_path, monkeypatch):
    monkeypatch.setattr(artefacts, "GENERATED", 5)
    for name in IMAGES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / name), paint(128, 128, ("Stroma", 0, 0, 128, 64)))
    for name, rows in TABLES.items():
        (tmp_path / name).write_text("\n".join(rows))
    weak_labels = {sample.source: sample.has_tumor for sample in training_samples(tmp_path)}
    dense = dict.fromkeys(["kather2016", "kather2018", "generated artefacts"])
    assert weak_labels == {"ebhi": False, "tcga": True, "other slides": False, **dense}
    assert set(weak_labels) <= set(BUNDLED.source_shares)


@pytest.mark.parametrize(("diagnosis", "elsewhere"), [("benign", CODES["benign"]), ("carcinoma", 0)])
def test_later_regions_cover_earlier_ones_and_glass_is_never_mucosa(diagnosis, elsewhere):
    regions = [
        {"label": "mucosa", "polygon": "0 0 199 0 199 50 0 50"},
        {"label": "muscle", "polygon": "0 0 30 0 30 50 0 50"},
    ]
    labels = slide_labels(paint(200, 100, ("Mucosa", 0, 0, 100, 100)), diagnosis, regions)
    assert labels[20, [10, 60, 150]].tolist() == [CODES["muscle"], CODES["mucosa"], CODES["empty"]]
    assert labels[80, 60] == elsewhere


def test_in_a_carcinoma_tile_broad_pale_tissue_is_stroma_and_a_lumen_is_not():
    tile = np.full((128, 128, 3), (215, 140, 180), np.uint8)
    tile[:, :50], tile[:, 100:] = (120, 70, 150), 245
    found = sources._glands_and_stroma(tile)[64, [20, 75, 120]].tolist()
    assert found == [CODES["solid carcinoma"], CODES["around carcinoma"], CODES["carcinoma and stroma"]]


def test_generated_samples_keep_labels_that_fit_and_never_come_from_carcinoma(monkeypatch):
    monkeypatch.setattr(artefacts, "GENERATED", 20)
    monkeypatch.setattr(variants, "GENERATED", 5)
    rgb = np.random.default_rng(0).integers(60, 220, (128, 128, 3), np.uint8)

    def sample(label, has_tumor=None):
        return Sample(rgb, np.full((128, 128), CODES[label], np.uint8), SETS, has_tumor, scanner=label)

    given = [*map(sample, ("inflamed", "submucosa", "fat", "muscle")), sample("complex stroma", has_tumor=True)]
    labels = defaultdict(set)
    for each in (*artefacts.artefact_samples(given), *variants.variant_samples(given)):
        assert each.scanner != "complex stroma"
        labels[each.source] |= {name for name, code in CODES.items() if code in each.labels}
    assert labels == {
        "generated artefacts": {"inflamed", "submucosa", "muscle"},
        "generated cautery": {"damaged", "glass"},
        "generated oedema": {"submucosa"},
        "generated fat": {"fat"},
        "generated infiltrates": {"lymphoid"},
    }


def test_the_model_labelled_data_lies_on_train_images(shared_data):
    slides = {row["id"]: row for row in read_rows(shared_data / "slides" / "manifest.csv", split="train")}
    for region in read_rows(MODEL_LABELLED / "slide_regions.csv"):
        slide, points = slides[region["slide"]], np.array(region["polygon"].split(), int).reshape(-1, 2)
        assert np.all((points >= 0) & (points <= (int(slide["width"]), int(slide["height"]))))
        assert region["label"].removeprefix("dense ") in CODES

    def places(rows):
        return {(row["sheet"], row["row"], row["col"]) for row in rows}

    train = read_rows(shared_data / "colorectal" / "tcga_tumor" / "tiles.csv", split="train")
    assert places(read_rows(MODEL_LABELLED / "tcga_tiles.csv")) < places(train)
