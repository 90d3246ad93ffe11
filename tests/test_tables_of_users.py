import pytest

from sectio.errors import SectioError
from sectio.tables import PIXEL_SIZE_HEADINGS, SLIDE_HEADINGS, read_table

CLEAN = 'slide,um_per_px\na.svs,0.5\n"é, b.svs",\n'


@pytest.fixture
def table(tmp_path):
    def table(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "list.csv", {"slide": SLIDE_HEADINGS, "um_per_px": PIXEL_SIZE_HEADINGS})

    return table


def values(table):
    return [(row["slide"], row.number("um_per_px")) for row in table.rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(table, encoding):
    assert values(table(CLEAN, encoding)) == [("a.svs", 0.5), ("é, b.svs", None)]


@pytest.mark.parametrize(
    "text",
    [
        "Slide;Pixel size (µm)\r\na.svs;0,5\r\né, b.svs;\r\n;\r\n",
        "sep=;\nColon study, 2024;;\n;;\nGrade, WHO; FILE NAME ;MPP\n2; a.svs ;0.50 µm\n\n3;é, b.svs;NA\n",
        "slide\tpath\tµm/px\nS1\ta.svs\t5E-01\nS2\té, b.svs\n",
        'Slides\n\n"slide","mpp"\na.svs,.5\n# left out\nslide,mpp\n"é, b.svs"\n',
        'slide, mpp, note\ra.svs, 0.5, "two\rlines"\r"é, b.svs"\r',
    ],
)
def test_tables_as_people_save_them(table, text):
    assert values(table(text)) == values(table(CLEAN))


@pytest.mark.parametrize("further", [["target_mpp"], ["thumbnail_path", "mask_path"], ["mpp_x", "mpp_y"]])
def test_a_heading_that_only_resembles_a_known_one_is_a_further_column(table, further):
    read = table(",".join(["Slide", *further]) + "\na.svs" + ",2" * len(further))
    assert (values(read), read.used, read.others) == ([("a.svs", None)], {"slide": "Slide"}, further)
    assert read.rows[0].others == dict.fromkeys(further, "2")


def test_the_cells_of_a_single_column_may_hold_commas(table):
    assert values(table("slide\na, b.svs\n")) == [("a, b.svs", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slide,mpp\na.svs,40x\n", "line 2: um_per_px must be a number .* not '40x'"),
        ("Title\nslide,mpp\na.svs,1,5\n", "line 3: it has more cells"),
        ("slide,mpp,MPP\na.svs,1,2\n", "two columns are headed 'mpp'"),
        ('slide,note\na.svs,"open\nb.svs,x\n', "quote above it was left open"),
        ("Schnitt,Grad\na.svs,2\n", "needs a header row"),
    ],
)
def test_what_is_ambiguous_is_refused(table, text, message):
    with pytest.raises(SectioError, match=message):
        values(table(text))
