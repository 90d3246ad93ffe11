"""Each scan region of a TIFF is a slide of its own, and a level shows what its base shows."""

import numpy as np
import pytest
import tifffile

from sectio.errors import SlideError
from sectio.geometry.frames import Region
from sectio.slides.files import count_scans, open_slide
from sectio.slides.slide import read_whole
from support import slide_files as files

FIRST, SECOND = files.on_glass(768, 512), files.on_glass(768, 512, seed=1)
TILED = {"tile": (64, 64), "photometric": "rgb"}


def read(path, um_per_px, scan=None):
    with open_slide(path, scan=scan) as slide:
        return read_whole(slide, Region.covering(slide.frame, um_per_px)).astype(int)


def write(path, *images):
    with tifffile.TiffWriter(path) as tiff:
        for pixels, options in images:
            tiff.write(pixels, **({"metadata": None} | options))
    return path


def ome(um_per_px, **options):
    return TILED | {"metadata": {"PhysicalSizeX": um_per_px}} | options


@pytest.mark.parametrize("second", [SECOND, SECOND[:256, :384], SECOND[:300]], ids=["equal", "half", "other"])
def test_each_region_of_an_ome_tiff_has_its_own_pixels_and_size(tmp_path, second):
    level = TILED | {"subfiletype": 1}
    path = write(
        tmp_path / "a.ome.tif",
        *[(second, ome(4, subifds=1)), (files.shrink(second, 2), level)],
        *[(FIRST, ome(2, subifds=1)), (files.shrink(FIRST, 2), level)],
    )
    assert count_scans(path) == 2
    assert np.array_equal(read(path, 4, scan=1), second) and np.array_equal(read(path, 2, scan=2), FIRST)
    assert np.array_equal(read(path, 8, scan=1), files.shrink(second, 2))
    assert np.array_equal(read(path, 4, scan=2), files.shrink(FIRST, 2))


def test_no_region_is_picked_in_silence(tmp_path):
    path = write(tmp_path / "a.ome.tif", (FIRST, ome(2)), (SECOND[:300], ome(2)))
    with pytest.raises(SlideError, match="2 scan regions"):
        read(path, 2)
    with pytest.raises(SlideError, match="no scan region 3"):
        read(path, 2, scan=3)


@pytest.mark.parametrize("layout", [{}, {"compression": "zlib"}, {"tile": None}], ids=str)
@pytest.mark.parametrize(
    "other", [files.shrink(SECOND, 2), np.full((256, 384, 3), 244, np.uint8)], ids=["like", "blank"]
)
def test_an_unrelated_image_of_half_the_size_is_no_level(tmp_path, layout, other):
    options = TILED | files.resolution(2) | layout
    path = write(tmp_path / "a.tif", (FIRST, options), (other, options))
    assert count_scans(path) == 2
    assert np.abs(read(path, 4, scan=1) - files.shrink(FIRST, 2)).max() <= 1
    assert np.array_equal(read(path, 2, scan=2), other)


def test_an_unrelated_image_is_no_level_even_if_it_says_so(tmp_path):
    options = TILED | files.resolution(2)
    path = write(tmp_path / "a.tif", (FIRST, options), (files.shrink(SECOND, 2), options | {"subfiletype": 1}))
    assert np.abs(read(path, 4) - files.shrink(FIRST, 2)).max() <= 1


@pytest.mark.parametrize("declared", [0, 1])
def test_two_pyramids_of_one_size_in_a_plain_tiff_keep_their_own_levels(tmp_path, declared):
    """The levels are a shade darker, which shows that they are read."""
    options = TILED | files.resolution(2)
    levels = [files.shrink(image, 4) - 5 for image in (FIRST, SECOND)]
    reduced = options | {"subfiletype": declared}
    path = write(tmp_path / "a.tif", (FIRST, options), (levels[0], reduced), (SECOND, options), (levels[1], reduced))
    assert count_scans(path) == 2
    assert np.array_equal(read(path, 8, scan=1), levels[0]) and np.array_equal(read(path, 8, scan=2), levels[1])


def test_levels_that_a_converter_stored_as_images_are_no_regions(tmp_path):
    levels = [(files.shrink(FIRST, by), ome(2 * by, compression="jpeg")) for by in (1, 2, 4, 16)]
    assert count_scans(write(tmp_path / "a.ome.tif", *levels)) == 1


def test_side_images_without_a_name_are_no_regions(tmp_path):
    path = write(
        tmp_path / "a.tif",
        (FIRST, TILED | files.resolution(2)),
        (SECOND[:100, :300], {}),
        (SECOND[:200, :150], TILED | files.resolution(30)),
        (FIRST[..., 0], {"tile": (64, 64)}),
    )
    assert np.array_equal(read(path, 2), FIRST)


def test_each_time_point_is_a_scan(tmp_path):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, np.stack([FIRST, SECOND]), metadata={"axes": "TYXS", "PhysicalSizeX": 2})
    assert count_scans(path) == 2 and np.array_equal(read(path, 2, scan=2), SECOND)


def test_what_cannot_be_read_counts_as_one(tmp_path):
    (tmp_path / "cut.tif").write_bytes(b"II*\0\x08")
    assert [count_scans(tmp_path / name) for name in ("cut.tif", "absent.tif", "")] == [1, 1, 1]
