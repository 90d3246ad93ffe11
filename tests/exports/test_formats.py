"""Every export keeps holes and islands, leaves pen out, tells sections apart, and is in its reader's coordinates."""

import io
import json
import sys
import tarfile
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import geopandas
import h5py
import numpy as np
import openslide
import pytest
import shapely
import tifffile
from PIL import Image

from sectio.cohort.identity import flat_names
from sectio.errors import SectioError
from sectio.exports import FORMAT_NAMES, ExportSettings, parse_formats
from sectio.exports.corrected import read_corrected
from sectio.exports.job import ExportJob, chosen, without, write_export
from sectio.exports.patch_files import publish_slide_list
from sectio.exports.publishing import claim
from sectio.geometry.polygons import clean
from sectio.options import Options
from sectio.progress import ignore_progress
from sectio.result import Source
from sectio.slides.files import open_slide
from support import export_scene as scene
from support.export_scene import GREEN, PURPLE, RESULT, SECTIONS, in_file, outlined, share_of
from support.slide_files import GLASS, PINK, stained, write_tiff

TRIDENT_PATCHES = "trident/5x_64px_0px_overlap/patches/a_patches.h5"
TISSUE = shapely.union_all(list(SECTIONS.values()))


@pytest.fixture(scope="module")
def slide_path(tmp_path_factory):
    return scene.write_scene(tmp_path_factory.mktemp("slide") / "a.mrxs")


@pytest.fixture(scope="module")
def out(tmp_path_factory, slide_path):
    return export(slide_path, tmp_path_factory.mktemp("out"))


def export(slide_path, root, formats=FORMAT_NAMES, result=RESULT, name="a", **settings):
    """Patches are 64 px of the scene, unless the settings say otherwise."""
    settings = ExportSettings(**{"patch_px": 64, "patch_um_per_px": 2} | settings)
    with open_slide(slide_path) as slide:
        flat = flat_names({name: Source(f"/{name}.tif")}, {})[name]
        job = ExportJob(
            slide, replace(result, frame=slide.frame), root, f"case/{name}", flat, settings, ignore_progress, print
        )
        for each in formats:
            write_export(each, job)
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
    export(slide_path, tmp_path, ["mask"], outlined({300: scene.TUMOR}))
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
    export(
        path,
        tmp_path,
        ["trident"],
        outlined({1: clean(shapely.box(0, 0, 1100, 600))}),
        patch_px=256,
        patch_um_per_px=0.5,
    )
    with h5py.File(tmp_path / "trident/20x_256px_0px_overlap/patches/a_patches.h5") as patches:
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
    kept = replace(outlined({1: scene.RING, 2: scene.NEIGHBOUR}, marks=RESULT.marks), options=Options(keep_pen=True))
    outlines = kept if keep_pen else RESULT
    export(slide_path, tmp_path, ["trident"], outlines)
    contours = geopandas.read_file(tmp_path / "trident/contours_geojson/a.geojson")
    assert list(contours.tissue_id) == list(range(len(contours)))
    for number, outline in SECTIONS.items():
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
            assert area == pytest.approx(SECTIONS[number].area, rel=0.06)
            assert share_of(other, pixels) < 1e-4 and share_of(GREEN, pixels) == 0
        left, top = plane["PositionX"] / 2, plane["PositionY"] / 2
        rows, columns = np.nonzero(np.abs(levels[0].astype(int) - own).max(axis=2) < 16)
        assert (columns.min() + left, rows.min() + top) == pytest.approx(SECTIONS[number].bounds[:2], abs=2)
        with open_slide(path) as reopened:
            assert reopened.frame.um_per_px_x == reopened.frame.um_per_px_y == 2
        if number == 1:
            assert [level.shape[0] for level in levels] == [len(levels[0]), len(levels[0]) / 4]
            assert share_of(GLASS, levels[0][int(640 - top), int(600 - left) + 150 : int(600 - left) + 300]) == 1


def test_section_images_have_square_pixels_of_the_chosen_size(tmp_path):
    path = write_tiff(tmp_path / "a.tif", stained(1000, 500), (1, 2))
    export(path, tmp_path, ["sections"], outlined({1: clean(shapely.box(200, 100, 600, 300))}), section_um_per_px=4)
    with open_slide(tmp_path / "case/a/sections/a_section_1.ome.tif") as section:
        assert (section.frame.width, section.frame.height, section.frame.um_per_px_x) == (150, 150, 4)


