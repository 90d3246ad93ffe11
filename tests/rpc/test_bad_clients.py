"""Each fault gets a clear status, and leaves the server's only turn free for the next client."""

import errno
import math
import struct

import grpc
import numpy as np
import pytest
import shapely
import torch
from grpc import StatusCode
from shapely import MultiPolygon, Polygon, box

from rpc.peers import HEADER, Call, Pyramid, chunk
from sectio.errors import ResourceError
from sectio.rpc.client import open_channel
from sectio.rpc.wire import sectio_pb2 as wire

WITHIN, FIXED = wire.Shape.ROLE_WITHIN, wire.Shape.ROLE_FIXED_SECTION
SQUARE = box(0, 0, 9, 9)
GLASS = Pyramid(np.full((64, 64, 3), 240, np.uint8))


@pytest.fixture
def address(serve):
    """Of a server with one turn and no queue, which must serve a good client after the test."""
    address = serve(jobs=1, queue=0)
    yield address
    assert Call(address).start(GLASS.image).finish(GLASS.answer)[-1].HasField("summary")


def assert_invalid(failure, message):
    code, description = failure
    assert code == StatusCode.INVALID_ARGUMENT
    assert message in description


@pytest.mark.parametrize(("protocol", "older"), [(0, "client"), (wire.PROTOCOL_VERSION + 1, "server")])
def test_another_protocol_is_told_what_to_update(address, protocol, older):
    code, description = Call(address).start(GLASS.image, protocol=protocol).failure()
    assert code == StatusCode.FAILED_PRECONDITION
    assert f"Update the {older}" in description


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"um_per_px_x": math.nan}, "pixel size of nan"),
        ({"um_per_px_y": math.inf}, "pixel size of inf"),
        ({"um_per_px_y": 0}, "pixel size of 0"),
        ({"width": 2**62}, "100 x 100 mm"),
        ({"height": -5}, "no pixels"),
        ({"downsamples": [1, math.nan]}, "pyramid level"),
        ({"downsamples": [0]}, "pyramid level"),
        ({"downsamples": range(1, 1000)}, "at most 64 levels"),
    ],
)
def test_an_absurd_image_is_refused(address, fields, message):
    image = wire.Image(**{"width": 64, "height": 64, "um_per_px_x": 8, "um_per_px_y": 8} | fields)
    assert_invalid(Call(address).start(image).failure(), message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_section_mm2": math.nan}, "smallest section"),
        ({"device": "cuda:999"}, "no device"),
        ({"device": "x" * 100_000}, "no device"),
    ],
    ids=["nan", "absent", "long"],
)
def test_absurd_options_are_refused(address, options, message):
    assert_invalid(Call(address).start(GLASS.image, options=options).failure(), message)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rgb": bytes(64 * 64 * 3 - 1)}, "12287 bytes for 64 x 64"),
        ({"rgb": bytes(64 * 64 * 4)}, "16384 bytes for 64 x 64"),
        ({"width": 32, "height": 128}, "32 x 128 pixels in place of 64 x 64"),
        ({"width": 2**32 - 1}, "in place of 64 x 64"),
        ({"id": 999}, "without being asked"),
    ],
    ids=["short", "long", "other shape", "huge", "unasked"],
)
def test_a_wrong_answer_is_refused(address, fields, message):
    def answer(request):
        return wire.Pixels(**{"id": request.id, "width": 64, "height": 64, "rgb": bytes(64 * 64 * 3)} | fields)

    assert_invalid(Call(address).start(GLASS.image).failure(answer), message)


def test_a_second_answer_is_refused(address):
    wide = Pyramid(np.full((64, 2000, 3), 240, np.uint8))
    call = Call(address).start(wide.image)
    pixels = wide.answer(call.until("pixel_request"))
    assert_invalid(call.send(pixels=pixels).send(pixels=pixels).failure(), "twice")


def test_an_answer_beyond_the_message_limit_is_refused(serve):
    def answer(request):
        return wire.Pixels(id=request.id, width=64, height=64, rgb=bytes(5 << 20))

    address = serve(jobs=1)
    assert Call(address).start(GLASS.image).failure(answer)[0] == StatusCode.RESOURCE_EXHAUSTED
    assert Call(address).start(GLASS.image).finish(GLASS.answer)[-1].HasField("summary")


