"""Faults that users of similar tools met while reading slides."""

import tracemalloc

import imagecodecs
import numpy as np
import openslide
import pydicom
import pytest
import tifffile
from PIL import Image

from sectio.errors import PixelSizeError, SlideError
from sectio.geometry.frames import Region
from sectio.geometry.outlines import outline_mask
from sectio.slides import readers, tiff
from sectio.slides.files import open_slide
from sectio.slides.readers import vendor_of
from sectio.slides.slide import read_whole
from support import slide_files as files

RGB = files.stained(640, 448)


def read(path, um_per_px=2, **options):
    with open_slide(path, **options) as slide:
        return read_whole(slide, Region.covering(slide.frame, um_per_px))


def refusal(path, **options):
    with pytest.raises(SlideError) as raised:
        read(path, **options)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("kind", ["tif", "svs", "mrxs"])
def test_an_unscanned_tile_is_white(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    if kind == "mrxs":
        files.write_mrxs(path, RGB, missing=[(2, 1)])
    else:
        files.drop_tile(files.write_tiff(path, RGB) if kind == "tif" else files.write_svs(path, RGB, "2"), 12)
    expected = RGB.astype(int)
    expected[64:128, 128:192] = 255
    assert (read(path)[64:128, 128:192] == 255).all()
    assert np.abs(read(path) - expected).mean() < 2


@pytest.mark.parametrize("kind", ["rounded", "padded", "philips", "svs", "strips"])
def test_an_odd_sized_pyramid_is_aligned_at_the_far_corner(tmp_path, kind):
    rgb = np.full((1295, 2063, 3), 250, np.uint8)
    rgb[1216:1264, 1984:2032] = 20
    path = tmp_path / "a.tif"
    if kind == "philips":
        files.write_philips(path, rgb, 0.5, (2, 4, 8, 16))
    elif kind == "svs":
        files.write_svs(path, rgb, factors=(4, 16))
    elif kind == "strips":
        files.write_tiff(path, rgb, 0.5, tile=None)
    else:
        files.write_tiff(path, rgb, 0.5, factors=(4, 16), pad=kind == "padded")
    with open_slide(path) as slide:
        region = Region.covering(slide.frame, 8)
        pixels = read_whole(slide, region)
    assert outline_mask(pixels[:80, :128, 1] < 135, Region(0, 0, 128, 80, 8), slide.frame).bounds == (
        1984,
        1216,
        2032,
        1264,
    )
    assert pixels[76:79, 124:127].max() < 35


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.tif", files.resolution((0.5, 0.25)), (0.5, 0.25)),
        ("a.tif", {"resolution": (50800, 50800), "resolutionunit": "inch"}, (0.5, 0.5)),
        ("a.tif", {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, (0.25, 0.25)),
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 0.25}}, (0.25, 0.25)),
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 1}, "resolution": (72, 72)}, (0.5, 1)),
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}}, (0.25, 0.25)),
    ],
)
def test_the_pixel_size_is_found_wherever_it_is_kept(tmp_path, name, options, expected):
    tifffile.imwrite(tmp_path / name, RGB, **options)
    with open_slide(tmp_path / name, fallback_um_per_px=9) as slide:
        assert (slide.frame.um_per_px_x, slide.frame.um_per_px_y) == pytest.approx(expected)
    with open_slide(tmp_path / name, um_per_px=3, fallback_um_per_px=9) as slide:
        assert slide.frame.um_per_px_x == slide.frame.um_per_px_y == 3


@pytest.mark.parametrize(
    ("stated", "cause"), [(None, "no pixel size"), (25400 / 72, "352.8"), (1000, "1000"), (0.01, "0.01")]
)
def test_a_missing_or_absurd_pixel_size_is_asked_for(tmp_path, stated, cause):
    path = files.write_tiff(tmp_path / "a.tif", RGB, stated)
    with pytest.raises(PixelSizeError, match=f"{cause}.*--um-per-px"):
        read(path)
    assert np.array_equal(read(path, fallback_um_per_px=2), RGB)


def test_an_svs_written_with_a_decimal_comma(tmp_path):
    with open_slide(files.write_svs(tmp_path / "a.svs", RGB, "0,4990")) as slide:
        assert slide.frame.um_per_px_x == pytest.approx(0.499)


