import csv
import io
from dataclasses import replace

import pytest

from sectio.exports.csv_files import Entry, tables
from support.export_scene import arrayed, saved, scored, serial, unscored

TUMOR = (
    "tumor_score,tumor_fraction,tumor_stroma_ratio,largest_tumor_focus_mm2,tumor_cut_off,not_scored,"
    "tumor_area_mm2,mucosa_area_mm2"
)
FACTS = "name,piece,best,core,corrected,reviewed"
MODELS = "tissue (aaaaaaaa); colorectal (bbbbbbbb)"
SCORES = "0.7500,0.6670,0.6000,1.9200,0.5000,,1.9232,0.9600"


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    return saved(scored(), tmp_path_factory.mktemp("scored"))


def lines(entries):
    return {name: content.decode().split("\r\n")[:-1] for name, content in tables(entries).items()}


def rows(entries, name="slides.csv"):
    return list(csv.DictReader(io.StringIO(tables(entries)[name].decode(), newline="")))


def test_the_tables_with_tumor_scores(record):
    assert lines([Entry("é/a.svs", "a", record), Entry("b.svs", failure='Cut "short", twice')]) == {
        "slides.csv": [
            "slide,status,reason,sections,tissue_area_mm2,pen_area_mm2,usable_area_mm2,best_tissue_area_mm2,"
            f"best_usable_area_mm2,blur_area_mm2,pieces,um_per_px,models,flags,{TUMOR},best_tumor_area_mm2,"
            "best_mucosa_area_mm2",
            "é/a.svs,ok,,2,12.6404,2.2400,8.6404,12.6404,8.6404,4.0000,2,2.8284,tissue (aaaaaaaa); "
            f"colorectal (bbbbbbbb),suspicious; not_scored; blurred; pen_over_tissue,{SCORES},1.9232,0.9600",
            'b.svs,failed,"Cut ""short"", twice"' + "," * 21,
        ],
        "sections.csv": [
            f"slide,section,area_mm2,fragments,pen_area_mm2,usable_area_mm2,blur_area_mm2,{FACTS},models,{TUMOR}",
            f"é/a.svs,1,7.8404,2,0.0000,7.8404,0.0000,,1,yes,,no,no,{MODELS},{SCORES}",
            f"é/a.svs,2,4.8000,1,0.5000,0.8000,4.0000,,2,yes,,no,no,{MODELS},,,,,0.5000,"
            "It is mostly out of focus.,0.0000,0.0000",
        ],
        "foci.csv": [
            "slide,section,focus,tumor_score,area_mm2,x,y,verdict",
            "é/a.svs,1,1,0.7500,1.9200,350.0000,700.0000,",
            "é/a.svs,1,2,0.3000,0.0032,1610.0000,810.0000,confirmed",
        ],
    }


def test_a_blank_slide_without_tumor_scores(tmp_path):
    assert lines([Entry("a.svs", "a", saved(replace(unscored(), sections=()), tmp_path))]) == {
        "slides.csv": [
            "slide,status,reason,sections,tissue_area_mm2,pen_area_mm2,usable_area_mm2,best_tissue_area_mm2,"
            "best_usable_area_mm2,pieces,um_per_px,models,flags",
            "a.svs,no tissue,,0,0.0000,0.0000,0.0000,0.0000,0.0000,0,2.8284,tissue (aaaaaaaa),no_tissue",
        ],
        "sections.csv": [f"slide,section,area_mm2,fragments,pen_area_mm2,usable_area_mm2,{FACTS},models"],
    }


def test_a_failed_rerun_keeps_the_earlier_numbers(record):
    (row,) = rows([Entry("a.svs", "a", record, "Stopped.")])
    assert (row["status"], row["reason"], row["tumor_score"]) == ("failed", "Stopped.", "0.7500")


