"""The order in which sections are numbered."""

from collections.abc import Sequence

from shapely.geometry.base import BaseGeometry

Span = tuple[float, float]


def reading_order(geometries: Sequence[BaseGeometry]) -> list[int]:
    """Indices in rows from top to bottom, each from left to right.

    A row need not be level. Shapes stacked within a row, beside a taller one, are read downward. Empty ones come last.
    """
    bounds = {index: shape.bounds for index, shape in enumerate(geometries) if not shape.is_empty}
    order: list[int] = []
    for row in _bands({index: (box[1], box[3]) for index, box in bounds.items()}):
        for column in _bands({index: (bounds[index][0], bounds[index][2]) for index in row}):
            order += sorted(column, key=lambda index: bounds[index][1] + bounds[index][3])
    return order + [index for index in range(len(geometries)) if index not in bounds]


def _bands(spans: dict[int, Span]) -> list[list[int]]:
    """The longest spans found bands, and each other span joins the nearest band that holds its middle."""
    bands: dict[Span, list[int]] = {}
    for index, span in sorted(spans.items(), key=lambda item: (item[1][0] - item[1][1], item[1])):
        middle = sum(span) / 2
        holding = [(abs(sum(band) / 2 - middle), band) for band in bands if band[0] <= middle <= band[1]]
        bands.setdefault(min(holding)[1] if holding else span, []).append(index)
    return [bands[band] for band in sorted(bands, key=sum)]