@pytest.mark.parametrize("dpi", [600, 720, 1200, 2400, 4800])
@pytest.mark.parametrize("name", ["a.tif", "a.jpg", "a.png", "per cm.tif", "converted.ome.tif"])
def test_a_printers_resolution_is_no_pixel_size(tmp_path, name, dpi):
    path = tmp_path / name
    if name == "per cm.tif":
        files.write_tiff(path, RGB, 1e4 / round(dpi / 2.54, 3 if dpi == 720 else 0))
    elif name == "converted.ome.tif":
        tifffile.imwrite(path, RGB, metadata={"PhysicalSizeX": round(25400 / dpi, 5)})
    else:
        Image.fromarray(RGB).save(path, dpi=(dpi, dpi))
    assert "dpi, a setting for printers" in refusal(path)
    with open_slide(path, fallback_um_per_px=8) as slide:
        assert (slide.frame.um_per_px_x, slide.pixel_size_from) == (8, "fallback")


@pytest.mark.parametrize("um_per_px", [0.25, 2, 2.016, 4, 5, 8, 10, 16, 20, 25, 32, 40, 50])
def test_a_scanners_resolution_is_a_pixel_size(tmp_path, um_per_px):
    Image.fromarray(RGB).save(tmp_path / "a.png", dpi=(25400 / um_per_px,) * 2)
    for path in (tmp_path / "a.png", files.write_tiff(tmp_path / "a.tif", RGB, um_per_px)):
        with open_slide(path, fallback_um_per_px=9) as slide:
            assert (slide.frame.um_per_px_x, slide.pixel_size_from) == (pytest.approx(um_per_px, 1e-4), "file")


@pytest.mark.parametrize("given", [0, -1, 65, float("nan"), float("inf")])
def test_an_absurd_override_is_refused(tmp_path, given):
    path = files.write_tiff(tmp_path / "a.tif", RGB)
    with pytest.raises(PixelSizeError, match="--um-per-px"), open_slide(path, um_per_px=given):
        pass


def test_an_image_larger_than_any_slide_is_refused(tmp_path):
    assert "limit is 100 x 100 mm" in refusal(files.write_tiff(tmp_path / "a.tif", files.stained(2000, 64), 60))


def test_one_pixel_over_the_limit_shows_in_the_message():
    with open_slide(files.stained(50_000, 4), um_per_px=2) as slide:
        assert slide.frame.width == 50_000
    assert "measures 100.002 x 0.008 mm" in refusal(files.stained(50_001, 4), fallback_um_per_px=2)


def test_an_image_too_large_to_decode_in_one_piece_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_UNTILED_PIXELS", 100_000)
    Image.fromarray(RGB).save(tmp_path / "a.png")
    files.write_tiff(tmp_path / "a.tif", RGB, tile=None, rowsperstrip=448, compression="zlib")
    assert "tiled TIFF" in refusal(tmp_path / "a.png")
    assert "tiled TIFF" in refusal(tmp_path / "a.tif")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tiles", "one strip"])
