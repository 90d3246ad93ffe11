import os
import sys

import h5py
import pytest

from sectio.errors import SectioError
from sectio.exports import FORMAT_NAMES, ExportSettings
from sectio.options import Options
from sectio.result.storage import read_record
from support.cohorts import FILLS_DISK, BoxSegmenter, contents, folder_of_0_2_0, read_csv, run, statuses, write_slide


@pytest.fixture
def slides(tmp_path):
    write_slide(tmp_path / "in/a.tif")
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path, slides):
    run([slides], tmp_path / "out")
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("recipe", "skipped"),
    [
        ({}, 1),
        ({"options": Options(device="cpu", model="the/same/weights")}, 1),
        ({"fallback_um_per_px": 2.0}, 1),
        ({"options": Options(keep_pen=True)}, 0),
        ({"options": Options(tumor_model="width")}, 0),
        ({"segmenter": BoxSegmenter("1" * 64)}, 0),
        ({"segmenter": BoxSegmenter(version="9.0")}, 0),
    ],
)
def test_a_rerun_skips_only_what_would_come_out_the_same(slides, out, recipe, skipped):
    assert run([slides], out, **recipe).skipped == skipped
    assert run([slides], out, **recipe).skipped == 1
    assert statuses(out) == {"a.tif": "ok"}


def test_a_changed_slide_is_done_again(slides, out):
    write_slide(slides / "a.tif", tissue_px=50)
    run([slides], out)
    assert read_csv(out / "slides.csv")[0]["tissue_area_mm2"] == "0.1600"


@pytest.mark.parametrize("name", ["result.json", "annotations.geojson", "overview.png"])
def test_a_missing_file_is_made_again(slides, out, name):
    before = contents(out)
    (out / "a" / name).unlink()
    run([slides], out)
    assert contents(out) == before


def test_a_moved_archive_is_not_done_again(tmp_path, slides, out):
    moved = slides.rename(tmp_path / "moved")
    assert run([moved], out).skipped == 1
    assert read_record(out / "a").source.path == str(moved / "a.tif")


def test_pixel_sizes(slides, out):
    def areas(*inputs, **recipe):
        run(inputs, out, **recipe)
        return [row["tissue_area_mm2"] for row in read_csv(out / "slides.csv")]

    write_slide(slides / "b.tif", um_per_px=None)
    (slides / "list.csv").write_text("slide;mpp\na.tif;2\nb.tif;\n")
    assert areas(slides) == ["0.6400", ""]
    assert areas(slides, fallback_um_per_px=4.0) == ["0.6400", "0.1600"]
    assert areas(slides / "list.csv", fallback_um_per_px=1.0) == ["0.0400", "0.0100"]
    assert areas(slides, fallback_um_per_px=1.0) == ["0.6400", "0.0100"]


def test_edited_annotations_are_never_replaced(slides, out):
    (out / "a/annotations.geojson").write_text("corrected")
    before = contents(out / "a")
    assert run([slides], out).skipped == 1
    (entry,) = run([slides], out, options=Options(keep_pen=True)).entries
    assert "annotations.geojson has been edited" in entry.failure
    assert contents(out / "a") == before


def test_an_edited_table_stays_and_the_new_one_gets_a_number(slides, out):
    (out / "slides.csv").write_text("with my notes")
    for _ in range(2):
        assert run([slides], out).summary["slides.csv"] == "slides-2.csv"
    assert (out / "slides.csv").read_text() == "with my notes"


