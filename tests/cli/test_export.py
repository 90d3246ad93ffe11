"""`sectio export`, from saved results and from GeoJSON corrected in QuPath."""

import json
import os
import shutil
import sys

import h5py
import numpy as np
import pytest
import shapely
from PIL import Image

from sectio.cli import main
from sectio.exports.publishing import Draft, claim
from sectio.options import Options
from sectio.result import Source
from sectio.result.storage import write_outlines, write_record
from support import export_scene as scene
from support.cohorts import InlinePool, contents, folder_of_0_2_0, half_blurred, read_csv, write_slide
from support.cohorts import run as segment
from support.slide_files import stained, write_tiff


@pytest.fixture
def sectio(monkeypatch, capsys):
    monkeypatch.setattr("sectio.cohort.pools.LocalPool", lambda *_: InlinePool())

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["sectio", "export", "--patch-um-per-px", "2", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    return scene.write_scene(tmp_path_factory.mktemp("slides") / "Präparat 1.mrxs")


def save_result(slide, out, folder="case/Präparat 1"):
    size = sum(file.stat().st_size for file in (slide, *slide.with_suffix("").glob("*")))
    source = Source(name=f"{folder}.mrxs", path=str(slide), size_bytes=size, modified_ns=0)
    draft = Draft(out, folder)
    with claim(out):
        with draft.part("outlines") as root:
            write_record(
                write_outlines(scene.outlined(marks={"Pen*": scene.PEN}, source=source), root / folder), root / folder
            )
        draft.publish()
    return out / folder


def feature(shape, class_name=None, **properties):
    classification = {"classification": {"name": class_name, "color": [0, 0, 0]}} if class_name else {}
    return {"type": "Feature", "geometry": shape.__geo_interface__, "properties": classification | properties}


def write_features(path, *features):
    path.write_text(json.dumps(features), encoding="utf-8-sig")
    return path


def areas(folder, mask="sections"):
    """For each value, in the scene's pixels."""
    with Image.open(folder / "masks" / f"{mask}.png") as image:
        values, counts = np.unique(image, return_counts=True)
    return dict(zip(values[1:].tolist(), (counts[1:] * 16).tolist(), strict=True))


SAVED_AREAS = pytest.approx({number: outline.area for number, outline in scene.SECTIONS.items()}, rel=0.01)


@pytest.mark.parametrize("source", [".", "case", "case/Präparat 1", "case/Präparat 1/annotations.geojson"])
def test_from_saved_results(sectio, slide, tmp_path, source):
    folder = save_result(slide, tmp_path)
    assert sectio(tmp_path / source, "--export", "Mask, clam")[0] == 0
    assert areas(folder) == SAVED_AREAS
    assert (tmp_path / "clam/patches/Präparat 1.h5").is_file()
    assert (tmp_path / "clam/slides.csv").read_text("utf-8").splitlines() == ["slide_id", "Präparat 1.mrxs"]


def test_new_settings_replace_the_export_but_never_an_edited_file(sectio, slide, tmp_path):
    folder = save_result(slide, tmp_path)
    sectio(tmp_path, "--export", "trident,asap")
    assert sectio(tmp_path, "--export", "trident", "--patch-um-per-px", 4)[0] == 0
    assert [path.parent.parent.name for path in tmp_path.rglob("*.h5")] == ["2.5x_256px_0px_overlap"]
    (folder / "asap.xml").write_text("mine")
    code, output = sectio(tmp_path, "--export", "asap")
    assert code == 1 and "has been edited" in output and (folder / "asap.xml").read_text() == "mine"


def test_a_moved_slide_fails_alone_until_it_is_found(sectio, slide, tmp_path):
    shutil.copytree(slide.parent, tmp_path / "here")
    moved = save_result(tmp_path / "here" / slide.name, tmp_path / "out")
    other = save_result(scene.write_scene(tmp_path / "b.mrxs"), tmp_path / "out", "b")
    (tmp_path / "here").rename(tmp_path / "there")
    code, output = sectio(tmp_path / "out", "--export", "mask")
    assert code == 1 and "--slides" in output and "1 of 2" in output and areas(other) == SAVED_AREAS
    assert sectio(tmp_path / "out", "--export", "mask", "--slides", tmp_path / "there")[0] == 0
    assert areas(moved) == SAVED_AREAS


def test_another_slide_in_the_place_of_the_segmented_one_is_refused(sectio, tmp_path):
    os.truncate(slide := write_slide(tmp_path / "a.tif"), 20_000)
    segment([slide], tmp_path / "out")
    status = slide.stat()
    os.truncate(write_slide(slide, tissue_px=50), 20_000)
    os.utime(slide, ns=(status.st_atime_ns, status.st_mtime_ns))
    code, output = sectio(tmp_path / "out", "--export", "mask")
    assert code == 1 and "differs" in output and not (tmp_path / "out/a/masks").exists()


@pytest.fixture
def cohort(tmp_path):
    for number, name in enumerate("abc"):
        write_slide(tmp_path / f"in/{name}.tif", tissue_px=100 + number)
    segment([tmp_path / "in"], tmp_path / "out", formats=("clam",))
    return tmp_path / "out"


CLAM = "--export", "clam", "--patch-px", 32, "--patch-um-per-px", 8


def clam_list(out):
    return [row["slide_id"] for row in read_csv(out / "clam/slides.csv")]


def test_an_export_keeps_to_a_list(sectio, cohort, tmp_path):
    (tmp_path / "in/a.tif").rename(tmp_path / "in/z.tif")
    write_slide(tmp_path / "in/new.tif", tissue_px=50)
    (tmp_path / "in/list.txt").write_text("z.tif\nc.tif\nnew.tif")
    code, output = sectio(cohort, *CLAM, "--slides", tmp_path / "in/list.txt")
    assert code == 1 and "Passing over 1 slide" in output and "new.tif: It has no result" in output
    assert clam_list(cohort) == ["c.tif", "z.tif"]


def test_what_the_user_leaves_out_stays_out(sectio, cohort, tmp_path):
    (tmp_path / "leave-out.csv").write_text("slide;section\na.tif;\nb.tif;1\n")
    assert sectio(cohort, *CLAM, "--leave-out", tmp_path / "leave-out.csv")[0] == 0
    assert clam_list(cohort) == ["c.tif"]
    assert segment([tmp_path / "in"], cohort, formats=("clam",)).skipped == 3
    assert sectio(cohort, *CLAM)[0] == 0
    assert clam_list(cohort) == ["a.tif", "b.tif", "c.tif"]


@pytest.mark.parametrize("row", ["x/é.tif,", "x\\e\u0301.tif,NA", "x/é.tif,Section 1", "x/e\u0301.tif,1.0"])
def test_a_list_of_what_to_leave_out_is_read_as_other_programs_save_it(sectio, tmp_path, row):
    segment([write_slide(tmp_path / "in/x/é.tif").parents[1]], tmp_path / "out", formats=("clam",))
    (tmp_path / "leave-out.csv").write_text(f"slide,section\n{row}\n", "utf-8")
    assert sectio(tmp_path / "out", *CLAM, "--leave-out", tmp_path / "leave-out.csv")[0] == 0
    assert clam_list(tmp_path / "out") == []


@pytest.mark.parametrize(
    ("row", "cause"), [("d.tif,1", "line 2: 'd.tif'"), ("a.tif,x", "line 2"), ("a.tif,2", "no section 2")]
)
def test_what_cannot_be_left_out_is_named(sectio, cohort, tmp_path, row, cause):
    (tmp_path / "leave-out.csv").write_text(f"slide,section\n{row}\n")
    code, output = sectio(cohort, *CLAM, "--leave-out", tmp_path / "leave-out.csv")
    assert code == 1 and cause in output


def test_a_folder_of_version_0_2_0_exports_and_stays_as_it_is(sectio, tmp_path):
    slide, out = folder_of_0_2_0(tmp_path)
    before = contents(out / "a")
    assert sectio(out, "--export", "mask", "--slides", slide)[0] == 0
    with Image.open(out / "a/masks/sections.png") as mask:
        assert np.count_nonzero(mask) == 100 * 100
    assert contents(out / "a")["result.json"] == before["result.json"]


@pytest.mark.parametrize(
    "name", ["out/case/Präparat 1/annotations.geojson", "präparat 1.mrxs - Series 0.GeoJSON", "Pra\u0308parat 1.json"]
)
def test_from_corrected_geojson(sectio, slide, tmp_path, name):
    folder = save_result(slide, tmp_path / "out")
    second = {"name": "Section 2", "metadata": {"sectio.section": "2"}}
    path = write_features(
        tmp_path / name,
        feature(
            shapely.box(0, 0, 400, 400),
            "Tissue",
            childObjects=[feature(shapely.box(-40, 0, 40, 40), "tumor")],
            **second,
        ),
        feature(shapely.box(800, 0, 1000, 200), "Tissue", **second),
        feature(shapely.box(360, 0, 440, 200), " tissue"),
        feature(shapely.box(0, 360, 400, 440), "Pen"),
        feature(shapely.box(0, 800, 400, 1200)),
        feature(shapely.Point(5, 5), "Tissue"),
    )
    code, output = sectio(path, "-o", tmp_path / "out", "--export", "mask")
    assert code == 0 and "left out: 1" in output
    assert areas(folder) == {2: 400 * 360 - 40 * 200, 3: 80 * 200, 4: 200 * 200}
    assert areas(folder, "class_tumor") == {255: 40 * 40}


def test_geojson_of_slides_that_were_never_segmented(sectio, tmp_path):
    for name, side in (("a", 40), ("=b", 80)):
        write_tiff(tmp_path / f"{name}.tif", stained(128, 128), None)
        write_features(tmp_path / f"{name}.geojson", feature(shapely.box(0, 0, side, side), "Tissue"))
    arguments = tmp_path, "--slides", tmp_path, "-o", tmp_path / "out", "--export", "mask,clam"
    assert "--um-per-px" in sectio(*arguments)[1]
    assert "--keep-blur" in sectio(*arguments, "--um-per-px", 2, "--patch-px", 64)[1]
    assert sectio(*arguments, "--um-per-px", 2, "--patch-px", 64, "--keep-blur")[0] == 0
    assert (areas(tmp_path / "out/a"), areas(tmp_path / "out/=b")) == ({1: 1600}, {1: 6400})
    assert (tmp_path / "out/clam/slides.csv").read_text().split() == ["slide_id", "./=b.tif"]


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        ([feature(shapely.box(0, 0, 99, 99), "Region*")], 'class "Tissue"'),
        ([feature(shapely.box(5000, 0, 6000, 99), "Tissue")], "outside the slide"),
        (["nonsense"], "not GeoJSON"),
    ],
)
def test_unusable_geojson_is_explained(sectio, slide, tmp_path, features, cause):
    path = write_features(tmp_path / "x.geojson", *features)
    code, output = sectio(path, "--slide", slide, "-o", tmp_path / "out", "--export", "mask")
    assert code == 1 and cause in output and not list(tmp_path.rglob("*.png"))