def test_a_single_level_slide_is_never_loaded_whole(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(tiff, "STRIP_CACHE_BYTES", tiff.TILE_CACHE_BYTES)
    path = tmp_path / "a.tif"
    if kind == "tiles":
        files.write_repeated_tiff(path, 12288, 0.5)
    else:
        tifffile.memmap(path, shape=(12288, 12288, 3), dtype="uint8", **files.resolution(0.5))[:] = 230
    tracemalloc.start()
    try:
        overview = read(path, 8)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        path.unlink()
    assert overview.shape == (768, 768, 3) and 150 < overview[-32:, -32:].mean() <= 230
    assert peak < 12288**2 * 3 / 2


@pytest.mark.parametrize("damage", [(0, 1), (0.7, 1), (0.7, 0.9)], ids=["all", "end", "middle"])
@pytest.mark.parametrize("kind", ["jpeg", "zlib", "svs", "philips"])
def test_a_corrupt_tile_fails_the_slide(tmp_path, kind, damage):
    path = tmp_path / "a.tif"
    if kind in ("svs", "philips"):
        files.write_svs(path, RGB, "2") if kind == "svs" else files.write_philips(path, RGB, 2)
    else:
        files.write_tiff(path, RGB, compression=kind)
    files.zero_tile(path, 68, *damage)
    assert "damaged" in refusal(path)


def test_a_jpeg_that_is_damaged_in_the_middle_is_refused(tmp_path):
    data = bytearray(imagecodecs.jpeg_encode(RGB))
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    (tmp_path / "a.jpg").write_bytes(data)
    assert "damaged" in refusal(tmp_path / "a.jpg", fallback_um_per_px=2)


@pytest.mark.parametrize("name", ["a.tif", "a.svs", "a.png", "a.jpg"])
@pytest.mark.parametrize("kept", [0.0001, 0.6])
def test_a_truncated_file_is_refused(tmp_path, name, kept):
    path = tmp_path / name
    writers = {".tif": files.write_tiff, ".svs": files.write_svs}
    writers.get(path.suffix, lambda path, rgb: Image.fromarray(rgb).save(path))(path, RGB)
    path.write_bytes(path.read_bytes()[: 8 + int(path.stat().st_size * kept)])
    message = refusal(path, fallback_um_per_px=2)
    assert "truncated" in message or "damaged" in message


def test_what_is_no_slide_is_named_for_what_it_is(tmp_path):
    (tmp_path / "empty.svs").touch()
    (tmp_path / "notes.svs").write_text("not a slide")
    Image.fromarray(RGB).save(tmp_path / "alone.mrxs", "JPEG")
    assert "empty" in refusal(tmp_path / "empty.svs")
    assert "not in a slide format" in refusal(tmp_path / "notes.svs")
    assert "no file" in refusal(tmp_path / "absent.svs")
    assert "folder" in refusal(tmp_path)
    assert 'its folder "alone"' in refusal(tmp_path / "alone.mrxs", fallback_um_per_px=2)


@pytest.mark.parametrize(
    ("name", "advice"), [("a.vsi", "QuPath"), ("a.isyntax", "SVS"), ("a.KFB", "SVS"), ("a.sdpc", "SVS")]
)
def test_a_format_that_is_not_read_says_what_to_do(tmp_path, name, advice):
    message = refusal(files.write_tiff(tmp_path / name, RGB))
    assert "unsupported" in message and advice in message


@pytest.mark.parametrize("kind", ["JPEG-LS", "YBR_FULL", "DP 200", "JPEG XR"])
def test_an_intact_file_that_openslide_declines_is_not_called_damaged(tmp_path, kind):
    if kind == "DP 200":
        path = files.write_ventana(tmp_path / "a.bif", RGB, direction="LEFT")
    elif kind == "JPEG XR":
        path = files.write_czi(tmp_path / "a.czi", RGB, jpeg_xr=True)
    else:
        syntax, encode = {
            "JPEG-LS": (pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode),
            "YBR_FULL": (pydicom.uid.JPEGBaseline8Bit, lambda rgb: imagecodecs.jpeg_encode(rgb, subsampling="444")),
        }[kind]
        (path,) = files.write_dicom(tmp_path, RGB, factors=[1], codec=(syntax, "RGB" if "LS" in kind else kind, encode))
    message = refusal(path)
    assert "unsupported" in message and "QuPath" in message and "damaged" not in message


def test_fluorescence_and_grey_images_are_declined(tmp_path):
    glowing = np.random.default_rng(0).integers(0, 6, RGB.shape, np.uint8)
    glowing[100:300, 100:400] = RGB[100:300, 100:400] * [0.1, 0.9, 0.5]
    channels = {"photometric": "minisblack", "metadata": {"axes": "CYX", "PhysicalSizeX": 2}}
    tifffile.imwrite(tmp_path / "channels.ome.tif", np.full((5, 64, 64), 200, np.uint8), **channels)
    Image.fromarray(RGB[..., 0]).save(tmp_path / "grey.png")
    for path in (
        files.write_tiff(tmp_path / "glowing.tif", glowing),
        files.write_tiff(tmp_path / "deep.tif", glowing.astype(np.uint16) * 13),
        files.write_mrxs(tmp_path / "a.mrxs", RGB, slide_type="SLIDE_TYPE_FLUORESCENCE"),
        files.write_dicom(tmp_path / "series", RGB, illumination="Epifluorescence illumination")[0],
        tmp_path / "channels.ome.tif",
        tmp_path / "grey.png",
    ):
        assert "brightfield" in refusal(path)


def test_the_real_fluorescence_ndpi_is_declined(shared_data):
    assert "fluorescence" in refusal(shared_data / "formats" / "test3-TRITC 2 (560).ndpi")


def test_brightfield_that_is_mostly_unscanned_black_is_read(tmp_path):
    mostly_black = np.zeros_like(RGB)
    mostly_black[:100, :150] = RGB[:100, :150]
    assert np.array_equal(read(files.write_tiff(tmp_path / "a.tif", mostly_black)), mostly_black)


def test_philips_goes_through_openslide(tmp_path):
    path = files.write_philips(tmp_path / "a.tiff", RGB, 2)
    with openslide.OpenSlide(path) as reference:
        assert np.array_equal(read(path), reference.read_region((0, 0), 0, reference.dimensions).convert("RGB"))
    assert vendor_of(path) == "philips"


def test_openslide_is_new_enough_for_ndpi_over_4_gb():
    assert tuple(map(int, openslide.__library_version__.split(".")[:3])) >= (4, 0, 1)
