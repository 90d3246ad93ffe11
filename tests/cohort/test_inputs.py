import os
import shutil

import numpy as np
import pytest
import tifffile

from sectio.cohort import inputs
from sectio.errors import SectioError
from support.cohorts import read_csv, run, statuses, write_slide


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def find_slides(paths):
    return inputs.find_slides(list(map(str, paths)), print)


def names(*paths):
    return [slide.name for slide in find_slides(paths)]


def test_folders_are_searched_for_suffixes_in_any_case(tmp_path):
    touch(tmp_path, "a.SVS", "case/b.Ndpi", "notes.txt", "._a.SVS", ".trash/c.svs", "__MACOSX/a.svs")
    assert names(tmp_path) == ["a.SVS", "case/b.Ndpi"]


def test_several_folders_keep_their_names(tmp_path):
    touch(tmp_path, "one/a.svs", "two/b.svs")
    assert names(tmp_path / "one", tmp_path / "two") == ["one/a.svs", "two/b.svs"]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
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
    [
        ("list.csv", "slide,case\na.svs,1\na.svs,2", "both 1 and 2 as its case"),
        ("list.xlsx", "", "workbook"),
        ("list.txt", "a.svs,1\na.svs,2", "both 1.0 and 2.0"),
        ("", None, "No slide in"),
    ],
)
def test_inputs_that_cannot_be_used(tmp_path, name, text, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(SectioError, match=message):
        find_slides([tmp_path / name])


def test_slides_in_formats_that_cannot_be_read_are_listed_as_failed(tmp_path):
    write_slide(tmp_path / "in/good.tif")
    closed = ["a.isyntax", "b.kfb", "c.sdpc", "d.vsi"]
    touch(tmp_path / "in", *closed, "_d_/stack1/frame_t.tif")
    run([tmp_path / "in"], tmp_path / "out")
    assert statuses(tmp_path / "out") == dict.fromkeys(closed, "failed") | {"good.tif": "ok"}
    assert all("support" in row["reason"] for row in read_csv(tmp_path / "out/slides.csv")[:4])


def test_each_scan_region_of_a_file_is_a_slide(tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif", ome=True) as file:
        for side, tissue in ((640, 100), (512, 50)):
            rgb = np.full((side, side, 3), 244, np.uint8)
            rgb[:tissue, :tissue] = (200, 120, 180)
            file.write(rgb, tile=(64, 64), metadata={"PhysicalSizeX": 8, "PhysicalSizeY": 8})
    out = tmp_path / "out"
    run([tmp_path / "two.ome.tif"], out)
    areas = {row["slide"]: row["tissue_area_mm2"] for row in read_csv(out / "slides.csv")}
    assert areas == {"two.ome.tif scan 1": "0.6400", "two.ome.tif scan 2": "0.1600"}
    assert run([(tmp_path / "two.ome.tif").rename(tmp_path / "new.ome.tif")], out).skipped == 2
    assert sorted(path.parent.name for path in out.glob("*/result.json")) == ["new.ome_scan_1", "new.ome_scan_2"]


def test_paths_of_over_260_characters(tmp_path):
    deep = inputs.unlimited(tmp_path.joinpath(*["a folder with a long name" * 2] * 6))
    os.renames(write_slide(tmp_path / "in/a.tif"), deep / "in/a.tif")
    arguments = [inputs.plain(deep / "in")], inputs.plain(deep / "out")
    assert run(*arguments, formats=("trident", "mask")).entries[0].status == "ok"
    assert run(*arguments, formats=("trident", "mask")).skipped == 1