def test_a_case_has_its_slides_sums_and_its_strongest_score(record):
    weak = replace(record.tumor, tumor_score=0.1, class_areas_mm2={"Tumor": 0.0768, "Mucosa": 5.04})
    entries = [
        Entry("a.svs", "a", replace(record, tumor=weak), case="P1"),
        Entry("b.svs", "b", record, case="P1"),
        Entry("c.svs", failure="Torn.", case="P1"),
        Entry("d.svs", failure="Torn.", case="P2"),
        Entry("e.svs", "e", record),
    ]
    first, second = rows(entries, "cases.csv")
    expected = {"case": "P1", "slides": "3", "slides_failed": "1", "slides_not_scored": "1", "tumor_area_mm2": "2.0000"}
    expected |= {"tissue_area_mm2": "25.2808", "tumor_score": "0.7500", "tumor_score_slide": "b.svs"}
    assert first.items() >= (expected | {"tumor_fraction": "0.2500"}).items()
    assert (second["case"], second["tumor_score"], second["tissue_area_mm2"]) == ("P2", "", "")
    assert [row["case"] for row in rows(entries)] == ["P1", "P1", "P1", "P2", ""]


def test_a_piece_counts_once_in_the_areas_of_the_best_cuts(tmp_path):
    entries = [Entry("a.svs", "a", saved(serial(), tmp_path), case="P1")]
    areas = {"tissue_area_mm2": "12.6404", "best_tissue_area_mm2": "4.8000", "best_usable_area_mm2": "0.8000"}
    areas |= {"tumor_area_mm2": "1.9232", "best_tumor_area_mm2": "0.0000"}
    assert rows(entries)[0].items() >= (areas | {"sections": "2", "pieces": "1"}).items()
    assert rows(entries, "cases.csv")[0].items() >= areas.items()
    facts = [[row[fact] for fact in FACTS.split(",")] for row in rows(entries, "sections.csv")]
    assert facts == [["'=Antrum é", "1", "no", "", "yes", "no"], ["", "1", "yes", "", "no", "yes"]]


def test_an_array_has_scores_for_its_cores_and_none_for_its_slide_or_case(tmp_path, record):
    array = Entry("a.svs", "a", saved(arrayed(), tmp_path), case="P1")
    (slide,), (core,) = rows([array]), rows([array], "sections.csv")
    assert (slide["tumor_score"], slide["tumor_fraction"], slide["tumor_stroma_ratio"]) == ("", "", "")
    assert "many patients" in slide["not_scored"] and slide["flags"] == "suspicious"
    assert (core["core"], core["tumor_score"]) == ("A-2", "0.7500")
    assert rows([array], "cases.csv")[0]["tumor_score"] == ""
    (case,) = rows([array, Entry("b.svs", "b", record, case="P1")], "cases.csv")
    assert (case["tumor_area_mm2"], case["tumor_score_slide"], case["slides_not_scored"]) == ("1.9232", "b.svs", "1")


@pytest.mark.parametrize("name", ["slides.csv", "sections.csv", "foci.csv"])
def test_the_users_columns_pass_through_and_hide_none_of_ours(record, name):
    row = rows([Entry("a.svs", "a", record, columns={"Tumor_Score": "high", "change": "-1.5", "=x": "=1"})], name)[0]
    assert row.items() >= {"tumor_score": "0.7500", "list_Tumor_Score": "high", "change": "-1.5", "'=x": "'=1"}.items()


def test_a_class_named_like_a_measurement_has_a_column_of_its_own(record):
    scores = replace(record.tumor, class_areas_mm2={"Usable": 1.0, "Stroma: Desmoplastic": 2.0})
    (row,) = rows([Entry("a.svs", "a", replace(record, tumor=scores))])
    assert (row["usable_area_mm2"], row["class_usable_area_mm2"]) == ("8.6404", "1.0000")
    assert row["stroma:_desmoplastic_area_mm2"] == "2.0000"


@pytest.mark.parametrize("text", ["=1+1.svs", "+a.svs", "-1+1", "@SUM(A1).svs", "  =a.svs", "\ta.svs"])
def test_text_like_a_formula_stays_text(text):
    (row,) = rows([Entry(text, failure=text)])
    assert row["slide"] == row["reason"] == f"'{text}"