def test_what_is_missing_is_asked_for(sectio, tmp_path):
    assert "neither results" in sectio(tmp_path, "--export", "mask")[1]
    path = write_features(tmp_path / "x.geojson")
    assert "with -o" in sectio(path, "--export", "mask")[1]
    assert "--slides" in sectio(path, "-o", tmp_path / "out", "--export", "mask")[1]


def test_patches_avoid_blur_that_was_never_looked_for_but_not_what_the_user_deleted(sectio, tmp_path):
    def rightmost(*arguments):
        assert sectio(out, "--export", "clam", "--patch-px", 64, *arguments)[0] == 0
        with h5py.File(out / "clam/patches/a.h5") as file:
            return file["coords"][:, 0].max() + 64

    slide, out = write_tiff(tmp_path / "a.tif", half_blurred(), 2), tmp_path / "out"
    segment([slide], out)
    assert 400 < rightmost() < 600 and rightmost("--keep-blur") == 1024
    segment([slide], out, options=Options(blur=True))
    write_features(out / "a/annotations.geojson", feature(shapely.box(0, 0, 1024, 512), "Tissue"))
    assert rightmost() == 1024


@pytest.mark.parametrize("command", ["export", "segment"])
def test_blur_that_is_found_for_patches_reaches_the_tables_and_the_earlier_exports(sectio, tmp_path, command):
    slide, out = write_tiff(tmp_path / "a.tif", half_blurred(), 2), tmp_path / "out"
    segment([slide], out, formats=("mask",))
    if command == "export":
        assert sectio(out, "--export", "clam", "--patch-px", 32, "--patch-um-per-px", 8)[0] == 0
    else:
        segment([slide], out, formats=("clam",))
    (row,) = read_csv(out / "slides.csv")
    assert float(row["blur_area_mm2"]) == pytest.approx(1.05, abs=0.2) and "blurred" in row["flags"]
    assert areas(out / "a", "usable")[255] * 4e-6 == pytest.approx(float(row["usable_area_mm2"]), abs=0.02)
    assert segment([slide], out, formats=("clam", "mask"), options=Options(blur=True)).skipped == 1


