"""What the pipeline sees of a client's image, through a real server."""

import cv2
import numpy as np
import pytest

from rpc.peers import TOKEN, Call, Pyramid
from sectio.geometry.frames import Frame, Region
from sectio.options import Options
from sectio.result import Result
from sectio.rpc.client import segment_remote
from sectio.rpc.link import MOST_IN_FLIGHT
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.slides.brightfield import Colors
from sectio.slides.pyramid import ArraySlide, PyramidSlide, array_level
from sectio.slides.slide import read_whole


@pytest.fixture
def reading(serve, pipeline):
    """An address whose pipeline reads the whole slide, or the given regions, and the list that it puts them in."""

    def start(um_per_px=8.0, regions=None):
        seen = []

        def job(slide, options, scope, progress):
            whole = Region.covering(slide.frame, um_per_px)
            seen.extend(slide.read(regions) if regions else [read_whole(slide, whole)])
            return Result(slide.frame, options, (), ())

        pipeline(job)
        return serve(), seen

    return start


def waves(width, height, period):
    """Smooth, so that a shift shows as a difference and a slight blur does not."""
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    phases = np.stack([x, y, x + y], axis=-1).astype(np.float32) * (2 * np.pi / period)
    return (150 + 100 * np.sin(phases)).astype(np.uint8)


def exactly(rgb, um_per_px, wanted=8.0):
    frame = Frame(rgb.shape[1], rgb.shape[0], *um_per_px)
    return read_whole(PyramidSlide(frame, [array_level(rgb)]), Region.covering(frame, wanted)).astype(int)


@pytest.mark.parametrize(
    ("size", "um_per_px", "downsamples"),
    [
        pytest.param((2203, 1181), (8.0, 8.0), (1,), id="several requests"),
        pytest.param((2111, 1307), (0.499, 0.499), (1, 4, 16), id="ragged pyramid"),
        pytest.param((2111, 1307), (0.7, 0.7), (1, 4, 16), id="between levels"),
        pytest.param((2111, 1307), (0.25, 0.25), (1,), id="single level"),
        pytest.param((1501, 1307), (2.0, 1.0), (1, 4), id="unequal pixel sizes"),
        pytest.param((401, 233), (25.0, 25.0), (1, 4), id="coarser than wanted"),
    ],
)
def test_pixels_lie_on_the_grid_out_to_the_far_corner(reading, size, um_per_px, downsamples):
    # Along x, a shift by one overview pixel changes the values by up to 20.
    rgb = waves(*size, period=32 * 8 / um_per_px[0])
    client = Pyramid(rgb, um_per_px, downsamples)
    address, seen = reading()
    Call(address).start(client.image).finish(client.answer)

    difference = np.abs(seen[0] - exactly(rgb, um_per_px))
    assert difference[:-2, :-2].max() <= 4
    assert seen[0].min() >= 49, "the client's black border was asked for"


def test_a_level_slightly_coarser_than_wanted_is_read_as_it_is(reading):
    client = Pyramid(waves(1600, 1600, 500), (0.51, 0.51), (1, 4, 16))
    address, _ = reading()
    Call(address).start(client.image).finish(client.answer)
    assert {request.downsample for request in client.requests} == {16}


@pytest.mark.parametrize(("um_per_px", "tolerance"), [(0.499, 1), (0.25, 4)])
def test_fine_texture_on_a_single_level_does_not_alias(reading, um_per_px, tolerance):
    rgb = np.random.default_rng(0).integers(0, 256, (1024, 1024, 3), np.uint8)
    client = Pyramid(rgb, (um_per_px, um_per_px))
    address, seen = reading()
    Call(address).start(client.image).finish(client.answer)
    # One bilinear step from the full resolution would be off by 30.
    assert np.abs(seen[0] - exactly(rgb, (um_per_px, um_per_px))).mean() < tolerance


@pytest.mark.parametrize("bits", [8, 12, 14, 16])
def test_sixteen_bit_samples_are_scaled_by_the_bits_in_use(reading, picture, bits):
    tall = np.tile(picture, (3, 2, 1))
    client = Pyramid(tall.astype(np.uint16) << (bits - 8), tile=1024)
    client.image.sixteen_bit = True
    address, seen = reading()
    Call(address).start(client.image).finish(client.answer)
    assert np.array_equal(seen[0], tall)


def test_luma_and_chroma_that_the_client_took_for_rgb_get_their_true_colours(reading, picture):
    client = Pyramid(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]].copy())
    address, seen = reading()
    Call(address).start(client.image).finish(client.answer)
    assert np.abs(seen[0].astype(int) - picture).max() <= 3


def test_a_printers_resolution_is_no_pixel_size_but_its_rounding_is(reading, picture):
    address, seen = reading(um_per_px=40)
    _, message = Call(address).start(Pyramid(picture, (25400 / 600,) * 2).image).failure()
    assert "Pixel width" in message
    client = Pyramid(picture, (42.33, 42.33))
    Call(address).start(client.image).finish(client.answer)
    assert len(seen) == 1


