import os
import shutil

import h5py
import numpy as np
import pytest
import tifffile

from sectio.cohort.identity import fingerprint
from sectio.cohort.inputs import SlideInput
from sectio.result.storage import read_record
from support.cohorts import BoxSegmenter, contents, read_csv, run, statuses, write_slide


def folders(finished):
    return {entry.name: entry.folder for entry in finished.entries}


def test_slides_with_one_stem_get_folders_of_their_own(tmp_path):
    for name in ("a.tif", "a.tiff", "b.tif", "b/c.tif", "d.tif", "D.tiff", "trident.tif"):
        write_slide(tmp_path / "in" / name)
    assert folders(run([tmp_path / "in"], tmp_path / "out")) == {
        "a.tif": "a",
        "a.tiff": "a_tiff",
        "b.tif": "b_tif",
        "b/c.tif": "b/c",
        "D.tiff": "D",
        "d.tif": "d_tif",
        "trident.tif": "trident_tif",
    }


def test_files_with_one_name_are_told_apart_by_their_folders(tmp_path):
    slides = [write_slide(tmp_path / name) for name in ("x/he/a.tif", "y/he/a.tif", "y/he/b.tif")]
    assert folders(run(slides, tmp_path / "out")) == {"x/he/a.tif": "x/he/a", "y/he/a.tif": "y/he/a", "b.tif": "b"}


def test_a_later_run_does_not_take_another_slides_folder(tmp_path):
    first, second = write_slide(tmp_path / "x/a.tif"), write_slide(tmp_path / "y/a.tif", tissue_px=0)
    run([first], tmp_path / "out")
    assert folders(run([second], tmp_path / "out")) == {"y/a.tif": "y/a"}
    assert run([first, second], tmp_path / "out").skipped == 2
    assert statuses(tmp_path / "out") == {"a.tif": "ok", "y/a.tif": "no tissue"}


def test_a_users_folder_is_left_alone(tmp_path):
    mine = tmp_path / "out/a/annotations.geojson"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert folders(run([write_slide(tmp_path / "a.tif")], tmp_path / "out")) == {"a.tif": "a_tif"}
    assert mine.read_text() == "mine"


def areas(out):
    return {row["slide"]: row["tissue_area_mm2"] for row in read_csv(out / "slides.csv")}


def test_another_slide_of_the_same_name_size_and_time_gets_a_result_of_its_own(tmp_path):
    for name, side in {"p1": 100, "p2": 50}.items():
        path = write_slide(tmp_path / name / "HE.tif", tissue_px=side)
        os.truncate(path, 20_000)
        os.utime(path, (0, 0))
    run([tmp_path / "p1/HE.tif"], tmp_path / "out")
    (tmp_path / "p1").rename(tmp_path / "away")
    run([tmp_path / "p2/HE.tif"], tmp_path / "out")
    assert areas(tmp_path / "out") == {"HE.tif": "0.6400", "p2/HE.tif": "0.1600"}


@pytest.mark.parametrize("name", ["b.tif", "case 2/a.tif", "x/y/c.tiff", "case 1/a.tiff"])
def test_a_renamed_slide_takes_its_result_along(tmp_path, monkeypatch, name):
    slides, out = tmp_path / "in", tmp_path / "out"
    write_slide(slides / "case 1/a.tif")
    run([slides], out, formats=("clam",))
    (out / "case 1/a/notes.txt").write_text("mine")
    os.renames(slides / "case 1/a.tif", slides / name)
    os.utime(slides / name, (0, 0))
    monkeypatch.delattr(BoxSegmenter, "segment")
    (entry,) = run([slides], out).entries
    assert areas(out) == {name: "0.6400"}
    assert (out / name).with_suffix("").joinpath("notes.txt").read_text() == "mine"
    assert read_record(out / entry.folder).source.path == str(slides / name)
    assert [path.stem for path in out.glob("clam/patches/*")] == [(out / name).stem]
    assert read_csv(out / "clam/slides.csv") == [{"slide_id": (out / name).name}]
    assert len(list(out.rglob("result.json"))) == 1
    assert run([slides], out, formats=("clam",)).skipped == 1


def test_slides_that_swap_names_swap_results(tmp_path, monkeypatch):
    a, b = write_slide(tmp_path / "in/a.tif"), write_slide(tmp_path / "in/b.tif", tissue_px=50)
    run([a, b], tmp_path / "out", formats=("clam",))
    spare = a.rename(tmp_path / "spare")
    b.rename(a)
    spare.rename(b)
    monkeypatch.delattr(BoxSegmenter, "segment")
    run([a, b], tmp_path / "out")
    with h5py.File(tmp_path / "out/clam/patches/b.h5") as file:
        assert len(file["coords"]) == 9
    assert areas(tmp_path / "out") == {"a.tif": "0.1600", "b.tif": "0.6400"}


def test_a_copy_is_the_same_slide_only_under_the_same_name(tmp_path):
    run([write_slide(tmp_path / "in/a.tif")], tmp_path / "out")
    copied = shutil.copytree(tmp_path / "in", tmp_path / "copy", copy_function=shutil.copy)
    assert run([copied], tmp_path / "out").skipped == 1
    assert run([shutil.copy(copied / "a.tif", copied / "b.tif")], tmp_path / "out").skipped == 0
    assert list(areas(tmp_path / "out")) == ["a.tif", "b.tif"]


def test_a_slide_in_anothers_place_does_not_cost_that_one_its_result(tmp_path, capsys, monkeypatch):
    slide, out = write_slide(tmp_path / "HE.tif"), tmp_path / "out"
    run([slide], out, formats=("clam",))
    (out / "HE/annotations.geojson").write_text("corrected")
    first = slide.rename(tmp_path / "first")
    run([write_slide(slide, tissue_px=50)], out)
    assert areas(out) == {"HE.tif": "0.1600"}
    assert not list(out.glob("clam/patches/*"))
    kept = capsys.readouterr().out.partition("is kept in ")[2].partition(".\n")[0]
    assert contents(tmp_path / kept)["annotations.geojson"] == b"corrected"

    monkeypatch.delattr(BoxSegmenter, "segment")
    run([first.replace(slide)], out)
    assert areas(out) == {"HE.tif": "0.6400"}
    assert (out / "HE/annotations.geojson").read_text() == "corrected"


def test_a_fingerprint_notices_a_hundredth_of_a_large_file(tmp_path):
    prints = set()
    for top in (0, 1000, 3960):
        rgb = np.full((4000, 500, 3), 255, np.uint8)
        rgb[top : top + 40] = 200
        tifffile.imwrite(tmp_path / "a.tif", rgb)
        prints.add(fingerprint(SlideInput(str(tmp_path / "a.tif"), "a.tif")))
    assert len(prints) == 3
