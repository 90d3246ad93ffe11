"""Reading a user's folder: what is understood, and what is reported before training starts."""

import json
import math

import pytest
import shapely

from sectio.errors import SectioError
from sectio.geometry.frames import Frame
from sectio.options import Options
from sectio.result import Result, Section
from sectio.result.geojson import KIND_KEY, VERDICT_KEY, write_geojson
from sectio.training.dataset import held_out_cases, read_dataset
from sectio.training.labels import Findings, review_classes
from support.lab import LEFT, RIGHT, write_lab, write_labels

BOW_TIE = shapely.Polygon([(10, 10), (200, 200), (200, 10), (10, 200)])


def read(folder, task="tissue", findings=None):
    findings = findings or Findings()
    examples = review_classes(read_dataset(folder, task, None, findings), task, (), findings)
    findings.stop_on_problems()
    return {example.name: example for example in examples}


def names(example):
    return [name for name, _ in example.labels]


def test_every_problem_is_reported_at_once(tmp_path):
    write_lab(tmp_path, names="abcde")
    write_labels(tmp_path / "a.geojson", ("Tissue", BOW_TIE))
    write_labels(tmp_path / "b.geojson", ("Tisue", LEFT), (None, RIGHT))
    write_labels(tmp_path / "c.geojson", ("Tissue", shapely.box(9000, 9000, 9100, 9100)))
    (tmp_path / "d.geojson").write_text("{")
    (tmp_path / "e.tif").write_bytes(b"not a slide")
    write_labels(tmp_path / "gone.geojson", ("Tissue", LEFT))
    (tmp_path / "labels.csv").write_text("slide,case\nlost.svs,1\n")
    with pytest.raises(SectioError) as raised:
        read(tmp_path)
    for part in (
        "has 8 problems",
        "a.geojson has an invalid polygon: Self-intersection",
        "b.tif: unknown class 'Tisue'",
        "b.tif: an annotation has no class",
        "c.tif: an annotation lies mostly outside",
        "d.geojson is not GeoJSON",
        "e.tif: The file is damaged",
        "gone.geojson has no slide",
        "line 2: the slide 'lost.svs' is missing",
    ):
        assert part in str(raised.value)


def test_a_flaw_from_rounding_is_mended_and_mentioned(tmp_path):
    spiked = shapely.Polygon([(10, 10), (200, 10), (200, 200), (199, 200.1), (199.5, 200.2), (199, 199), (10, 200)])
    assert not spiked.is_valid
    findings = Findings()
    example = read(write_lab(tmp_path, [("Tissue", spiked)], "a"), findings=findings)["a.tif"]
    assert example.labels[0][1].is_valid
    assert any("was mended" in notice for notice in findings.notices)


def test_a_prediction_that_never_went_through_qupath_is_not_truth(tmp_path):
    path = write_lab(tmp_path, names="a") / "a.geojson"
    section = Section(1, shapely.MultiPolygon([LEFT]), 2.0, 1, 0.0)
    write_geojson(Result(Frame(384, 384, 8, 8), Options(), (), (section,)), path)
    with pytest.raises(SectioError, match="is a prediction as Sectio wrote it"):
        read(tmp_path)
    path.write_text(json.dumps(json.loads(path.read_text()), separators=(",", ":")))
    assert names(read(tmp_path)["a.tif"]) == ["Tissue"]


def test_classes_and_file_names_match_in_any_spelling(tmp_path):
    write_lab(tmp_path, [(" tissue", LEFT), ("PEN", RIGHT), ("tumor\u200b\0", LEFT), ("Notes*", LEFT)], "a")
    (tmp_path / "a.geojson").rename(tmp_path / "A.tif.GeoJSON")
    assert names(read(tmp_path)["a.tif"]) == ["Tissue", "Pen*", "Notes*"]
    assert names(read(tmp_path, "tumor")["a.tif"]) == ["Pen*", "Tumor", "Notes*"]


