"""Masks and label images: drawing polygons into them, tidying them, and spreading their labels."""

from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from sectio.geometry.frames import Frame, Mask, Region
from sectio.geometry.polygons import polygons_of


def rasterize(geometry: BaseGeometry, region: Region, frame: Frame) -> Mask:
    """The region's pixels whose centres lie in a valid geometry, which is in full-resolution pixels.

    A centre on a shared border goes to just one of the neighbours. OpenCV and Pillow would grow each by half a pixel.
    """
    rings = shapely.get_rings(np.array(polygons_of(geometry), dtype=object))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points = points / region.downsample(frame) - 0.5
    edges = np.stack([points[:-1], points[1:]], axis=1)[ring[:-1] == ring[1:]]
    upward = edges[:, 0, 1] > edges[:, 1, 1]
    edges[upward] = edges[upward, ::-1]

    first_row, end_row = np.ceil(edges[:, :, 1]).clip(region.y, region.y + region.height).astype(np.intp).T
    counts = end_row - first_row
    rows = np.arange(counts.sum()) + np.repeat(first_row - (np.cumsum(counts) - counts), counts)
    x0, y0, x1, y1 = np.repeat(edges.reshape(-1, 4), counts, axis=0).T
    columns = np.ceil(x0 + (rows - y0) / (y1 - y0) * (x1 - x0)) - region.x

    # Every row crosses an even number of edges, so in reading order the crossings switch the mask on and off.
    switches = np.sort((rows - region.y) * region.width + columns.clip(0, region.width).astype(np.intp))
    run_lengths = np.diff(np.r_[0, switches, region.width * region.height])
    return np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths).reshape(region.height, region.width)


def tidy(mask: Mask, smallest_island_px: float, smallest_hole_px: float) -> Mask:
    """Remove specks and fill pinholes, in place. Contours need far less time and memory than a label image."""
    canvas = mask.view(np.uint8)
    contours, _ = cv2.findContours(canvas, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # OpenCV winds holes the other way round, which gives their area a positive sign.
    areas = [cv2.contourArea(contour, oriented=True) for contour in contours]
    for contour, area in zip(contours, areas, strict=True):
        if 0 < area < smallest_hole_px:
            cv2.fillPoly(canvas, [contour], 1)
    contours, _ = cv2.findContours(canvas, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        if -smallest_island_px < cv2.contourArea(contour, oriented=True) <= 0:
            cv2.fillPoly(canvas, [contour], 0)
    return mask


def nearest_label(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each pixel, the nearest label other than 0, and the distance to it."""
    if not labels.any():
        return labels, np.full(labels.shape, np.inf, np.float32)
    gaps, nearest = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest -= 1
    return labels[labels > 0].take(nearest), gaps


def block_sums(cells: NDArray[np.uint8], block: int) -> NDArray[np.float32]:
    """Of each square of `block` x `block` cells. The last row and column of squares may overhang."""
    padded = np.pad(cells, [(0, -side % block) for side in cells.shape])
    rows = padded.reshape(len(padded) // block, block, padded.shape[1]).sum(1, dtype=np.uint16)
    return np.asarray(sum(rows[:, first::block].astype(np.float32) for first in range(block)))