def test_no_tissue_gives_valid_empty_exports(tmp_path, slide_path):
    export(slide_path, tmp_path, result=outlined({}))
    assert not pixels_of(tmp_path / "case/a/masks/tissue.png").any()
    assert asap_groups(tmp_path / "case/a/asap.xml") == {}
    assert geopandas.read_file(tmp_path / "trident/contours_geojson/a.geojson").empty
    with h5py.File(tmp_path / TRIDENT_PATCHES) as patches:
        assert patches["coords"].shape == (0, 2)


def test_the_same_input_gives_the_same_bytes(out, tmp_path, slide_path):
    export(slide_path, tmp_path)
    written = [path for path in out.rglob("*") if path.is_file() and ".sectio" not in str(path)]
    assert len(written) == 15
    assert all(path.read_bytes() == (tmp_path / path.relative_to(out)).read_bytes() for path in written)


def test_format_names_as_users_type_them():
    assert parse_formats(" Mask, CLAM;mask ,") == ("mask", "clam")
    with pytest.raises(SectioError, match=r'"tiff".*mask, trident'):
        parse_formats("mask,tiff")


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"patch_px": 0}, "patch's side"),
        ({"min_tissue": 50}, "least tissue"),
        ({"patch_overlap_px": 0.5}, "overlap"),
        ({"mask_um_per_px": float("nan")}, "mask's scale"),
    ],
)
def test_absurd_settings_are_named(wrong, named):
    with pytest.raises(SectioError, match=named):
        ExportSettings(**wrong)


def test_slides_that_share_a_stem_get_flat_names_of_their_own():
    slides = {name: Source(f"/{name}.tif", f"{name}.tif") for name in ("x/a", "y/A", "x__a", "y/b", "y/c.ome")}
    assert flat_names(slides, {}) == {"x/a": "x__a_", "y/A": "y__A", "x__a": "x__a", "y/b": "b", "y/c.ome": "c"}


def listed(root):
    with h5py.File(root / "clam/patches/a.h5") as file:
        cells = [shapely.box(x, y, x + 64, y + 64) for x, y in file["coords"]]
        return cells, {name: file[name][:] for name in file}, dict(file["class_fractions"].attrs)


def test_patches_hold_no_mark_and_masks_show_what_is_usable(tmp_path, slide_path):
    blur = clean(shapely.box(1500, 800, 1700, 1000))
    export(slide_path, tmp_path, result=replace(RESULT, marks={**RESULT.marks, "Blur*": blur}))
    cells = listed(tmp_path)[0]
    assert len(cells) > 200 and not any((cell & in_file(blur)).area for cell in cells)
    masks = {path.stem: pixels_of(path) > 0 for path in (tmp_path / "case/a/masks").iterdir()}
    assert masks["mark_blur"].sum() * 16 == blur.area
    assert np.array_equal(masks["usable"], masks["tissue"] & ~masks["mark_blur"])
    assert "Blur" in asap_groups(tmp_path / "case/a/asap.xml")


def test_overlapping_patches_within_a_class_have_its_exact_fractions(tmp_path, slide_path):
    export(slide_path, tmp_path, ["clam", "trident"], patch_overlap_px=16, patches_within="tumor")
    grid = [shapely.box(x, y, x + 64, y + 64) for y in range(0, 1200, 48) for x in range(0, 1850, 48)]
    expected = [cell for cell in grid if (cell & scene.TUMOR).area >= cell.area / 2]
    cells, datasets, attributes = listed(tmp_path)
    assert cells == list(map(in_file, expected)) and list(attributes["classes"]) == ["Tumor"]
    assert datasets["class_fractions"][:, 0] == pytest.approx([(cell & scene.TUMOR).area / 64**2 for cell in expected])
    assert (tmp_path / "trident/5x_64px_16px_overlap/patches/a_patches.h5").is_file()
    with pytest.raises(SectioError, match=r'no class "Tumour".*Tissue, Tumor'):
        export(slide_path, tmp_path, ["clam"], patches_within="Tumour")


@pytest.mark.parametrize("name", ["trident", "clam"])
def test_patches_finer_than_the_slide_are_refused(tmp_path, slide_path, name):
    with pytest.raises(SectioError, match=r"has 2 µm/px.*enlarged.*at 2 µm/px or more"):
        export(slide_path, tmp_path, [name], patch_um_per_px=0.5)