def test_messages_out_of_order_are_refused(address):
    assert_invalid(Call(address).send(pixels=wire.Pixels(id=1)).failure(), "expected start")
    assert_invalid(Call(address).start(GLASS.image).start(GLASS.image).failure(), "expected pixels")


def test_bytes_that_are_no_message_are_refused(address):
    with open_channel(address) as channel, pytest.raises(grpc.RpcError) as error:
        list(channel.stream_stream("/sectio.v1.Sectio/Segment")(iter([b"\xff\xff\xff"]), metadata=HEADER))
    assert_invalid((error.value.code(), error.value.details()), "not part of Sectio's protocol")


def test_closing_early_is_refused(address):
    call = Call(address).start(GLASS.image)
    call.close_sending()
    assert call.failure() == (StatusCode.CANCELLED, "The client closed its side of the call too early.")


@pytest.mark.parametrize(
    ("wkb", "message"),
    [
        pytest.param(b"", "not the WKB", id="empty"),
        pytest.param(b"POLYGON ((0 0, 1 0, 1 1, 0 0))", "not the WKB", id="text"),
        pytest.param(SQUARE.wkb[:-3], "not the WKB", id="truncated"),
        pytest.param(SQUARE.wkb[:-8] + struct.pack("<d", 5), "not the WKB", id="unclosed"),
        pytest.param(SQUARE.boundary.wkb, "not the WKB", id="line"),
        pytest.param(struct.pack("<BII", 1, 6, 2**32 - 1), "not the WKB", id="absurd count"),
        pytest.param(struct.pack("<BII", 1, 6, 1) * 200_000, "not the WKB", id="deeply nested"),
        pytest.param(Polygon([(0, 0), (9, 9), (9, 0), (0, 9)]).wkb, "Self-intersection", id="bow-tie"),
        pytest.param(SQUARE.wkb[:29] + struct.pack("<d", math.nan) + SQUARE.wkb[37:], "Invalid Coord", id="nan"),
        pytest.param(box(0, 0, 1e12, 9).wkb, "far outside", id="far away"),
        pytest.param(MultiPolygon().wkb, "is empty", id="no area"),
    ],
)
def test_a_malformed_shape_is_refused(address, wkb, message):
    shape = wire.Shape(role=FIXED, id="a", geometry=wire.WkbChunk(wkb=wkb))
    assert_invalid(Call(address).start(GLASS.image, shape_count=1).send(shape=shape).failure(), message)


@pytest.mark.parametrize(("role", "message"), [(FIXED, "id of its own"), (7, "no role")])
def test_shapes_need_a_role_and_distinct_ids(address, role, message):
    shape = wire.Shape(role=role, id="a", geometry=chunk(SQUARE))
    assert_invalid(
        Call(address).start(GLASS.image, shape_count=2).send(shape=shape).send(shape=shape).failure(), message
    )


def test_big_endian_overlapping_regions_are_united(serve, pipeline):
    def job(slide, options, scope, progress):
        raise ResourceError(f"area {scope.within.area}")

    pipeline(job)
    call = Call(serve()).start(GLASS.image, shape_count=2)
    for square in (box(0, 0, 10, 10), box(5, 0, 15, 10)):
        call.send(shape=wire.Shape(role=WITHIN, geometry=wire.WkbChunk(wkb=shapely.to_wkb(square, byte_order=0))))
    assert call.failure()[1] == "area 150.0"


def test_too_many_or_too_large_shapes_are_refused(address):
    assert_invalid(Call(address).start(GLASS.image, shape_count=10_001).failure(), "at most 10,000")
    call = Call(address).start(GLASS.image, shape_count=1)
    for _ in range(22):
        call.send(shape=wire.Shape(role=WITHIN, geometry=wire.WkbChunk(wkb=bytes(3 << 20), more=True)))
    assert_invalid(call.failure(), "over 64 MiB")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ResourceError("This slide needs 9 GB."), "needs 9 GB"),
        (MemoryError(), "out of memory"),
        (torch.OutOfMemoryError(), "out of memory"),
        (OSError(errno.ENOSPC, "No space left on device"), "disk is full"),
    ],
)
def test_exhausted_resources_end_the_call_with_no_result(serve, pipeline, error, message):
    def job(slide, options, scope, progress):
        raise error

    pipeline(job)
    call = Call(serve()).start(GLASS.image)
    with pytest.raises(grpc.RpcError, match=message) as failure:
        next(call.responses)
    call.close()
    assert failure.value.code() == StatusCode.RESOURCE_EXHAUSTED
