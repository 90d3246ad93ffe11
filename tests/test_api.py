"""From a slide to a DataLoader, as the docs show it."""

import pickle
import re
import sys
from dataclasses import replace

import h5py
import numpy as np
import openslide
import pytest
import shapely
import tiffslide
import torch
from PIL import Image
from torch.utils.data import DataLoader

import sectio
from sectio.exports import ExportSettings
from sectio.exports.job import ExportJob, write_export
from sectio.geometry.frames import Frame
from sectio.geometry.polygons import clean
from sectio.options import Options
from sectio.progress import ignore_progress
from sectio.result import Result, Section
from sectio.result.geojson import read_objects
from sectio.slides.files import open_slide
from support import export_scene as scene
from support.cohorts import half_blurred
from support.export_scene import scored
from support.slide_files import GLASS, PINK, stained, write_tiff
from support.specimens import texture


@pytest.fixture(scope="module")
def pixels():
    rgb = np.full((256, 384, 3), GLASS, np.uint8)
    rgb[60:200, 80:300] = texture(140, 220)
    return rgb


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    return scene.write_scene(tmp_path_factory.mktemp("slide") / "a.mrxs")


@pytest.fixture(scope="module")
def outlined():
    return scene.RESULT


def test_every_kind_of_slide_gives_the_same_result_which_saves_and_loads(tmp_path, pixels):
    path = write_tiff(tmp_path / "a.tif", pixels, 8)
    result = sectio.segment(path)
    assert len(result.sections) == 1
    with openslide.OpenSlide(path) as first, tiffslide.TiffSlide(path) as second:
        assert sectio.segment(first) == sectio.segment(second) == result
    assert (
        sectio.segment(pixels, um_per_px=8)
        == sectio.segment(Image.fromarray(pixels), um_per_px=np.float32(8))
        == result
    )

    result.save(tmp_path / "saved")
    loaded = sectio.load(tmp_path / "saved")
    assert loaded.source.path == str(path) and loaded.options == result.options
    assert np.array_equal(loaded.mask(), result.mask()) and loaded.usable_area_mm2 == result.usable_area_mm2
    assert np.abs(loaded.thumbnail.mean(axis=(0, 1)) - result.thumbnail.mean(axis=(0, 1))).max() < 2


@pytest.mark.parametrize("wrong", [{"tumor": True}, {"um_per_px": "8"}, {"keep_pen": "no"}, {"progress": True}, {}])
def test_a_wrong_argument_is_named(pixels, wrong):
    with pytest.raises(sectio.SectioError, match=next(iter(wrong), "um_per_px")):
        sectio.segment(pixels, **wrong)


def test_saving_replaces_only_an_unedited_result_of_the_same_slide(tmp_path):
    scored().save(tmp_path)
    replace(scored(), dropped_sections=9).save(tmp_path)
    with pytest.raises(sectio.SectioError, match="another slide"):
        replace(scored(), frame=scene.FRAME).save(tmp_path)
    assert sectio.load(tmp_path).dropped_sections == 9
    (tmp_path / "annotations.geojson").write_text("mine")
    with pytest.raises(sectio.SectioError, match="has been edited"):
        scored().save(tmp_path)
    (tmp_path / "result.json").unlink()
    with pytest.raises(sectio.SectioError, match="not replaced"):
        scored().save(tmp_path)
    assert (tmp_path / "annotations.geojson").read_text() == "mine"


@pytest.mark.parametrize(("name", "area_mm2"), [("Tissue", 12.64), ("tumor", 1.923), ("Pen", 2.24), ("Blur*", 4)])
def test_any_class_is_a_mask_with_square_pixels(name, area_mm2):
    mask = scored().mask(name, um_per_px=4)
    assert mask.shape == (1000, 2000) and mask.sum() * 16e-6 == pytest.approx(area_mm2, abs=0.002)


def test_a_mask_of_an_unknown_class_or_an_absurd_size_is_refused():
    with pytest.raises(sectio.SectioError, match="come with tumor scoring"):
        scene.unscored().mask("Tumor")
    with pytest.raises(sectio.SectioError, match="limit is 400 megapixels"):
        scored().mask(um_per_px=0.1)


def test_a_geodataframe_is_flat_and_in_pixels(tmp_path):
    table = scored().to_geopandas()
    assert table.crs is None and np.allclose(table.area * 8e-6, table.area_mm2)
    foci = table[table.classification == "Tumor"]
    assert foci[["section", "focus", "tumor_score"]].values.tolist() == [[1, 1, 0.75], [1, 2, 0.3]]
    (tmp_path / "a.geojson").write_text(table.to_json())
    assert [found.class_name for found in read_objects(tmp_path / "a.geojson")] == list(table.classification)
    assert replace(scored(), sections=(), marks={}).to_geopandas().empty


def test_a_notebook_shows_the_picture_the_sections_and_the_reasons():
    html = replace(scored(), notices=("<b>",))._repr_html_()
    assert 'src="data:image/jpeg;base64,/9j/' in html and "<td>1</td><td>7.84</td><td>2</td>" in html
    assert "not scored in section 2: It is mostly out of focus." in html and "&lt;b&gt;" in html