def test_patches_at_the_slides_own_scale_are_not_resized(tmp_path):
    path = write_tiff(tmp_path / "a.tif", stained(300, 300), 0.46)
    export(path, tmp_path, ["clam"], outlined({1: clean(shapely.box(0, 0, 300, 300))}), patch_um_per_px=0.46)
    with h5py.File(tmp_path / "clam/patches/a.h5") as file:
        assert file["coords"].attrs["patch_size"] == 64


def test_a_section_that_is_left_out_reaches_no_export(tmp_path, slide_path):
    export(slide_path, tmp_path, result=without(RESULT, [2]))
    assert set(listed(tmp_path)[1]["section"]) == {1}
    assert not pixels_of(tmp_path / "case/a/masks/class_tumor.png").any()
    (image,) = (tmp_path / "case/a/sections").iterdir()
    assert share_of(PURPLE, tifffile.imread(image)) < 1e-4
    with pytest.raises(SectioError, match="no section 3"):
        without(RESULT, [3])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has file names that are not text")
def test_a_latin_1_name_is_exported_and_clams_list_can_keep_to_some_slides(tmp_path, slide_path):
    export(slide_path, tmp_path, ["clam"])
    export(slide_path, tmp_path, name=b"M\xfcller".decode(errors="surrogateescape"))
    for only, expected in ((None, ["Müller.mrxs", "a.mrxs"]), (["Müller"], ["Müller.mrxs"])):
        with claim(tmp_path):
            publish_slide_list(tmp_path, only)
        assert (tmp_path / "clam/slides.csv").read_text("utf-8").split() == ["slide_id", *expected]


def corrected(tmp_path, *objects):
    features = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": {"classification": name, **dict(*more)}}
        for shape, name, *more in objects
    ]
    (tmp_path / "a.geojson").write_text(json.dumps(features))
    return read_corrected(tmp_path / "a.geojson", scene.FRAME, None)


def test_corrected_marks_count_and_all_that_is_left_out_is_told(tmp_path):
    square, corner = shapely.box(0, 0, 400, 400), shapely.box(0, 0, 100, 100)
    result = corrected(
        tmp_path,
        (square, "Tissue"),
        (corner, "ignore"),
        (square, "Region*"),
        (corner, "Tumor", {"objectType": "cell"}),
        (shapely.Point(1, 1), "Tumor"),
        (shapely.box(500, 0, 900, 400), "Tisue"),
    )
    assert result.usable(*result.sections).area == 150_000 and "Tumor" not in result.classes
    notices = result.notices
    assert len(notices) == 4 and all(notice.endswith(": 1.") for notice in notices) and "Tisue" in notices[3]


@pytest.mark.parametrize(
    ("shape", "name", "cause"),
    [
        (shapely.LineString([(0, 0), (99, 0), (99, 99)]), "Tissue", 'a line of the class "Tissue"'),
        (shapely.LineString([(0, 0), (99, 0)]), "Pen", r'a line of the class "Pen\*"'),
        (shapely.Point(1, 1), "Tissue", 'has the class "Tissue"'),
        (shapely.box(1000, 1000, 9000, 9000), "Tissue", "outside the slide"),
    ],
)
def test_corrections_that_would_export_wrongly_are_refused(tmp_path, shape, name, cause):
    with pytest.raises(SectioError, match=cause):
        corrected(tmp_path, (shape, name))


def test_shards_hold_the_listed_patches_with_their_facts(tmp_path, slide_path, monkeypatch):
    monkeypatch.setattr("sectio.exports.patch_files._SHARD_PATCHES", 100)
    export(slide_path, tmp_path, ["clam", "webdataset"], name="a.1")
    samples = {}
    for shard in sorted((tmp_path / "webdataset").iterdir()):
        with tarfile.open(shard) as archive:
            assert len(archive.getnames()) <= 200
            samples |= {member.name: archive.extractfile(member).read() for member in archive}
    with h5py.File(tmp_path / "clam/patches/a.1.h5") as file, openslide.OpenSlide(slide_path) as slide:
        assert list(samples) == [f"a.1/{x}_{y}.{suffix}" for x, y in file["coords"] for suffix in ("jpg", "json")]
        for (x, y), section, (tumor,) in zip(file["coords"], file["section"], file["class_fractions"], strict=True):
            facts = json.loads(samples[f"a.1/{x}_{y}.json"])
            assert [facts[key] for key in ("slide", "x", "y", "section")] == ["a.1", x, y, section]
            assert facts["fractions"]["Tumor"] == tumor
            scanned = np.asarray(slide.read_region((x, y), 0, (64, 64)))[..., :3].astype(int)
            assert np.abs(pixels_of(io.BytesIO(samples[f"a.1/{x}_{y}.jpg"])) - scanned).mean() < 2