def test_exports_are_added_without_segmenting_and_follow_their_result(slides, out, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(BoxSegmenter, "segment")
        run([slides], out, formats=("asap",))
        run([slides], out, formats=("clam",))
        assert run([slides], out, formats=("clam", "asap")).skipped == 1
        assert run([slides], out, formats=("clam",), patch_px=64).skipped == 0
    assert {"a/asap.xml", "clam/patches/a.h5", "clam/slides.csv"} <= contents(out).keys()
    (slides / "list.txt").write_text("a.tif,4")
    run([slides / "list.txt"], out)
    with h5py.File(out / "clam/patches/a.h5") as file:
        assert file["coords"].attrs["patch_size"] == 2 * 64


def test_an_export_that_fails_does_not_cost_the_slide_its_result(tmp_path, slides):
    too_fine = {"trident": ExportSettings(patch_um_per_px=0.5), "asap": ExportSettings()}
    (entry,) = run([slides], tmp_path / "out", exports=too_fine).entries
    assert entry.failure.startswith("The trident export failed")
    assert run([slides], tmp_path / "out", exports={"asap": ExportSettings()}).skipped == 1


def test_changed_code_redoes_a_slide(slides, out, monkeypatch):
    monkeypatch.setattr("sectio.cohort.resume.code_sha256", lambda: "other")
    assert run([slides], out).skipped == 0


def test_scores_stay_when_a_run_does_not_ask_for_them(slides, out):
    run([slides], out, options=Options(tumor_model="width", tta=True), formats=("mask",))
    before = contents(out)
    assert run([slides], out).skipped == 1
    assert contents(out) == before
    assert run([slides], out, segmenter=BoxSegmenter("1" * 64)).skipped == 0
    (row,) = read_csv(out / "slides.csv")
    assert (row["tumor_score"], row["models"]) == ("0.5000", "box (11111111); width (ffffffff)")
    assert read_record(out / "a").options.tta
    assert (out / "a/masks/class_tumor.png").is_file()


def test_a_rerun_that_fails_leaves_the_earlier_numbers(slides, out):
    (slides / "list.txt").write_text("a.tif,1000")
    run([slides / "list.txt"], out)
    run([write_slide(slides / "b.tif", tissue_px=50)], out)
    rows = [(row["slide"], row["status"], row["tissue_area_mm2"]) for row in read_csv(out / "slides.csv")]
    assert rows == [("a.tif", "failed", "0.6400"), ("b.tif", "ok", "0.1600")]
    assert run([slides], out).skipped == 2
    assert statuses(out) == {"a.tif": "ok", "b.tif": "ok"}


@pytest.mark.parametrize("content", ["", "[]", '{"failures": [[1]]}'])
def test_a_damaged_list_of_failures_is_named_and_written_anew(slides, out, capsys, content):
    before = contents(out)
    (out / ".sectio/failures.json").write_text(content)
    assert run([slides], out).skipped == 1
    assert "failures.json was damaged" in capsys.readouterr().out
    assert contents(out) == before


def test_a_new_version_leaves_a_corrected_result_alone(slides, out):
    with (out / "a/annotations.geojson").open("a") as file:
        file.write(" ")
    assert run([slides], out, segmenter=BoxSegmenter(version="9.0")).skipped == 1
    assert statuses(out) == {"a.tif": "ok"}


def test_the_tables_keep_the_slides_of_earlier_runs(slides, out):
    (slides / "b.tif").touch()
    run([slides], out)
    assert len(run([write_slide(slides / "c.tif")], out).others) == 2
    assert statuses(out) == {"a.tif": "ok", "b.tif": "failed", "c.tif": "ok"}
    run([write_slide(slides / "b.tif")], out)
    assert statuses(out) == {"a.tif": "ok", "b.tif": "ok", "c.tif": "ok"}


def test_a_full_disk_ends_the_run_and_keeps_what_is_whole(tmp_path, slides):
    write_slide(slides / "b.tif", width=FILLS_DISK)
    write_slide(slides / "c.tif")
    with pytest.raises(SectioError, match="The disk is full"):
        run([slides], tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [".sectio", "a"]


def test_tables_of_an_interrupted_run_do_not_look_complete(tmp_path, slides):
    def interrupt(entry):
        raise KeyboardInterrupt

    write_slide(slides / "b.tif")
    assert run([slides], tmp_path / "out", on_finished=interrupt).interrupted
    assert statuses(tmp_path / "out") == {"a.tif": "ok", "b.tif": "failed"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf_8(slides, out):
    (slides / "a.tif").rename(slides / os.fsdecode(b"caf\xe9.tif"))
    assert run([slides], out, formats=FORMAT_NAMES).entries[0].status == "ok"
    assert run([slides], out, formats=FORMAT_NAMES).skipped == 1
    assert read_csv(out / "clam/slides.csv") == [{"slide_id": "café.tif"}]


def test_a_folder_of_version_0_2_0_is_brought_up_to_date_with_its_exports(tmp_path):
    slide, out = folder_of_0_2_0(tmp_path)
    os.utime(slide, (1_700_000_000,) * 2)
    assert run([slide], out).skipped == 0
    assert [(row["slide"], row["tissue_area_mm2"]) for row in read_csv(out / "slides.csv")] == [("a.tif", "0.6400")]
    assert read_record(out / "a").source.fingerprint
    with h5py.File(out / "clam/patches/a.h5") as file:
        assert (len(file["coords"]), file["coords"].attrs["patch_size"]) == (9, 32)
    assert run([slide], out, formats=("clam", "asap")).skipped == 1


@pytest.mark.skipif(os.name != "nt", reason="only Windows locks an open file")
def test_files_that_are_open_elsewhere_are_named_and_stay_whole(slides, out):
    before = contents(out)
    with (out / "a/overview.png").open("rb"):
        (entry,) = run([slides], out, options=Options(keep_pen=True)).entries
    assert "overview.png is open" in entry.failure
    assert contents(out / "a") == {name[2:]: data for name, data in before.items() if name.startswith("a/")}
    before = contents(out)
    with (out / "slides.csv").open("rb"), pytest.raises(SectioError, match=r"slides\.csv is open"):
        run([slides], out)
    assert contents(out) == before


def test_blur_is_found_for_patches_and_on_request_and_then_stays(tmp_path, slides, out):
    run([slides], tmp_path / "patched", formats=("clam",))
    assert read_record(tmp_path / "patched/a").options.blur and not read_record(out / "a").options.blur
    assert run([slides], out, options=Options(blur=True)).skipped == 0
    assert run([slides], out).skipped == 1
    run([slides], out, options=Options(keep_pen=True))
    assert read_record(out / "a").options.blur
