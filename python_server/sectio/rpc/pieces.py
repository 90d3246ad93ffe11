"""Pixels that have been asked of the client, and putting them together."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from sectio.geometry.frames import RGB, Region
from sectio.rpc.link import Answer, Link

LONGEST_SIDE = 1024
"""Of one answer, which keeps it under gRPC's 4 MiB."""


@dataclass(frozen=True)
class Piece:
    region: Region
    answer: Answer


def assemble(link: Link, region: Region, pieces: Iterable[Piece]) -> RGB:
    """Waits for the pieces, which cover the region and may overhang it."""
    pixels = np.empty((region.height, region.width, 3), np.uint8)
    for piece in pieces:
        rgb, place = link.collect(piece.answer), piece.region
        if rgb.shape[:2] != (place.height, place.width):
            rgb = np.asarray(cv2.resize(rgb, (place.width, place.height), interpolation=cv2.INTER_AREA))
        shared = place.within(region)
        pixels[shared.slices_in(region)] = rgb[shared.slices_in(place)]
    return pixels