def test_an_image_smaller_than_one_pixel_is_read(reading):
    client = Pyramid(np.full((3, 3, 3), 90, np.uint8), (0.5, 0.5))
    address, seen = reading()
    Call(address).start(client.image).finish(client.answer)
    assert seen[0].tolist() == [[[90, 90, 90]]]


def test_what_lies_outside_the_image_is_white_and_never_asked_for(reading):
    client = Pyramid(np.full((50, 50, 3), 90, np.uint8))
    address, seen = reading(regions=[Region(-10, 40, 30, 30, 8.0), Region(60, 0, 5, 5, 8.0)])
    Call(address).start(client.image).finish(client.answer)
    expected = np.full((30, 30, 3), 255)
    expected[:10, 10:] = 90
    assert np.array_equal(seen[0], expected)
    assert (seen[1] == 255).all()
    assert len(client.requests) == 1


def test_an_answer_that_is_one_pixel_off_is_fitted(reading):
    rgb = waves(250, 200, 400)
    address, seen = reading()
    larger = cv2.resize(rgb, (251, 199)).tobytes()
    Call(address).start(Pyramid(rgb).image).finish(
        lambda ask: wire.Pixels(id=ask.id, width=251, height=199, rgb=larger)
    )
    assert np.abs(seen[0].astype(int) - rgb).max() <= 3


def test_several_requests_are_in_flight_and_answers_may_come_in_any_order(reading, monkeypatch):
    monkeypatch.setattr(Colors, "of", lambda level: Colors())
    rgb = waves(3072, 2048, 300)
    client = Pyramid(rgb)
    address, seen = reading(regions=[Region(0, 0, 3072, 2048, 8.0)])
    call = Call(address).start(client.image)
    requests = [call.until("pixel_request") for _ in range(MOST_IN_FLIGHT)]
    for request in reversed(requests):
        call.send(pixels=client.answer(request))
    call.finish(client.answer)
    assert np.array_equal(seen[0], rgb)


@pytest.mark.parametrize(("tile", "um_per_px"), [(240, 8.0), (512, 8.0), (255, 2.0), (16, 8.0), (5000, 8.0), (0, 8.0)])
def test_overlapping_regions_pull_each_pixel_once_in_whole_tiles(reading, tile, um_per_px):
    rgb = waves(2400, 1400, 300)
    client = Pyramid(rgb, (um_per_px, um_per_px), tile=tile)
    local = ArraySlide(rgb, um_per_px)
    blocks = Region.covering(local.frame, 8.0).blocks(200)
    regions = [Region(block.x - 40, block.y - 40, 280, 280, 8.0) for block in blocks]
    address, seen = reading(regions=regions)
    Call(address).start(client.image).finish(client.answer)

    assert all(np.abs(a.astype(int) - b).max() <= 1 for a, b in zip(seen, local.read(regions), strict=True))
    assert sum(request.width * request.height for request in client.requests) == 2400 * 1400
    if 0 < tile <= 1024:
        assert not any(request.x % tile or request.y % tile for request in client.requests)


def test_pixels_that_the_cache_has_dropped_are_pulled_again(reading, monkeypatch):
    monkeypatch.setattr("sectio.rpc.streamed.CACHE_BYTES", 1 << 20)
    rgb = waves(1500, 1100, 300)
    client = Pyramid(rgb)
    address, seen = reading(regions=[Region(0, 0, 1500, 1100, 8.0)] * 2)
    Call(address).start(client.image).finish(client.answer)
    assert np.array_equal(seen, [rgb, rgb])
    assert sum(request.width * request.height for request in client.requests) > 1500 * 1100


def test_a_fine_slide_is_asked_for_in_pieces_that_are_quick_to_decode(reading):
    asked = []

    class Blank:
        frame = Frame(30_000, 20_000, 0.25, 0.25)

        def read(self, regions):
            asked.extend(regions)
            return [np.zeros((region.height, region.width, 3), np.uint8) for region in regions]

    address, seen = reading()
    segment_remote(Blank(), Options(), address, TOKEN)
    assert not seen[0].any()
    assert max(max(region.width, region.height) for region in asked) == 512


def test_the_python_client_delivers_the_very_pixels_of_a_local_read(reading):
    slide = ArraySlide(np.random.default_rng(0).integers(0, 256, (700, 900, 3), np.uint8), 3.3)
    regions = [Region(-7, -7, 1500, 1100, 2.0), *Region.covering(slide.frame, 8.0).blocks(100)]
    address, seen = reading(regions=regions)
    segment_remote(slide, Options(), address, TOKEN)
    assert all(np.array_equal(remote, local) for remote, local in zip(seen, slide.read(regions), strict=True))
