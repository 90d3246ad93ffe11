"""Each format gives the pixels that were written, at the right place and scale."""

import sys

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
import tiffslide
from PIL import Image
from pydicom.uid import JPEGBaseline8Bit

from sectio.errors import SlideError
from sectio.geometry.frames import Frame, Region
from sectio.slides.files import open_slide
from sectio.slides.formats import slide_files, walk_slides
from sectio.slides.slide import read_whole
from support import slide_files as files

RGB = files.stained(640, 448)


def read(path, um_per_px=None, **options):
    with open_slide(path, **options) as slide:
        return read_whole(slide, Region.covering(slide.frame, um_per_px or slide.frame.um_per_px_x)).astype(int)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zlib", "predictor": True},
        {"tile": None},
        {"tile": None, "rowsperstrip": 5},
        {"tile": None, "rowsperstrip": 50},
        {"tile": None, "rowsperstrip": 37, "compression": "lzw"},
        {"tile": None, "rowsperstrip": 448, "compression": "zlib"},
    ],
    ids=str,
)
@pytest.mark.parametrize("planar", [False, True])
def test_tiles_and_strips(tmp_path, options, planar):
    pixels, layout = (RGB.transpose(2, 0, 1), "separate") if planar else (RGB, "contig")
    path = files.write_tiff(tmp_path / "a.tif", pixels, planarconfig=layout, **options)
    assert np.array_equal(read(path), RGB)
    assert np.abs(read(path, 8) - files.shrink(RGB, 4)).max() <= 1


