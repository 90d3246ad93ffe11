from dataclasses import replace

import pytest

from sectio.exports.tables import Entry, write_sections_table, write_slides_table
from support.cohorts import read_csv, save, scored_result

TUMOR = "tumor_score,tumor_stroma_ratio,largest_tumor_focus_mm2,not_scored,tumor_area_mm2,immune_cells_area_mm2"


def test_the_tables_with_tumor_scores(tmp_path):
    entries = [Entry("é/a.svs", "a", save(scored_result(), tmp_path)), Entry("b.svs", failure='Cut "short", twice')]
    write_slides_table(entries, tmp_path / "slides.csv")
    write_sections_table(entries, tmp_path / "sections.csv")
    assert (tmp_path / "slides.csv").read_bytes().decode().split("\r\n") == [
        f"slide,status,reason,sections,tissue_area_mm2,pen_area_mm2,{TUMOR}",
        "é/a.svs,ok,,2,12.6404,2.2400,0.7500,0.6000,1.9200,,1.9200,0.9600",
        'b.svs,failed,"Cut ""short"", twice",,,,,,,,,',
        "",
    ]
    assert (tmp_path / "sections.csv").read_bytes().decode().split("\r\n") == [
        f"slide,section,area_mm2,fragments,pen_area_mm2,{TUMOR}",
        "é/a.svs,1,7.8404,2,0.0000,0.7500,0.6000,1.9200,,1.9200,0.9600",
        "é/a.svs,2,4.8000,1,0.5000,,,,There is no epithelium.,0.0000,0.0000",
        "",
    ]


def test_a_blank_slide_without_tumor_scores(tmp_path):
    record = save(replace(scored_result(), sections=(), tumor=None), tmp_path)
    write_slides_table([Entry("a.svs", "a", record)], tmp_path / "slides.csv")
    assert (tmp_path / "slides.csv").read_text().splitlines() == [
        "slide,status,reason,sections,tissue_area_mm2,pen_area_mm2",
        "a.svs,no tissue,,0,0.0000,2.2400",
    ]


@pytest.mark.parametrize("text", ["=1+1.svs", "+a.svs", "-a.svs", "@SUM(A1).svs", "  =a.svs", "\ta.svs"])
def test_text_like_a_formula_stays_text(tmp_path, text):
    write_slides_table([Entry(text, failure=text)], tmp_path / "slides.csv")
    (row,) = read_csv(tmp_path / "slides.csv")
    assert row["slide"] == row["reason"] == f"'{text}"
