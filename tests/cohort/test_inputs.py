import shutil

import pytest

from sectio.cohort.inputs import find_slides
from sectio.errors import SectioError
from support.cohorts import run, write_slide


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def names(*inputs):
    return [slide.name for slide in find_slides(inputs)]


def test_folders_are_searched_for_suffixes_in_any_case(tmp_path):
    touch(tmp_path, "a.SVS", "case/b.Ndpi", "notes.txt", "._a.SVS", ".trash/c.svs", "__MACOSX/a.svs")
    assert names(tmp_path) == ["a.SVS", "case/b.Ndpi"]


def test_several_folders_keep_their_names(tmp_path):
    touch(tmp_path, "one/a.svs", "two/b.svs")
    assert names(tmp_path / "one", tmp_path / "two") == ["one/a.svs", "two/b.svs"]


def test_a_slide_counts_once_however_it_is_reached(tmp_path):
    touch(tmp_path, "a.svs")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "b.svs").symlink_to("a.svs")
    (tmp_path / "list.txt").write_text("a.svs,0.25")
    (slide,) = find_slides([tmp_path, tmp_path / "loop/a.svs", tmp_path / "list.txt"])
    assert (slide.name, slide.um_per_px) == ("a.svs", 0.25)


def test_an_mrxs_slide_is_one_with_its_folder(tmp_path):
    touch(tmp_path, "a.mrxs", "a/Slidedat.ini", "a/preview.jpg")
    for given in (tmp_path, tmp_path / "a"):
        assert [(slide.name, slide.size_bytes) for slide in find_slides([given])] == [("a.mrxs", 3)]


def test_a_dicom_series_is_one_slide(shared_data):
    files = sorted((shared_data / "formats" / "dicom").iterdir())
    for given in ([files[0].parent], files, files[1:]):
        (slide,) = find_slides(given)
        assert slide.size_bytes == sum(file.stat().st_size for file in files)


def test_own_output_is_never_input(tmp_path):
    write_slide(tmp_path / "a.tif")
    for out in (tmp_path, tmp_path / "results"):
        run([tmp_path], out, formats=("mask", "trident", "sections"))
    shutil.copytree(tmp_path / "a", tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "masks", "sections"))
    pictures = [path for path in tmp_path.rglob("*") if path.suffix in (".png", ".jpg", ".tif")]
    assert len(pictures) > 10
    assert names(tmp_path) == names(*pictures) == ["a.tif"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("list.xlsx", "", "workbook"), ("list.txt", "a.svs,1\na.svs,2", "both 1.0 and 2.0"), ("", None, "No slide in")],
)
def test_inputs_that_cannot_be_used(tmp_path, name, text, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(SectioError, match=message):
        find_slides([tmp_path / name])
