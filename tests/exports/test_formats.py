"""Every export keeps holes and islands, leaves pen out, tells sections apart, and is in its reader's coordinates."""

from dataclasses import replace
from xml.etree import ElementTree

import geopandas
import h5py
import numpy as np
import openslide
import pytest
import shapely
import tifffile
from PIL import Image

from sectio.errors import SectioError
from sectio.exports.formats import FORMATS, write_exports
from sectio.exports.job import ExportJob, flat_names
from sectio.exports.outlines import Outlines
from sectio.exports.settings import FORMAT_NAMES, ExportSettings, parse_formats
from sectio.geometry.polygons import clean
from sectio.slides.files import open_slide
from support import export_scene as scene
from support.export_scene import GREEN, OUTLINES, PURPLE, in_file, share_of
from support.slide_files import GLASS, PINK, stained, write_tiff

TRIDENT_PATCHES = "trident/20x_256px_0px_overlap/patches/a_patches.h5"
TISSUE = shapely.union_all(list(OUTLINES.sections.values()))


@pytest.fixture(scope="module")
def slide_path(tmp_path_factory):
    return scene.write_scene(tmp_path_factory.mktemp("slide") / "a.mrxs")


@pytest.fixture(scope="module")
def out(tmp_path_factory, slide_path):
    return export(slide_path, tmp_path_factory.mktemp("out"))


def export(slide_path, root, formats=FORMAT_NAMES, outlines=OUTLINES, **settings):
    with open_slide(slide_path) as slide:
        write_exports(formats, ExportJob(slide, outlines, root, "case/a", "a", ExportSettings(**settings)))
    return root


def pixels_of(path):
    with Image.open(path) as image:
        return np.asarray(image)


def asap_groups(path):
    root = ElementTree.parse(path).getroot()
    groups = {group.get("Name"): [] for group in root.iterfind("AnnotationGroups/Group")}
    for annotation in root.iterfind("Annotations/Annotation"):
        points = annotation.findall("Coordinates/Coordinate")
        assert [int(point.get("Order")) for point in points] == list(range(len(points)))
        polygon = shapely.Polygon([(float(point.get("X")), float(point.get("Y"))) for point in points])
        groups[annotation.get("PartOfGroup")].append((annotation.get("Name"), polygon))
    return groups


def test_masks_stretch_over_the_uncropped_slide(out, slide_path):
    masks = {path.stem: pixels_of(path) for path in (out / "case/a/masks").iterdir()}
    assert {(mask.shape, mask.dtype.name) for mask in masks.values()} == {((992, 688), "uint8")}
    with openslide.OpenSlide(slide_path) as slide:
        picture = np.asarray(slide.read_region((0, 0), 0, slide.dimensions))[2::4, 2::4]
    for mask, color in ((masks["sections"] == 1, PINK), (masks["sections"] == 2, PURPLE), (masks["pen"] == 255, GREEN)):
        assert share_of(color, picture[mask]) > 0.98
        assert share_of(color, picture[~mask]) < 0.001
    assert np.array_equal(masks["tissue"], (masks["sections"] > 0) * 255)
    assert (masks["class_tumor"] == 255).sum() * 16 == scene.TUMOR.area


def test_more_than_255_sections_keep_their_numbers(tmp_path, slide_path):
    export(slide_path, tmp_path, ["mask"], Outlines({300: scene.TUMOR}))
    assert set(np.unique(pixels_of(tmp_path / "case/a/masks/sections.png"))) == {0, 300}


@pytest.mark.parametrize(
    ("file", "side_name"), [(TRIDENT_PATCHES, "patch_size_level0"), ("clam/patches/a.h5", "patch_size")]
)
def test_patches_cut_from_the_file_show_their_section_and_no_pen(out, slide_path, file, side_name):
    with h5py.File(out / file) as patches, openslide.OpenSlide(slide_path) as slide:
        coords, side = patches["coords"][:], int(patches["coords"].attrs[side_name])
        assert coords.dtype == np.int64 and side == 64
        for corner, number, fraction in zip(coords, patches["section"], patches["tissue_fraction"], strict=True):
            patch = slide.read_region(tuple(corner), 0, (side, side))
            shares = {1: share_of(PINK, patch), 2: share_of(PURPLE, patch)}
            assert number == max(shares, key=shares.get) and share_of(GREEN, patch) == 0
            assert sum(shares.values()) == pytest.approx(fraction, abs=0.01)


@pytest.mark.parametrize("min_tissue", [0, 0.5, 1])
def test_exactly_the_cells_with_enough_tissue_are_patches(tmp_path, slide_path, min_tissue):
    export(slide_path, tmp_path, ["clam"], patch_px=100, patch_um_per_px=2, min_tissue=min_tissue)
    expected = []
    for row, column in np.ndindex(12, 19):
        cell = shapely.box(column * 100, row * 100, column * 100 + 100, row * 100 + 100)
        fraction = TISSUE.intersection(cell).area / cell.area
        if fraction > 0 and fraction >= min_tissue and not cell.intersects(scene.PEN):
            expected.append(list(in_file(cell).bounds[:2]))
    with h5py.File(tmp_path / "clam/patches/a.h5") as patches:
        assert patches["coords"][:].tolist() == expected


