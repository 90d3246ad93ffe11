"""Label images to polygons in a slide's full-resolution pixels."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.borders import Labels, Lines, as_points, simplify_borders, trace_borders
from sectio.geometry.frames import Frame, Mask, Region
from sectio.geometry.polygons import clean


def outline_labels(labels: Labels, region: Region, frame: Frame) -> dict[int, MultiPolygon]:
    """Outline each label above 0 of an image that lies on `region`.

    The outlines are valid, clipped to the frame, and within `TOLERANCE_PX` of the pixels' edges. They keep every hole
    and island, and neighbours share their border exactly. Pixels that touch only at a corner are separate parts.
    """
    if labels.shape != (region.height, region.width):
        raise ValueError(f"Labels of shape {labels.shape} do not lie on {region}.")
    step_x, step_y = region.downsample(frame)
    left, top = max(region.x, 0), max(region.y, 0)
    right, bottom = frame.width / step_x - left, frame.height / step_y - top
    columns, rows = (max(math.ceil(extent - 1e-6), 0) for extent in (right, bottom))
    inside = labels[top - region.y :, left - region.x :][:rows, :columns]
    borders = trace_borders(inside)
    if borders is None:
        return {}

    faces, face_labels = _faces(simplify_borders(borders, (right, bottom)))
    cropped = Region(left, top, inside.shape[1], inside.shape[0], region.um_per_px)
    outlines = {
        int(label): clean(cropped.to_frame(shapely.multipolygons(faces[face_labels == label]), frame))
        for label in np.unique(face_labels[face_labels > 0])
    }
    return {label: outline for label, outline in outlines.items() if not outline.is_empty}


def outline_mask(mask: Mask, region: Region, frame: Frame) -> MultiPolygon:
    """`outline_labels` for one label. An empty mask gives an empty outline."""
    return outline_labels(mask.astype(bool, copy=False), region, frame).get(1, MultiPolygon())


def _faces(lines: Lines) -> tuple[NDArray[np.object_], Labels]:
    """The polygons that the lines enclose, and the label of each."""
    linework = shapely.linestrings(lines.points.real, lines.points.imag, indices=lines.border)
    faces = shapely.get_parts(shapely.polygonize(linework))

    # A face takes the label on the inner side of its first edge.
    shells = shapely.get_exterior_ring(faces)
    starts = np.cumsum(counts := shapely.get_num_coordinates(shells)) - counts
    edges = as_points(shapely.get_coordinates(shells))[np.column_stack([starts, starts + 1])]
    vertices, ids = np.unique(lines.points, return_inverse=True)
    wanted = np.searchsorted(vertices, edges)

    joined = np.flatnonzero(lines.border[:-1] == lines.border[1:])
    keys = _edge_keys(np.column_stack([ids[joined], ids[joined + 1]]), len(vertices))
    order = np.argsort(keys)
    found = joined[order[np.searchsorted(keys, _edge_keys(wanted, len(vertices)), sorter=order)]]
    # With y pointing down, the inside of a ring that shapely calls counter-clockwise is on its right.
    on_right = (ids[found] == wanted[:, 0]) == shapely.is_ccw(shells)
    return faces, lines.sides[lines.border[found], on_right.astype(int)]


def _edge_keys(pairs: NDArray[np.intp], vertex_count: int) -> NDArray[np.intp]:
    return pairs.min(axis=1) * vertex_count + pairs.max(axis=1)
