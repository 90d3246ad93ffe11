from pathlib import Path

import pytest

from sectio.cohort.inputs import unlimited
from sectio.cohort.lists import read_list
from sectio.errors import SectioError
from sectio.options import Options
from support.cohorts import read_csv, run, write_slide


@pytest.fixture
def read(tmp_path):
    (tmp_path / "cases").mkdir()
    for name in ("a.svs", "cases/é, b.svs"):
        (tmp_path / name).touch()

    def read(text):
        (tmp_path / "list.csv").write_bytes(text.encode())
        listed = read_list(unlimited(tmp_path / "list.csv"), print)
        return [(Path(path).relative_to(unlimited(tmp_path)).as_posix(), size) for path, size, _ in listed]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Slide;Pixel size (µm)\r\na.svs;0,5\r\ncases\\é, b.svs;\r\n;\r\n",
        "slide\tpath\tµm/px\nS1\ta.svs\t5E-01\nS2\tcases/e\u0301, b.svs\n",
        'slide,mpp\n#old.svs,1\na.svs,0.5\n"cases/é, b.svs"\n',
        "# my slides\na.svs\t0.5\n#old.svs is left out\ncases/é, b.svs",
        "My slides\na.svs;0,5\ncases/é, b.svs;\n",
        'a.svs, 0.5\r"cases/é, b.svs"\r',
        'a.svs,"0,5"\n"cases/é, b.svs",\n',
    ],
)
def test_lists_as_people_save_them(read, text):
    assert read(text) == [("a.svs", 0.5), ("cases/é, b.svs", None)]


@pytest.mark.parametrize("header", ["", "slide\n", "Colon study, 2024\n"])
def test_a_plain_list_keeps_commas_and_missing_slides(read, header):
    listed = read(f"{header}gone.svs\ncases/é, b.svs\ncases\n")
    assert listed == [("gone.svs", None), ("cases/é, b.svs", None), ("cases", None)]


@pytest.mark.parametrize(
    ("text", "size", "said"),
    [
        ("slide,target_mpp\na.svs,2", None, "slides from 'slide'; 'target_mpp' only copied"),
        ("slide,mpp,thumbnail_path\na.svs,2,a.png", 2, "slides from 'slide', pixel sizes from 'mpp'; 'thumbnail_path'"),
        ("slide,mask_path\na.svs,a.png", None, "slides from 'slide'; 'mask_path' only copied"),
        ("slide,mpp_x,mpp_y\na.svs,1,2", None, "'mpp_x', 'mpp_y' only copied"),
        ("slide,mpp\n,1\na.svs,", None, "names no slide in line 2"),
        ("a.svs,2", 2, "count as µm/px"),
        ("Schnitte\na.svs", None, "'Schnitte' is no file or folder"),
    ],
)
def test_only_the_documented_headings_count_and_the_run_says_which(read, capsys, text, size, said):
    assert read(text) == [("a.svs", size)]
    assert said in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.svs,1,5\n", "line 1: .* needs the heading"),
        ("a.svs,benign\n", "line 1: .* not 'benign'"),
        ("Schnitt,Grad\na.svs,2\n", "line 1: head the column"),
        ("Nr;Schnitt\n1;a.svs\n", "line 1: head the column"),
        ("slide,mpp\n", "lists no slide"),
        ("", "lists no slide"),
    ],
)
def test_what_is_ambiguous_is_refused(read, text, message):
    with pytest.raises(SectioError, match=message):
        read(text)


def test_a_folder_named_like_a_heading_is_not_the_header(read):
    assert read("a.svs\nimage\ncases\n") == [("a.svs", None), ("image", None), ("cases", None)]


def test_further_columns_and_cases_reach_the_tables_and_stay(tmp_path):
    for name, side in {"a": 40, "b": 160, "c": 60}.items():
        write_slide(tmp_path / f"in/{name}.tif", tissue_px=side)
    rows = ["Case;slide;Grade", "P 1;a.tif;007", " p  1 ;b.tif;=2+2", "NA;c.tif;", "P2;gone.tif;x"]
    (tmp_path / "in/list.csv").write_text("\n".join(rows))
    out = tmp_path / "out"
    run([tmp_path / "in/list.csv"], out, options=Options(tumor_model="width"))
    cases = [
        (row["case"], row["slides"], row["tumor_score"], row["tumor_score_slide"])
        for row in read_csv(out / "cases.csv")
    ]
    assert cases == [("P 1", "2", "0.8000", "b.tif"), ("P2", "1", "", "")]
    cells = [(row["case"], row["Grade"]) for row in read_csv(out / "slides.csv")]
    assert cells == [("P 1", "007"), ("P 1", "'=2+2"), ("", ""), ("P2", "x")]

    (tmp_path / "in/a.tif").rename(tmp_path / "in/a2.tif")
    write_slide(tmp_path / "in/b.tif", tissue_px=20)
    run([tmp_path / "in"], out)
    cells = {row["slide"]: (row["case"], row["Grade"]) for row in read_csv(out / "slides.csv")}
    assert cells == {"a2.tif": ("P 1", "007"), "b.tif": ("", ""), "c.tif": ("", "")}