def test_tumor_regions_alone_do_not_teach_that_the_rest_is_glass(tmp_path):
    with pytest.raises(SectioError, match="no section of the class Tissue"):
        read(write_lab(tmp_path, [("Tumor", LEFT)]))


def test_a_misspelt_class_does_not_become_a_new_one(tmp_path):
    with pytest.raises(SectioError, match=r"unknown class 'Tumour'\. Rename it Tumor"):
        read(write_lab(tmp_path, [("Tumour", LEFT)]), "tumor")


def test_labels_that_fit_two_slides_are_refused(tmp_path):
    write_lab(tmp_path, names="a")
    (tmp_path / "a.tiff").write_bytes((tmp_path / "a.tif").read_bytes())
    with pytest.raises(SectioError, match=r"could belong to any of a\.tif, a\.tiff"):
        read(tmp_path)


def test_the_table_as_a_spreadsheet_saves_it(tmp_path):
    write_lab(tmp_path, None, ["é", "b", "c"], um_per_px=None)
    table = "Our cohort;;;\r\n\r\nSlide;Patient ID;Tumour;µm/px\r\nÉ;P 1;Yes;2,0\r\nB.TIF; p  1 ;no;0,5\r\nc;P2;;\r\n"
    (tmp_path / "cohort.csv").write_bytes(table.encode("cp1252"))
    found = {name: (e.case, e.has_tumor, e.pixels.frame.um_per_px_x) for name, e in read(tmp_path, "tumor").items()}
    assert found == {"é.tif": ("p 1", True, 2), "b.tif": ("p 1", False, 0.5)}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,maybe", "line 2: tumor must be yes, no or empty"),
        ("a,yes\na.tif,no", "line 3: a.tif was listed before"),
        ("a,no", "listed as free of tumor, but has a Tumor annotation"),
    ],
)
def test_a_doubtful_slide_label_is_refused(tmp_path, rows, message):
    write_lab(tmp_path, [("Tumor", LEFT)], "a")
    (tmp_path / "labels.csv").write_text(f"slide,tumor\n{rows}\n")
    with pytest.raises(SectioError, match=message):
        read(tmp_path, "tumor")


@pytest.mark.parametrize("heading", ["is_tumor", "Has tumour?", "Tumor (Y/N)"])
def test_the_usual_headings_of_a_slide_label_are_understood(tmp_path, heading):
    write_lab(tmp_path, None, "ab")
    (tmp_path / "labels.csv").write_text(f"slide,{heading}\na,TRUE\nb,0\n")
    assert [slide.has_tumor for slide in read(tmp_path, "tumor").values()] == [True, False]


def test_an_unknown_heading_is_named_and_never_guessed_at(tmp_path):
    write_lab(tmp_path, None, "a")
    (tmp_path / "labels.csv").write_text("slide,case,tumor_free\na,1,yes\n")
    findings = Findings()
    with pytest.raises(SectioError, match=r"labels\.csv has no column tumor"):
        read(tmp_path, "tumor", findings)
    assert "From labels.csv: 'slide' as slide, 'case' as case. Not used: 'tumor_free'." in findings.notices


def test_a_row_never_labels_the_slide_of_that_name_in_another_folder(tmp_path):
    write_lab(tmp_path, None, ["p2/HE"])
    (tmp_path / "labels.csv").write_text("slide,tumor\np1/HE.tif,yes\n")
    with pytest.raises(SectioError, match=r"'p1/HE\.tif' is missing"):
        read(tmp_path, "tumor")
    (tmp_path / "labels.csv").write_text("slide,tumor\nD:\\scans\\p2\\HE.tif,yes\n")
    assert read(tmp_path, "tumor")["p2/HE.tif"].has_tumor


def test_merged_cells_do_not_split_a_case_and_a_hard_space_is_a_space(tmp_path):
    write_lab(tmp_path, names=["a 1", "b"])
    (tmp_path / "labels.csv").write_text("slide,case\na\xa01,P1\nb,\n", encoding="utf-8")
    with pytest.raises(SectioError, match=r"^\S+ line 3: its case is empty"):
        read(tmp_path)