@pytest.mark.parametrize(("um_per_px", "magnification", "side"), [(0.2271, 40, 512), (0.499, 20, 256), (0.4, 25, 320)])
def test_patches_follow_the_scans_magnification(tmp_path, um_per_px, magnification, side):
    path = write_tiff(tmp_path / "a.tif", stained(1100, 600), um_per_px)
    export(path, tmp_path, ["trident"], Outlines({1: clean(shapely.box(0, 0, 1100, 600))}))
    with h5py.File(tmp_path / TRIDENT_PATCHES) as patches:
        assert len(patches["coords"]) == (1100 // side) * (600 // side)
        assert dict(patches["coords"].attrs) == {
            "patch_size": 256,
            "patch_size_level0": side,
            "level0_magnification": pytest.approx(magnification),
            "target_magnification": 20,
            "overlap": 0,
            "name": "a",
            "level0_width": 1100,
            "level0_height": 600,
        }


@pytest.mark.parametrize("keep_pen", [False, True])
def test_trident_contours_are_tissue_without_pen(tmp_path, slide_path, keep_pen):
    outlines = replace(OUTLINES, sections={1: scene.RING, 2: scene.NEIGHBOUR}, keep_pen=True) if keep_pen else OUTLINES
    export(slide_path, tmp_path, ["trident"], outlines)
    contours = geopandas.read_file(tmp_path / "trident/contours_geojson/a.geojson")
    assert list(contours.tissue_id) == list(range(len(contours)))
    for number, outline in OUTLINES.sections.items():
        assert contours[contours.section == number].union_all().symmetric_difference(in_file(outline)).area < 1
    assert pixels_of(tmp_path / "trident/contours/a.jpg").shape[1] == 1000


def test_asap_outlines_less_their_holes_are_the_tissue(out):
    groups = asap_groups(out / "case/a/asap.xml")
    united = {name: shapely.union_all([polygon for _, polygon in members]) for name, members in groups.items()}
    assert set(groups) == {"Tissue", "Tissue holes", "Pen", "Tumor"}
    assert {name for name, _ in groups["Tissue"]} == {"Section 1", "Section 2"}
    assert united["Tissue"].difference(united["Tissue holes"]).symmetric_difference(in_file(TISSUE)).area < 10
    assert united["Pen"].symmetric_difference(in_file(scene.PEN)).area < 1


def test_a_section_image_holds_its_section_and_nothing_of_the_others(out):
    for number, own, other in ((1, PINK, PURPLE), (2, PURPLE, PINK)):
        path = out / f"case/a/sections/a_section_{number}.ome.tif"
        with tifffile.TiffFile(path) as tiff:
            levels = [level.asarray() for level in tiff.series[0].levels]
            plane = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]["Plane"]
        for index, pixels in enumerate(levels):
            area = share_of(own, pixels) * pixels.size / 3 * 16**index
            assert area == pytest.approx(OUTLINES.sections[number].area, rel=0.06)
            assert share_of(other, pixels) < 1e-4 and share_of(GREEN, pixels) == 0
        left, top = plane["PositionX"] / 2, plane["PositionY"] / 2
        rows, columns = np.nonzero(np.abs(levels[0].astype(int) - own).max(axis=2) < 16)
        assert (columns.min() + left, rows.min() + top) == pytest.approx(OUTLINES.sections[number].bounds[:2], abs=2)
        with open_slide(path) as reopened:
            assert reopened.frame.um_per_px_x == reopened.frame.um_per_px_y == 2
        if number == 1:
            assert [level.shape[0] for level in levels] == [len(levels[0]), len(levels[0]) / 4]
            assert share_of(GLASS, levels[0][int(640 - top), int(600 - left) + 150 : int(600 - left) + 300]) == 1


def test_section_images_have_square_pixels_of_the_chosen_size(tmp_path):
    path = write_tiff(tmp_path / "a.tif", stained(1000, 500), (1, 2))
    export(path, tmp_path, ["sections"], Outlines({1: clean(shapely.box(200, 100, 600, 300))}), section_um_per_px=4)
    with open_slide(tmp_path / "case/a/sections/a_section_1.ome.tif") as section:
        assert (section.frame.width, section.frame.height, section.frame.um_per_px_x) == (150, 150, 4)


def test_no_tissue_gives_valid_empty_exports(tmp_path, slide_path):
    export(slide_path, tmp_path, outlines=Outlines({}))
    assert not pixels_of(tmp_path / "case/a/masks/tissue.png").any()
    assert asap_groups(tmp_path / "case/a/asap.xml") == {}
    assert geopandas.read_file(tmp_path / "trident/contours_geojson/a.geojson").empty
    with h5py.File(tmp_path / TRIDENT_PATCHES) as patches:
        assert patches["coords"].shape == (0, 2)


def test_the_same_input_gives_the_same_bytes(out, tmp_path, slide_path):
    export(slide_path, tmp_path)
    written = [path for path in out.rglob("*") if path.is_file()]
    assert len(written) == 11
    assert all(path.read_bytes() == (tmp_path / path.relative_to(out)).read_bytes() for path in written)


def test_format_names_as_users_type_them():
    assert tuple(FORMATS) == FORMAT_NAMES
    assert parse_formats(" Mask, CLAM;mask ,") == ("mask", "clam")
    with pytest.raises(SectioError, match=r'"tiff".*mask, trident'):
        parse_formats("mask,tiff")


@pytest.mark.parametrize("wrong", [{"patch_px": 0}, {"min_tissue": 50}, {"mask_um_per_px": float("nan")}])
def test_absurd_settings_name_their_option(wrong):
    with pytest.raises(SectioError, match="--" + next(iter(wrong)).replace("_", "-")):
        ExportSettings(**wrong)


def test_slides_that_share_a_stem_get_flat_names_of_their_own():
    names = flat_names(["x/a", "y/A", "x__a", "y/b", "y/c.ome"])
    assert names == {"x/a": "x__a_", "y/A": "y__A", "x__a": "x__a", "y/b": "b", "y/c.ome": "c"}
