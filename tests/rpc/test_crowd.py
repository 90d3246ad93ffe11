"""Many clients at once, and clients that stall or vanish."""

import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from rpc.peers import TOKEN, Call, Pyramid, circle, wait_until
from sectio.options import Options
from sectio.result import Result
from sectio.rpc import calls
from sectio.rpc.client import describe_server, open_channel, segment_remote
from sectio.slides.pyramid import ArraySlide

GLASS = Pyramid(np.full((64, 64, 3), 240, np.uint8))


def holding_a_turn(address):
    call = Call(address).start(GLASS.image)
    return call, call.until("pixel_request")


def assert_served(call):
    assert call.finish(GLASS.answer)[-1].HasField("summary")


def assert_healthy(address):
    with open_channel(address) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=30)
    assert health.status == health.SERVING


def test_eight_clients_at_once_get_what_each_gets_alone(serve, picture):
    address = serve()
    slides = [ArraySlide(np.rot90(side, turns).copy(), 8.0) for side in (picture, picture[::-1]) for turns in range(4)]

    def segment(slide):
        return segment_remote(slide, Options(), address, TOKEN)

    alone = list(map(segment, slides))
    with ThreadPoolExecutor(8) as clients:
        together = list(clients.map(segment, slides))
    assert len({result.sections[0].geometry.wkb for result in alone}) == 8
    assert together == alone
    assert all(np.array_equal(a.thumbnail, b.thumbnail) for a, b in zip(together, alone, strict=True))


def test_a_client_in_mid_slide_is_unharmed_by_others_and_none_can_answer_for_it(serve, picture):
    address = serve(jobs=2)
    own, other = Pyramid(picture), Pyramid(picture[::-1].copy())

    def result(call, source):
        return [each for each in call.finish(source.answer) if not each.HasField("progress")]

    alone = result(Call(address).start(own.image, want_pictures=True), own)
    call = Call(address).start(own.image, want_pictures=True)
    request = call.until("pixel_request")

    # The same size, so the same requests under the same ids, but other pixels.
    assert result(Call(address).start(other.image, want_pictures=True), other) != alone
    assert Call(address).send(pixels=other.answer(request)).failure()[0] == StatusCode.INVALID_ARGUMENT
    assert Call(address).start(other.image).failure(lambda asked: {"id": asked.id})[0] == StatusCode.INVALID_ARGUMENT
    holding_a_turn(address)[0].close()
    assert result(call.send(pixels=own.answer(request)), own) == alone


def test_the_health_check_answers_while_every_job_computes(serve, pipeline):
    computing = threading.Barrier(3)

    def endless(slide, options, scope, progress):
        computing.wait(30)
        while True:
            progress("Working", 0.5)

    pipeline(endless)
    address = serve(jobs=2)
    calls = [Call(address).start(GLASS.image) for _ in range(2)]
    try:
        computing.wait(30)
        assert_healthy(address)
    finally:
        for call in calls:
            call.close()


def test_clients_wait_in_order_with_their_place_shown_until_the_queue_is_full(serve):
    address = serve(jobs=1, queue=3)
    working, request = holding_a_turn(address)
    waiting = []
    for place in (1, 2, 3):
        waiting.append(Call(address).start(GLASS.image))
        assert waiting[-1].until("progress").queue_place == place
    code, description = Call(address).start(GLASS.image).failure()
    assert code == StatusCode.RESOURCE_EXHAUSTED
    assert "busy" in description

    assert_healthy(address)
    assert describe_server(address, TOKEN).models

    first, leaving, last = waiting
    leaving.close()
    assert last.until("progress").queue_place == 2
    assert_served(working.send(pixels=GLASS.answer(request)))
    assert last.until("progress").queue_place == 1
    assert_served(first)
    assert_served(last)


def test_the_python_client_shows_its_place(serve, slide):
    address = serve(jobs=1)
    working, _ = holding_a_turn(address)
    stages = []
    segment_remote(slide, Options(), address, TOKEN, progress=lambda stage, _: (stages.append(stage), working.close()))
    assert stages[0] == "Waiting for the server (place 1 in its queue)"


@pytest.mark.parametrize("shapes", [None, 1, 0], ids=["before its start", "before its shapes", "before its pixels"])
def test_a_client_that_stalls_is_dropped(serve, shapes):
    address = serve(jobs=1, queue=0, patience_s=1)
    call = Call(address) if shapes is None else Call(address).start(GLASS.image, shape_count=shapes)
    assert call.failure() == (StatusCode.DEADLINE_EXCEEDED, "The client kept the server waiting for 1 s.")
    assert_served(Call(address).start(GLASS.image))


def test_a_client_that_stops_reading_is_dropped(serve, pipeline, caplog):
    pen = circle(4_000_000)
    pipeline(lambda slide, options, scope, progress: Result(slide.frame, options, (), (), {"Pen*": pen}))
    caplog.set_level("INFO")
    address = serve(jobs=1, queue=0, patience_s=1)
    deaf = Call(address).start(GLASS.image)
    wait_until(lambda: "DEADLINE_EXCEEDED" in caplog.text)
    assert_served(Call(address).start(GLASS.image))
    assert deaf.failure()[0] == StatusCode.DEADLINE_EXCEEDED


def test_a_client_that_is_killed_frees_its_turn(serve):
    address = serve(jobs=1, patience_s=3600)
    script = (
        "import sys, numpy; from rpc.peers import Call, Pyramid;"
        "call = Call(sys.argv[1]).start(Pyramid(numpy.zeros((9, 9, 3), 'uint8')).image);"
        "call.until('pixel_request'); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, address], cwd=Path(__file__).parents[1], **pipes) as client:
        client.stdout.readline()
        waiting = Call(address).start(GLASS.image)
        assert waiting.until("progress").queue_place == 1
        client.kill()
    assert_served(waiting)


def test_nothing_of_a_call_outlives_it(serve, pipeline):
    slides = []
    real = calls.segment_slide
    pipeline(lambda slide, *rest: slides.append(weakref.ref(slide)) or real(slide, *rest))
    address = serve(jobs=1)
    assert_served(Call(address).start(GLASS.image))
    holding_a_turn(address)[0].close()
    Call(address).start(GLASS.image).failure(lambda request: {"id": request.id})

    def freed():
        gc.collect()
        return not any(slide() for slide in slides)

    assert len(slides) == 3
    wait_until(freed)
