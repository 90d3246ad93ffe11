"""A section's outline and stain, small enough to compare quickly. Lengths are in µm, and maps are 3 x 3 matrices."""

import math
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Frame, Region
from sectio.geometry.raster import rasterize

Array = NDArray[Any]

SKETCH_PX = 56
"""A section has about this many pixels squared, whatever its size, so that every comparison costs the same."""
LONGEST_PX = 256
GRAIN_PX = 3
"""Texture is what a blur of this width takes away."""
LEAST_STAIN = 0.45
"""Of the section's mean. What is paler has no texture."""
MOST_LANDMARKS = 80
_MARGIN_PX = 6


def motion(x: float, y: float, zoom: float = 1.0, turn: float = 0.0) -> Array:
    """Turns and zooms about the origin, and then moves it to x and y."""
    cos, sin = zoom * math.cos(turn), zoom * math.sin(turn)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def blurred(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT) if sigma else image


class Sketch:
    """Its images are drawn only when they are asked for."""

    def __init__(self, outline: MultiPolygon, thumbnail: RGB, frame: Frame) -> None:
        self._outline, self._thumbnail, self._frame = outline, thumbnail, frame
        size = np.array([frame.um_per_px_x, frame.um_per_px_y])
        self.area = frame.area_mm2(outline) * 1e6
        self.centre = np.array([*outline.centroid.coords[0] * size, 1])
        source = max(size * (frame.width, frame.height)) / max(thumbnail.shape[:2])
        box = np.reshape(outline.bounds, (2, 2)).clip(0, (frame.width, frame.height)) * size
        sides = box[1] - box[0]
        self.um_per_px = max(source, math.sqrt(min(self.area, sides.prod())) / SKETCH_PX, max(sides) / LONGEST_PX)
        box += _MARGIN_PX * self.um_per_px * np.array([[-1], [1]])
        left, top, right, bottom = np.round(box.ravel() / source).astype(int).tolist()
        self._region = Region(left, top, right - left, bottom - top, source)
        self.to_slide = motion(left * source + self.um_per_px / 2, top * source + self.um_per_px / 2, self.um_per_px)
        """From the pixels of its images."""

    @cached_property
    def _layers(self) -> Array:
        region, zoom = self._region, self._region.um_per_px / self.um_per_px
        inside = rasterize(self._outline, region, self._frame).view(np.uint8)
        corner = motion(-region.x, -region.y)[:2]
        pixels = cv2.warpAffine(self._thumbnail, corner, inside.shape[::-1], flags=cv2.INTER_NEAREST)
        layers = np.dstack([inside, (255 - cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)) * inside]).astype(np.float32)
        return cv2.resize(layers, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)

    @cached_property
    def tissue(self) -> Array:
        """The share of each pixel."""
        return self._layers[..., 0].copy()

    @cached_property
    def relief(self) -> Array:
        """Shape and stain in one image, which is the same for a paler cut."""
        stain = self._layers[..., 1]
        return self.tissue + np.minimum(stain * (self.tissue.sum() / (stain.sum() + 1e-6)), 2)

    @cached_property
    def texture(self) -> Array:
        """The stain's fine pattern, less all that follows the outline: any two rings or cores share their layers.

        The border of stained tissue with fat is an outline too.
        """
        inside = (self.tissue > 0.9) & (blurred(self.relief - self.tissue, 1) > LEAST_STAIN)
        texture, weight = np.zeros_like(self.tissue), inside.astype(np.float32)
        if inside.any():
            grain = (self.relief - blurred(self.relief * weight, GRAIN_PX) / (blurred(weight, GRAIN_PX) + 1e-6))[inside]
            depth = (2 * cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5)[inside]).astype(np.intp)
            grain -= np.bincount(depth, grain)[depth] / np.bincount(depth)[depth]
            # A fold or a speck must not outweigh the rest.
            texture[inside] = np.tanh(grain / (3 * np.median(abs(grain)) + 0.01))
        return texture

    @cached_property
    def radius(self) -> float:
        """Around the centre, of a disc that holds nearly all of the tissue."""
        moments = cv2.moments(self.tissue)
        return 1.7 * self.um_per_px * math.sqrt((moments["mu20"] + moments["mu02"] + 1) / (moments["m00"] + 1))

    @cached_property
    def landmarks(self) -> tuple[Array, Array]:
        """Places on the slide, and their SIFT descriptors: as they are, and in a mirror."""
        image = cv2.convertScaleAbs(self.texture + self.tissue, alpha=80, beta=40)
        found, descriptors = cv2.SIFT.create(MOST_LANDMARKS, sigma=1.2).detectAndCompute(image, None)
        points = np.reshape([(*each.pt, 1) for each in found], (-1, 3)) @ self.to_slide[:2].T
        looks = np.reshape(descriptors if found else [], (-1, 4, 4, 8)).astype(np.float32)
        # In a mirror, a descriptor's rows and directions run backwards.
        return points, np.array([looks, looks[:, ::-1][..., -np.arange(8)]]).reshape(2, -1, 128)

    def view(self, image: Array, grid: Array, shape: tuple[int, ...], blur_um: float = 0) -> Array:
        """One of this sketch's images, in the pixels that `grid` maps to the slide."""
        matrix, flags = np.linalg.solve(self.to_slide, grid)[:2], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(blurred(image, blur_um / self.um_per_px), matrix, shape[::-1], flags=flags)