def test_two_workers_yield_the_patches_that_trident_lists(tmp_path, slide, outlined):
    with open_slide(slide) as opened:
        settings = ExportSettings(128, 2, patch_overlap_px=32)
        job = ExportJob(opened, outlined, tmp_path, "a", "a", settings, ignore_progress, print)
        write_export("trident", job)
    with h5py.File(tmp_path / "trident/5x_128px_32px_overlap/patches/a_patches.h5") as file:
        coords, sections = file["coords"][:], file["section"][:]
    with openslide.OpenSlide(slide) as reader:
        patches = sectio.Patches(reader, outlined, size_px=128, um_per_px=2, overlap=32)
        expected = np.array([reader.read_region(tuple(corner), 0, (128, 128)).convert("RGB") for corner in coords])
    assert np.array_equal(patches[-1]["image"], expected[-1])
    batches = list(DataLoader(pickle.loads(pickle.dumps(patches)), batch_size=16, num_workers=2))
    x, y, section, image = (torch.cat([batch[key] for batch in batches]) for key in ("x", "y", "section", "image"))
    assert len(coords) > 100 and np.array_equal(np.column_stack([x + 640, y + 2560]), coords)
    assert np.array_equal(section, sections) and np.array_equal(image, expected)


def test_patches_within_a_class_are_scaled_and_transformed(slide, outlined):
    patches = sectio.Patches(slide, outlined, 32, 4, within="Tumor", min_tissue=1, transform=lambda image: image)
    assert len(list(patches)) == 4 * 5
    assert patches[0]["image"].size == (32, 32) and scene.share_of(scene.PURPLE, patches[0]["image"]) == 1
    assert (patches[0]["x"], patches[0]["y"], patches[0]["fractions"]) == (1344, 320, {"Tissue": 1, "Tumor": 1})


def test_a_batch_at_an_odd_scale_holds_the_same_pixels_as_its_patches_alone():
    rgb, whole = stained(900, 200), Section(1, clean(shapely.box(0, 0, 900, 200)), 1, 1, 0)
    patches = sectio.Patches(rgb, Result(Frame(900, 200, 4, 4), Options(), (), (whole,)), 32, 7.3, overlap=5)
    for order in (range(len(patches)), [3, 2, 2, 4]):
        (batch,) = DataLoader(patches, batch_sampler=[order])
        assert np.abs(batch["image"].numpy().astype(int) - [patches[index]["image"] for index in order]).max() <= 1


def test_patches_can_keep_to_best_cuts_and_know_their_piece_and_core(slide, outlined):
    first, second = outlined.sections
    serial = replace(outlined, sections=(replace(first, piece=7, core="B-4"), replace(second, piece=7, best=False)))
    (batch,) = DataLoader(sectio.Patches(slide, serial, 128, 2, best_only=True), batch_size=1000)
    assert (set(batch["section"].tolist()), set(batch["piece"].tolist()), set(batch["core"])) == ({1}, {7}, {"B-4"})


def test_patches_are_in_focus_unless_blur_is_kept_and_are_as_dim_as_the_scan():
    rgb = half_blurred() // 2
    whole = Section(1, clean(shapely.box(0, 0, 1024, 512)), 1, 1, 0)
    result = Result(Frame(1024, 512, 2, 2), Options(), (), (whole,), flags=("dim",))
    sharp = sectio.Patches(rgb, result, 64, 2)
    assert 400 < max(patch["x"] for patch in sharp) + 64 < 600 and np.array_equal(sharp[0]["image"], rgb[:64, :64])
    assert len(sectio.Patches(rgb, result, 64, 2, keep_blur=True)) == 16 * 8


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"um_per_px": 0.5}, "patches at 2 µm/px or more"),
        ({"overlap": 0.5}, "overlap must be whole pixels"),
        ({"size_px": "256"}, "size_px must be a number"),
        ({"best_only": "no"}, "best_only must be True or False"),
        ({}, "differs"),
    ],
)
def test_wrong_patches_are_refused_at_once(slide, outlined, pixels, wrong, cause):
    with pytest.raises(sectio.SectioError, match=re.escape(cause)):
        sectio.Patches(slide if wrong else pixels, outlined, **{"um_per_px": 2} | wrong)


def test_a_missing_lazyslide_is_named(slide, outlined, monkeypatch):
    monkeypatch.setitem(sys.modules, "wsidata", None)
    with pytest.raises(sectio.SectioError, match="pip install lazyslide"):
        outlined.to_wsidata(slide)


@pytest.mark.slow
def test_lazyslide_tiles_the_usable_tissue_that_it_is_handed(tmp_path, slide, outlined, pixels):
    lazyslide = pytest.importorskip("lazyslide", reason="the optional extra lazyslide is not installed")
    first, second = outlined.sections
    serial = replace(outlined, sections=(replace(first, piece=1), replace(second, piece=1, best=False)))
    wsi = serial.to_wsidata(slide, best_only=True, store=None)
    lazyslide.pp.tile_tissues(wsi, 64, mpp=2)
    shares = [scene.share_of(PINK, tile.image) for tile in wsi.iter.tile_images("tiles")]
    assert set(wsi["tissues"].section) == {1} and len(shares) > 100 and min(shares) > 0.65
    with pytest.raises(sectio.SectioError, match="differs in size"):
        serial.to_wsidata(write_tiff(tmp_path / "a.tif", pixels, 8))
    with pytest.raises(sectio.SectioError, match="Give its path"):
        serial.to_wsidata()
