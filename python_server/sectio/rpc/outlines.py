"""Receiving the outlines that a client sends after its first message, within limits."""

from typing import Any

import shapely
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.frames import Frame
from sectio.rpc.chunks import parse_geometry
from sectio.rpc.link import Link

MOST_OUTLINES = 10_000
MOST_MEBIBYTES = 64


async def receive_outlines(link: Link, kind: str, count: int) -> list[tuple[Any, bytes]]:
    """Each Shape or Label with its joined WKB. Parsing takes time, so it waits for the call's turn."""
    if count > MOST_OUTLINES:
        raise SectioError(f"One call takes at most {MOST_OUTLINES:,} outlines, not {count:,}.")
    outlines: list[tuple[Any, bytes]] = []
    wkb = bytearray()
    received = 0
    while len(outlines) < count:
        message = await link.receive(kind)
        received += message.ByteSize()
        if received > MOST_MEBIBYTES << 20:
            raise SectioError(f"The outlines take over {MOST_MEBIBYTES} MiB. Simplify them, or send fewer.")
        wkb += message.geometry.wkb
        if not message.geometry.more:
            outlines.append((message, bytes(wkb)))
            wkb.clear()
    return outlines


def checked_outline(wkb: bytes, frame: Frame, what: str) -> MultiPolygon:
    """A valid outline that strays from the image by no more than the image's own size."""
    geometry = parse_geometry(wkb)
    if not geometry.is_valid:
        raise SectioError(f"{what} is not a valid polygon: {shapely.is_valid_reason(geometry)}.")
    reach = max(frame.width, frame.height)
    left, top, right, bottom = geometry.bounds
    if min(left, top) < -reach or right > frame.width + reach or bottom > frame.height + reach:
        raise SectioError(f"{what} reaches far outside the image.")
    return geometry
