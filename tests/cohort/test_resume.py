import os
import sys

import pytest

from sectio.errors import SectioError
from sectio.exports.record import read_record
from sectio.exports.settings import ExportSettings
from sectio.options import Options
from support.cohorts import FILLS_DISK, BoxSegmenter, contents, read_csv, run, statuses, write_slide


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
        ({"segmenter": BoxSegmenter("1" * 64)}, 0),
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
    assert read_record(out / "a").slide.path == str(moved / "a.tif")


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
        assert run([slides], out).summary["slides.csv"] == out / "slides-2.csv"
    assert (out / "slides.csv").read_text() == "with my notes"


def test_exports_are_added_without_segmenting_and_go_with_their_result(slides, out, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(BoxSegmenter, "segment")
        run([slides], out, formats=("asap",))
        run([slides], out, formats=("clam",))
        assert run([slides], out, formats=("clam", "asap")).skipped == 1
        assert run([slides], out, formats=("clam",), export_settings=ExportSettings(patch_px=128)).skipped == 0
    assert {"a/asap.xml", "clam/patches/a.h5", "clam/slides.csv"} <= contents(out).keys()
    run([slides], out, options=Options(keep_pen=True))
    assert not {"a/asap.xml", "clam/patches/a.h5"} & contents(out).keys()


def test_the_tables_keep_the_slides_of_earlier_runs(slides, out):
    (slides / "b.tif").touch()
    run([slides], out)
    assert run([write_slide(slides / "c.tif")], out).others == 2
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
    assert run([slides], out).entries[0].status == "ok"
    assert run([slides], out).skipped == 1