def test_cases_in_a_workbook_are_not_passed_over(tmp_path):
    (write_lab(tmp_path) / "labels.xlsx").touch()
    with pytest.raises(SectioError, match="is a workbook"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (("Tissue", RIGHT.exterior), "has a line of the class Tissue"),
        (("Pen*", shapely.Point(9, 9)), "has a point of the class Pen"),
        (("Tissue", shapely.box(9, 9, math.inf, 99)), "infinite"),
        (("Tissue", shapely.box(200, 200, 900, 900)), "at another scale"),
        (("Pens*", RIGHT), r"Rename it Pen\*"),
    ],
)
def test_a_label_that_would_be_lost_is_refused(tmp_path, label, message):
    with pytest.raises(SectioError, match=message):
        read(write_lab(tmp_path, [("Tissue", LEFT), label], "a"))


def test_rulers_and_detected_cells_are_no_labels_and_a_box_may_overhang(tmp_path):
    labels = [("Stroma", LEFT), (None, RIGHT.exterior), ("Ignore*", shapely.box(300, 0, 900, 900))]
    write_lab(tmp_path, [*labels, ("Tumor", RIGHT, {"objectType": "cell"})], "a")
    assert names(read(tmp_path, "tumor")["a.tif"]) == ["Stroma", "Ignore*"]


@pytest.mark.parametrize(
    ("foci", "labels"),
    [
        ([("Tumor", None), ("Tumor", None)], ["Tumor", "Tumor"]),
        ([("Tumor", "confirmed"), ("Tumor", None), ("Tumor", "rejected")], ["Tumor"]),
        ([("Mucosa", "rejected"), ("Tumor", None)], ["Mucosa"]),
    ],
)
def test_once_foci_have_verdicts_only_the_confirmed_are_tumor(tmp_path, foci, labels):
    def focus(name, verdict):
        return name, LEFT, {"metadata": {KIND_KEY: "focus", **({VERDICT_KEY: verdict} if verdict else {})}}

    write_lab(tmp_path, [focus(*each) for each in foci], "a")
    assert names(read(tmp_path, "tumor")["a.tif"]) == labels


def test_slides_of_one_subfolder_are_one_case(tmp_path):
    cases = {name: each.case for name, each in read(write_lab(tmp_path, names=["1/a", "1/b", "2/a", "c"])).items()}
    assert cases["1/a.tif"] == cases["1/b.tif"]
    assert len(set(cases.values())) == 3


def test_a_fifth_of_the_cases_is_held_out_whatever_their_order():
    slides = [(f"case {number // 3}", ["Tissue"]) for number in range(60)]
    assert len(held_out_cases(slides)) == 4
    assert held_out_cases(slides) == held_out_cases(reversed(slides))


def test_each_kind_of_label_is_judged_and_none_is_lost_to_training():
    kinds = {"rare": ["Nerve"], "p1": ["positive"], "p2": ["positive"], **{f"n{n}": ["negative"] for n in range(3)}}
    assert sorted(kinds[case] for case in held_out_cases(kinds.items())) == [["negative"], ["positive"]]


def test_one_case_cannot_be_divided():
    with pytest.raises(SectioError, match="at least two cases"):
        held_out_cases([("a", ["Tissue"]), ("a", ["Tissue"])])
    with pytest.raises(SectioError, match="second case with: Stroma, Tumor"):
        held_out_cases([("a", ["Tumor"]), ("b", ["Stroma"])])


def test_corrected_marks_reach_a_tissue_model_however_they_are_typed(tmp_path):
    write_lab(tmp_path, [("Tissue", LEFT), ("fold", LEFT), ("Bubble*", RIGHT)], "a")
    assert names(read(tmp_path)["a.tif"]) == ["Tissue", "Fold*", "Bubble*"]
    write_labels(tmp_path / "a.geojson", ("Tissue", LEFT), ("Folds*", LEFT))
    with pytest.raises(SectioError, match=r"Rename it Fold\*"):
        read(tmp_path)
