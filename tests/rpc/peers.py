"""Clients that speak the wire protocol by hand, so that tests can make them misbehave."""

import time
from queue import SimpleQueue

import cv2
import grpc
import numpy as np
import shapely

from sectio.result.geojson import SECTION_FACTS
from sectio.rpc import client
from sectio.rpc.client import open_channel
from sectio.rpc.messages import CHUNK_BYTES, read_result
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.rpc.wire.sectio_pb2_grpc import SectioStub

TOKEN = "a-token-for-tests-only"
HEADER = [("authorization", f"Bearer {TOKEN}")]


class Pyramid:
    """Answers rectangles from the coarsest level that is sharp enough, with bilinear scaling and black beyond it."""

    def __init__(self, rgb, um_per_px=(8.0, 8.0), downsamples=(1,), tile=0):
        height, width = rgb.shape[:2]
        sizes = {"width": width, "height": height, "tile_width": tile, "tile_height": tile}
        self.image = wire.Image(**sizes, um_per_px_x=um_per_px[0], um_per_px_y=um_per_px[1], downsamples=downsamples)
        self.levels = {
            step: cv2.resize(
                rgb[: height // step * step, : width // step * step],
                (width // step, height // step),
                interpolation=cv2.INTER_AREA,
            )
            for step in downsamples
        }
        self.requests = []

    def answer(self, request):
        assert min(request.x, request.y) >= 0
        assert request.x + request.width <= self.image.width
        assert request.y + request.height <= self.image.height
        self.requests.append(request)
        step = max(step for step in self.levels if step <= request.downsample * 1.01)
        width, height = (max(round(side / request.downsample), 1) for side in (request.width, request.height))
        scale = request.downsample / step
        to_level = [[scale, 0, request.x / step + (scale - 1) / 2], [0, scale, request.y / step + (scale - 1) / 2]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        rgb = cv2.warpAffine(self.levels[step], np.array(to_level), (width, height), flags=flags)
        return wire.Pixels(id=request.id, width=width, height=height, rgb=rgb.tobytes())


class Call:
    """One Segment or Train call on a connection of its own."""

    def __init__(self, address, method="Segment", header=HEADER):
        self.channel = open_channel(address)
        self._request = getattr(wire, f"{method}Request")
        self._outbox = SimpleQueue()
        self.responses = getattr(SectioStub(self.channel), method)(iter(self._outbox.get, None), metadata=header)

    def send(self, **content):
        self._outbox.put(self._request(**content))
        return self

    def start(self, image, **fields):
        return self.send(start=wire.Start(**{"protocol": wire.PROTOCOL_VERSION, "image": image, **fields}))

    def close_sending(self):
        self._outbox.put(None)

    def until(self, kind):
        return next(getattr(response, kind) for response in self.responses if response.HasField(kind))

    def finish(self, answer):
        """Every response but the requests for pixels, which `answer` serves."""
        received = []
        try:
            for response in self.responses:
                if not response.HasField("pixel_request"):
                    received.append(response)
                elif pixels := answer(response.pixel_request):
                    self.send(pixels=pixels)
        finally:
            self.close()
        return received

    def failure(self, answer=lambda request: None):
        try:
            self.finish(answer)
        except grpc.RpcError as error:
            return error.code(), error.details()
        raise AssertionError("the call succeeded")

    def close(self):
        self.close_sending()
        self.channel.close()


def train(address, sources, labels=(), **fields):
    images = [wire.TrainImage(image=source.image, name="same name.svs") for source in sources]
    start = {"protocol": wire.PROTOCOL_VERSION, "task": "tissue", "name": "Ours", "minutes": 0.01}
    call = Call(address, "Train").send(
        start=wire.TrainStart(**start | {"images": images, "label_count": len(labels)} | fields)
    )
    for image, class_name, geometry in labels:
        call.send(label=wire.Label(image=image, class_name=class_name, geometry=chunk(geometry)))
    return call


def segment_within(scope, slide, options, address):
    """As the Python client does, but with the shapes that only QuPath sends."""
    role = wire.Shape
    shapes = [(role.ROLE_FIXED_SECTION, each.id, each.geometry) for each in scope.fixed]
    shapes += [(role.ROLE_WITHIN, "", scope.within), (role.ROLE_EXCLUDED, "", scope.excluded)]
    shapes += [(role.ROLE_CORE, *each) for each in scope.cores.items()]
    shapes += [(role.ROLE_MARK, *each) for each in scope.marks.items()]
    facts = {each.id: {fact: getattr(each, fact) for fact in SECTION_FACTS} for each in scope.fixed}
    shapes = [(role, name, geometry.wkb) for role, name, geometry in shapes if geometry is not None]
    start = client._start(slide.frame, options)
    start.shape_count = len(shapes)
    call = Call(address).send(start=start)
    for role, name, wkb in shapes:
        for at in range(0, len(wkb), CHUNK_BYTES):
            part = {"wkb": wkb[at : at + CHUNK_BYTES], "more": at + CHUNK_BYTES < len(wkb)}
            call.send(shape=wire.Shape(role=role, id=name, geometry=part, facts=facts.get(name)))
    return read_result(call.finish(lambda request: client._read(slide, request)), slide.frame, options)


def answering(sources):
    return lambda request: sources[request.image].answer(request)


def chunk(geometry):
    return wire.WkbChunk(wkb=shapely.to_wkb(geometry))


def circle(points):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return shapely.MultiPolygon([shapely.polygons(200 + 100 * np.stack([np.cos(angles), np.sin(angles)], axis=1))])


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
