"""However a file stores or mislabels its samples, they come out as the colours that were scanned, or are refused."""

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image

from sectio.errors import SlideError
from sectio.geometry.frames import Region
from sectio.slides.files import open_slide
from sectio.slides.slide import read_whole
from support import slide_files as files

RGB = files.on_glass(640, 448)
YCBCR = cv2.cvtColor(RGB, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]


def read(path):
    with open_slide(path, fallback_um_per_px=2) as slide:
        return read_whole(slide, Region.covering(slide.frame, slide.frame.um_per_px_x)).astype(int)


@pytest.mark.parametrize("bits", range(8, 17))
@pytest.mark.parametrize("kind", ["tiles", "big-endian strip", "png"])
def test_16_bit_samples_with_any_number_in_use(tmp_path, bits, kind):
    samples, path = RGB.astype(np.uint16) << (bits - 8), tmp_path / "a"
    if kind == "png":
        path.write_bytes(imagecodecs.png_encode(samples, level=1))
    else:
        tifffile.imwrite(path, samples, **({"tile": (256, 256)} if kind == "tiles" else {"byteorder": ">"}))
    assert np.array_equal(read(path), RGB)


@pytest.mark.parametrize("hot", [4096, 40000])
def test_hot_pixels_and_unscanned_tiles_do_not_decide_the_bit_depth(tmp_path, hot):
    samples, expected = RGB.astype(np.uint16) << 4, RGB.copy()
    samples[::80, ::80], expected[::80, ::80] = hot, 255
    path = files.write_tiff(tmp_path / "a.tif", samples)
    files.drop_tile(path, 0)
    expected[:64, :64] = 255
    assert np.array_equal(read(path), expected)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("alpha", [0, 1])
def test_an_empty_alpha_channel_hides_nothing(tmp_path, name, alpha):
    Image.fromarray(np.dstack([RGB, np.full(RGB.shape[:2], alpha, np.uint8)])).save(tmp_path / name)
    assert np.array_equal(read(tmp_path / name), RGB)


def test_a_small_opaque_corner_is_all_that_shows():
    rgba, expected = np.dstack([RGB, np.zeros(RGB.shape[:2], np.uint8)]), np.full_like(RGB, 255)
    rgba[:4, :4, 3], expected[:4, :4] = 255, RGB[:4, :4]
    assert np.array_equal(read(rgba), expected)


def test_a_wholly_transparent_image_is_refused_as_that():
    with pytest.raises(SlideError, match="wholly transparent"):
        read(np.zeros((64, 64, 4), np.uint8))


@pytest.mark.parametrize("kind", ["dicom", "tiff", "no glass"])
def test_ycbcr_that_is_labelled_as_something_else_gets_its_true_colours(tmp_path, kind):
    part = np.s_[120:330, 170:470] if kind == "no glass" else np.s_[:]
    if kind == "dicom":
        codec = (
            pydicom.uid.JPEG2000,
            "YBR_ICT",
            lambda ycc: imagecodecs.jpeg2k_encode(ycc, codecformat="j2k", mct=False),
        )
        (path,) = files.write_dicom(tmp_path, YCBCR, factors=[1], codec=codec)
    else:
        path = files.write_tiff(tmp_path / "a.tif", YCBCR[part])
    assert np.abs(read(path) - RGB[part]).max() <= 2


@pytest.mark.slow
def test_the_real_mislabelled_dicom_has_the_colours_of_its_svs(shared_data):
    svs = read(shared_data / "formats" / "CMU-1-Small-Region.svs")
    assert np.abs(read(shared_data / "faults" / "ycbcr-labelled-ict.dcm") - svs).mean() < 4


def test_salmon_tissue_without_glass_is_left_as_it_is():
    density = files.stained(640, 448)[..., :1] / 255
    salmon = (density * (235, 140, 135) + (1 - density) * (190, 20, 60)).astype(np.uint8)
    assert np.array_equal(read(salmon), salmon)


def test_rgb_that_was_decoded_as_ycbcr_is_refused():
    with pytest.raises(SlideError, match="wrong colour space"):
        read(cv2.cvtColor(RGB[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB))


@pytest.mark.parametrize("gain", [0.55, 0.3, 0.17])
def test_an_evenly_dim_slide_is_not_taken_for_fluorescence(gain):
    dim = (RGB * gain).astype(np.uint8)
    assert np.array_equal(read(dim), dim)