def test_blur_is_not_written_into_a_result_that_the_user_edited(sectio, tmp_path):
    segment([write_tiff(tmp_path / "a.tif", half_blurred(), 2)], out := tmp_path / "out")
    write_features(out / "a/annotations.geojson", feature(shapely.box(0, 0, 1024, 512), "Tissue"))
    before = {name: data for name, data in contents(out).items() if ".sectio" not in name}
    assert sectio(out, "--export", "clam", "--patch-px", 64)[0] == 0
    assert contents(out).items() >= before.items()


def test_corrections_from_before_blur_was_found_have_not_deleted_it(sectio, tmp_path):
    def rightmost(source):
        assert sectio(source, "-o", out, "--export", "clam", "--patch-px", 64)[0] == 0
        with h5py.File(out / "clam/patches/a.h5") as file:
            return file["coords"][:, 0].max() + 64

    segment([write_tiff(tmp_path / "a.tif", half_blurred(), 2)], out := tmp_path / "out")
    corrected = shutil.copy(out / "a/annotations.geojson", tmp_path / "a.geojson")
    assert rightmost(out) == rightmost(corrected) < 600
    section, _ = json.loads((out / "a/annotations.geojson").read_bytes())["features"]
    assert rightmost(write_features(corrected, section)) == 1024
