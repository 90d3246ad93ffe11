"""ASAP's annotation XML. Its polygons have no holes, so each class's holes form a group of their own."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import shapely
from shapely import MultiPolygon, Polygon

from sectio.exports.job import ExportJob
from sectio.geometry.polygons import clean, polygons_of, unite
from sectio.result.classes import TISSUE
from sectio.result.table import color_of

_HOLE_COLOR = "#000000"


def write_asap(job: ExportJob) -> None:
    result = job.result
    classes = {name: {name.rstrip("*"): result.geometry(name)} for name in result.classes}
    classes[TISSUE] = {f"Section {section.number}": section.geometry for section in result.sections}
    root = Element("ASAP_Annotations")
    annotations, groups = SubElement(root, "Annotations"), SubElement(root, "AnnotationGroups")
    for class_name, named in classes.items():
        placed = {name: job.uncropped(outline) for name, outline in named.items()}
        shells = [(name, part) for name, outline in placed.items() for part in outline.geoms]
        holes = [("Hole", hole) for hole in _holes(list(placed.values()))]
        group = class_name.rstrip("*")
        color = "#{:02x}{:02x}{:02x}".format(*color_of(class_name))
        _add_group(annotations, groups, group, color, shells)
        _add_group(annotations, groups, f"{group} holes", _HOLE_COLOR, holes)
    indent(root, "\t")
    ElementTree(root).write(job.new_file(job.name, "asap.xml"), encoding="utf-8", xml_declaration=True)


def _add_group(
    annotations: Element, groups: Element, group: str, color: str, members: list[tuple[str, Polygon]]
) -> None:
    if members:
        SubElement(SubElement(groups, "Group", Name=group, PartOfGroup="None", Color=color), "Attributes")
    for name, polygon in members:
        annotation = SubElement(annotations, "Annotation", Name=name, Type="Polygon", PartOfGroup=group, Color=color)
        coordinates = SubElement(annotation, "Coordinates")
        for order, (x, y) in enumerate(polygon.exterior.coords[:-1]):
            SubElement(coordinates, "Coordinate", Order=str(order), X=f"{x:.2f}", Y=f"{y:.2f}")


def _holes(outlines: list[MultiPolygon]) -> Iterator[Polygon]:
    """What must be taken from the filled outlines. It leaves out the islands, which would be erased with their hole."""
    parts = [part for outline in outlines for part in outline.geoms]
    holes = [MultiPolygon([Polygon(ring)]) for part in parts for ring in part.interiors]
    if holes:
        for hole in clean(unite(holes).difference(unite(outlines))).geoms:
            yield from _cut_open(hole)


def _cut_open(polygon: Polygon) -> Iterator[Polygon]:
    """The polygon in pieces that have no holes."""
    if not polygon.interiors:
        yield polygon
        return
    left, top, right, bottom = polygon.bounds
    hole_left, _, hole_right, _ = polygon.interiors[len(polygon.interiors) // 2].bounds
    cut = (hole_left + hole_right) / 2
    for half in (shapely.box(left, top, cut, bottom), shapely.box(cut, top, right, bottom)):
        for piece in polygons_of(polygon.intersection(half)):
            yield from _cut_open(piece)