@pytest.mark.parametrize("colors", ["ycbcr", "rgb"])
@pytest.mark.parametrize("tile", [(64, 64), None])
def test_jpeg_tiff_has_tifffiles_colours(tmp_path, colors, tile):
    options = {"compression": "jpeg", "compressionargs": {"outcolorspace": colors}, "rowsperstrip": 48}
    path = files.write_tiff(tmp_path / "a.tif", RGB, tile=tile, **options)
    assert np.abs(read(path) - tifffile.imread(path)).max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_transparency_is_laid_over_white(tmp_path, name):
    rgba = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
    rgba[:10], rgba[10:20] = 0, (0, 0, 0, 128)
    Image.fromarray(rgba).save(tmp_path / name)
    pixels = read(tmp_path / name, fallback_um_per_px=2)
    assert (pixels[:10] == 255).all() and (pixels[10:20] == 127).all() and np.array_equal(pixels[20:], RGB[20:])


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.png", "P"), ("Präparat [1] #2.JPG", "RGB")])
def test_pictures(tmp_path, name, mode):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert np.array_equal(read(tmp_path / name, fallback_um_per_px=8), image.convert("RGB"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no colon in a name")
def test_a_tiff_named_like_a_url(tmp_path):
    assert np.array_equal(read(files.write_tiff(tmp_path / "zip::Präparat [1].TIF", RGB)), RGB)


def test_unequal_pixel_sizes_give_square_pixels(tmp_path):
    path = files.write_tiff(tmp_path / "a.tif", RGB, (2, 4), factors=(2, 4))
    assert np.abs(read(path, 8) - cv2.resize(RGB, (160, 224), interpolation=cv2.INTER_AREA)).max() <= 1


def test_ome_z_stack_gives_its_middle_plane(tmp_path):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, np.stack([RGB // 2, RGB, RGB // 3]), metadata={"axes": "ZYXS", "PhysicalSizeX": 2})
    assert np.array_equal(read(path), RGB)


def test_ome_with_a_page_for_each_colour(tmp_path):
    path = tmp_path / "a.ome.tif"
    metadata = {"axes": "CYX", "PhysicalSizeX": 2}
    tifffile.imwrite(path, RGB.transpose(2, 0, 1), photometric="minisblack", tile=(64, 64), metadata=metadata)
    assert np.array_equal(read(path), RGB)


@pytest.mark.parametrize(("um_per_px", "expected"), [(4, 250), (7.5, 250), (7.9, 200), (30, 200)])
@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
def test_the_coarsest_level_that_is_sharp_enough_is_read(tmp_path, name, um_per_px, expected):
    is_ome = name == "a.ome.tif"
    with tifffile.TiffWriter(tmp_path / name) as tiff:
        tiff.write(np.full((512, 512, 3), 250, np.uint8), tile=(64, 64), subifds=int(is_ome), **files.resolution(2))
        tiff.write(np.full((128, 128, 3), 200, np.uint8), tile=(64, 64), subfiletype=1)
    assert (read(tmp_path / name, um_per_px) == expected).all()


@pytest.mark.parametrize("kind", ["svs", "tif", "first.ome.tif"])
def test_a_label_is_never_read(tmp_path, kind):
    """Here it has just the size of a level, or is larger than the slide."""
    path, glass = tmp_path / f"a.{kind}", np.full((512, 512, 3), 240, np.uint8)
    if kind == "svs":
        files.write_svs(path, glass, "2", factors=(), label=glass[:128, :128] // 2)
    elif kind == "tif":
        files.write_tiff(path, glass)
        tifffile.imwrite(
            path, glass[:128, :128] // 2, append="force", description="Label", tile=(64, 64), metadata=None
        )
    else:
        with tifffile.TiffWriter(path) as tiff:
            tiff.write(np.full((600, 600, 3), 120, np.uint8), metadata={"Name": "label image", "PhysicalSizeX": 30})
            tiff.write(glass, metadata={"Name": "scan", "PhysicalSizeX": 2})
    pixels = read(path, 8)
    assert pixels.shape == (128, 128, 3) and pixels.min() >= 239


@pytest.mark.parametrize("mislabelled", [False, True])
def test_svs_gives_openslides_pixels(tmp_path, mislabelled):
    path = files.write_svs(tmp_path / "a.svs", RGB)
    if mislabelled:
        with tifffile.TiffFile(path, mode="r+") as tiff:
            tiff.pages[0].tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.RGB)
    with openslide.OpenSlide(path) as reference:
        for level, um_per_px in enumerate((0.5, 2)):
            expected = reference.read_region((0, 0), level, reference.level_dimensions[level]).convert("RGB")
            assert np.array_equal(read(path, um_per_px), expected)


def test_an_odd_sized_svs_is_read_on_its_own_pixel_grid(tmp_path):
    """OpenSlide would blend neighbouring pixels here, and take several times as long."""
    path = files.write_svs(tmp_path / "a.svs", files.stained(1283, 899))
    with open_slide(path) as slide:
        (pixels,) = slide.read([Region(200, 150, 100, 60, 2)])
    assert np.array_equal(pixels, tifffile.imread(path, key=2)[150:210, 200:300])


def test_dicom_series_opens_from_any_file_or_its_folder(tmp_path):
    paths = files.write_dicom(tmp_path / "series", RGB)
    for path in (*paths, tmp_path / "series"):
        assert np.array_equal(read(path), RGB)
        assert np.array_equal(read(path, 2), files.shrink(RGB, 4))


def test_a_truncated_dicom_level_is_an_error(tmp_path):
    path = files.write_dicom(tmp_path, RGB, codec=(JPEGBaseline8Bit, "YBR_FULL_422", imagecodecs.jpeg_encode))[0]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(SlideError, match="damaged"):
        read(path, 0.5)


def test_an_aperio_image_in_strips_has_its_descriptions_pixel_size(tmp_path):
    description = "Aperio Image Library v12.0.0\n640x448|AppMag = 20|MPP = 0,4990|Left = 25.6"
    with open_slide(files.write_tiff(tmp_path / "a.tif", RGB, 352.8, tile=None, description=description)) as slide:
        assert slide.frame.um_per_px_x == slide.frame.um_per_px_y == 0.499


def test_two_dicom_series_in_a_folder_stay_apart(tmp_path):
    first, second = files.write_dicom(tmp_path, RGB), files.write_dicom(tmp_path, RGB[::-1])
    (tmp_path / "broken.dcm").write_bytes(b"no DICOM")
    assert slide_files(first[0]) == slide_files(first[1]) == first
    assert set(walk_slides(tmp_path)) == {first[0], second[0], tmp_path / "broken.dcm"}
    assert np.array_equal(read(second[0]), RGB[::-1])


def test_mrxs_is_cropped_to_its_bounds_as_in_qupath(tmp_path):
    path = files.write_mrxs(tmp_path / "a.mrxs", RGB, origin=(320, 1280))
    for given in (path, tmp_path / "a"):
        with open_slide(given) as slide:
            assert slide.frame == Frame(640, 448, 2, 2, 320, 1280)
            assert slide.uncropped_size == (1152, 1856)
    assert np.array_equal(read(path), RGB)
    assert [file.name for file in slide_files(path)] == ["a.mrxs", "Data0000.dat", "Index.dat", "Slidedat.ini"]


def test_the_real_svs_and_dicom_agree_with_openslide(shared_data):
    svs = shared_data / "formats" / "CMU-1-Small-Region.svs"
    with openslide.OpenSlide(svs) as reference:
        assert np.array_equal(read(svs), reference.read_region((0, 0), 0, reference.dimensions).convert("RGB"))
    assert np.abs(read(svs, 16 * 0.499) - read(shared_data / "formats" / "dicom", 16 * 0.499)).mean() < 1


def test_the_slides_under_a_folder_are_listed_once_each(tmp_path):
    files.write_mrxs(tmp_path / "a.mrxs", RGB)
    for name in ("a/label.jpg", "b.VSI", "_b_/stack1/frame.tif", "c.zarr/0/x.tif", "sub/d.kfb", ".e.tif", "notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = [path.relative_to(tmp_path).as_posix() for path in walk_slides(tmp_path)]
    assert found == ["a.mrxs", "b.VSI", "c.zarr", "sub/d.kfb"]


@pytest.mark.parametrize("reader", [openslide.OpenSlide, tiffslide.TiffSlide])
def test_an_open_slide_gives_what_its_path_gives_and_stays_open(tmp_path, reader):
    path = files.write_svs(tmp_path / "a.svs", RGB)
    with reader(path) as opened:
        assert np.array_equal(read(opened), read(path))
        assert opened.read_region((0, 0), 0, (8, 8)).size == (8, 8)


@pytest.mark.parametrize(
    "image",
    [RGB, RGB.astype(np.uint16) << 4, np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)]), Image.fromarray(RGB)],
    ids=["array", "12 bits", "RGBA", "PIL"],
)
def test_pixels_in_memory_need_only_their_size(image):
    with open_slide(image, um_per_px=2) as slide:
        assert np.array_equal(read_whole(slide, Region.covering(slide.frame, 2)), RGB)
    with pytest.raises(SlideError, match="Give it in µm with um_per_px"):
        read(image)


@pytest.mark.parametrize(
    ("given", "cause"),
    [(RGB / 255, "float64"), (RGB.transpose(2, 0, 1), r"not \(3, 448"), (RGB[:0], "no pixels"), (None, "NoneType")],
    ids=["floats", "channels first", "empty", "nothing"],
)
def test_what_is_no_image_is_refused(given, cause):
    with pytest.raises(SlideError, match=cause):
        read(given, fallback_um_per_px=2)


def test_an_uncompressed_czi(tmp_path):
    assert np.array_equal(read(files.write_czi(tmp_path / "a.czi", RGB)), RGB)