@pytest.mark.parametrize(("left_out", "kept"), [([], 2), ([2], 1)])
def test_every_export_can_keep_to_the_best_cut_that_is_left(tmp_path, slide_path, left_out, kept):
    first, second = RESULT.sections
    outlines = without(replace(RESULT, sections=(replace(first, best=False), replace(second, piece=1))), left_out)
    export(slide_path, tmp_path, result=outlines, best_only=True)
    assert set(listed(tmp_path)[1]["section"]) == {kept}
    assert set(geopandas.read_file(tmp_path / "trident/contours_geojson/a.geojson").section) == {kept}
    assert set(np.unique(pixels_of(tmp_path / "case/a/masks/sections.png"))) == {0, kept}
    assert [path.name for path in (tmp_path / "case/a/sections").iterdir()] == [f"a_section_{kept}.ome.tif"]


def test_corrected_geojson_keeps_pieces_best_cuts_and_cores(tmp_path):
    def section(x, **tags):
        return shapely.box(x, 0, x + 99, 99), "Tissue", {"metadata": {f"sectio.{key}": tags[key] for key in tags}}

    cuts = section(0, piece="1", best="no", to_best="1 0 0 1 200 0"), section(200, piece="1", best="yes")
    result = corrected(tmp_path, *cuts, section(400, core="B-4"))
    facts = [(each.piece, each.best, each.to_best, each.core) for each in result.sections]
    assert facts == [(1, False, (1, 0, 0, 1, 200, 0), None), (1, True, None, None), (2, True, None, "B-4")]
    assert [each.number for each in chosen(result, ExportSettings(best_only=True), False).sections] == [2, 3]


@pytest.mark.parametrize("um_per_px", [None, 6])
def test_a_stack_shows_the_same_spot_in_each_plane(tmp_path, capsys, monkeypatch, um_per_px):
    """The second cut is the first one mirrored and turned, and no fit is known for the third. Pixels are 2 x 3 µm."""
    first, turn = shapely.box(100, 100, 700, 400), np.radians(30)
    linear = np.array([[-np.cos(turn), np.sin(turn) * 1.5], [np.sin(turn) / 1.5, np.cos(turn)]])
    away = np.column_stack([linear, (1400, 100)])
    texture = np.full((800, 2300, 3), GLASS, np.uint8)
    texture[100:400, 100:700] = cv2.resize(stained(60, 30), (600, 300), interpolation=cv2.INTER_CUBIC)
    centred = np.column_stack([linear, away[:, 2] + linear @ (0.5, 0.5) - 0.5])
    rgb = np.minimum(texture, cv2.warpAffine(texture, centred, (2300, 800), borderValue=GLASS))
    rgb = np.minimum(rgb, np.roll(texture, (300, 1550), (0, 1)))
    second = shapely.affinity.affine_transform(first, [*linear.ravel(), *away[:, 2]])
    back = cv2.invertAffineTransform(away)
    outlines = outlined(
        {1: clean(second), 2: clean(first), 3: clean(shapely.affinity.translate(first, 1550, 300))},
        facts={
            1: {"piece": 1, "best": False, "to_best": (*back[:, :2].ravel(), *back[:, 2])},
            2: {"piece": 1},
            3: {"piece": 1, "best": False},
        },
    )
    monkeypatch.setattr("sectio.exports.section_images._TILE_PX", 128)
    export(write_tiff(tmp_path / "a.tif", rgb, (2, 3)), tmp_path, ["stacks"], outlines, section_um_per_px=um_per_px)
    assert "Section 3 could not be aligned" in capsys.readouterr().out
    with tifffile.TiffFile(tmp_path / "case/a/stacks/a_piece_1.ome.tif") as tiff:
        assert tiff.series[0].axes == "ZYXS" and "Section 1, Section 2, Section 3" in tiff.ome_metadata
        assert [level.shape[0] for level in tiff.series[0].levels] == [3] * (1 if um_per_px else 2)
        turned, best, centred = tiff.asarray().astype(int)
    error_of_a_shift = np.abs(np.roll(best, 1, 1) - best).mean()
    assert np.abs(turned - best).mean() < error_of_a_shift and np.abs(centred - best).mean() < error_of_a_shift
