import pytest

from sectio.cohort.lists import read_list
from sectio.errors import SectioError

CLEAN = 'slide,um_per_px\na.svs,0.5\n"cases/é, b.svs",\n'


@pytest.fixture
def read(tmp_path):
    (tmp_path / "cases").mkdir()
    for name in ("a.svs", "cases/é, b.svs"):
        (tmp_path / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return [(path.relative_to(tmp_path).as_posix(), size) for path, size in read_list(tmp_path / "list.csv")]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert read(CLEAN, encoding) == [("a.svs", 0.5), ("cases/é, b.svs", None)]


@pytest.mark.parametrize(
    "text",
    [
        "Slide;Pixel size (µm)\r\na.svs;0,5\r\ncases\\é, b.svs;\r\n;\r\n",
        "sep=;\nColon study, 2024;;\n;;\nGrade; FILE NAME ;MPP\n2; a.svs ;0.50 µm\n\n3;cases/é, b.svs;NA\n",
        "slide\tpath\tµm/px\nS1\ta.svs\t5E-01\nS2\tcases/e\u0301, b.svs\n",
        'Slides\n\nslide,mpp\na.svs,.5\n"cases/é, b.svs"\n',
        "# my slides\na.svs\t0.5\n#old.svs is left out\ncases/é, b.svs",
        "My slides\na.svs;0,5\ncases/é, b.svs\n",
        'a.svs, 0.5\r"cases/é, b.svs"\r',
    ],
)
def test_lists_as_people_save_them(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize("header", ["", "slide\n"])
def test_a_plain_list_keeps_commas_and_missing_slides(read, header):
    listed = read(f"{header}gone.svs\ncases/é, b.svs\ncases\n")
    assert listed == [("gone.svs", None), ("cases/é, b.svs", None), ("cases", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slide,mpp\na.svs,40x\n", "line 2: um_per_px must be a number .* not '40x'"),
        ("slide,mpp\na.svs,1,5\n", "line 2: it has more cells"),
        ("a.svs,1,5\n", "line 1: .* needs the headings"),
        ("Schnitt,Grad\na.svs,2\n", "line 1: head the column"),
        ("slide,mpp_x,mpp_y\na.svs,1,2\n", "'mpp_x' and 'mpp_y'"),
        ("slide,mpp\n", "lists no slide"),
        ("", "lists no slide"),
    ],
)
def test_what_is_ambiguous_is_refused(read, text, message):
    with pytest.raises(SectioError, match=message):
        read(text)


def test_a_folder_named_like_a_heading_is_not_the_header(read):
    assert read("a.svs\nimages\ncases\n") == [("a.svs", None), ("images", None), ("cases", None)]
