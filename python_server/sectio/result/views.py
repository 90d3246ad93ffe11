"""A result as researchers look at it: in a notebook, as a GeoDataFrame, and in LazySlide."""

import base64
import io
import math
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapely.affinity import translate

from sectio.errors import SectioError
from sectio.result import Result
from sectio.result.flags import explain_flag
from sectio.result.geojson import FOCUS_KEY, annotations_of
from sectio.result.pictures import digits, draw_overview
from sectio.result.table import NOT_SCORED_KEY, SECTION_KEY, measurements_of, values

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from wsidata import WSIData

_MOST_ROWS = 30


def notebook_html(result: Result) -> str:
    """The outlined slide, why it needs a look, and its sections."""
    picture = io.BytesIO()
    draw_overview(result).save(picture, "JPEG", quality=85)
    source = "data:image/jpeg;base64," + base64.b64encode(picture.getvalue()).decode()

    sections = result.sections[:_MOST_ROWS]
    numbers = [values(section, "section") for section in sections]
    columns = [each for each in measurements_of("section") if any(each.key in row for row in numbers)]
    kinds = ["Core"] if result.microarray else ["Piece", "Best"] * (len(result.pieces) < len(result.sections))
    rows = [["Section", *kinds, *(f"{each.section_name or each.name} {each.unit}" for each in columns)]]
    for section, row in zip(sections, numbers, strict=True):
        facts = {"Core": section.core or "", "Piece": str(section.piece), "Best": "yes" if section.best else "no"}
        measured = (digits(row[each.key]) if each.key in row else "" for each in columns)
        rows.append([str(section.number), *(facts[kind] for kind in kinds), *measured])
    table = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)

    notes = [f"And {len(result.sections) - _MOST_ROWS} more sections."] * (len(result.sections) > _MOST_ROWS)
    notes += [*(text for flag in result.flags for text in explain_flag(flag, result)), *result.notices]
    return (
        f'<img src="{source}" alt="The outlined slide" style="max-width: 100%; max-height: 700px">'
        f"<table>{table * bool(sections)}</table>" + "".join(f"<p>{escape(note)}</p>" for note in notes)
    )


def geodataframe(result: Result) -> "GeoDataFrame":
    """It has no coordinate system: read from GeoJSON, the pixels would be taken for longitude and latitude."""
    try:
        from geopandas import GeoDataFrame
    except ImportError:
        raise SectioError("to_geopandas needs geopandas. Install it with: pip install geopandas") from None

    annotations = list(annotations_of(result))
    objects = [found for found, _ in annotations]
    columns: dict[str, list[object]] = {
        "classification": [found.class_name for found in objects],
        "name": [found.name for found in objects],
        "section": [found.metadata.get(SECTION_KEY) for found in objects],
        "focus": [found.metadata.get(FOCUS_KEY) for found in objects],
        "not_scored": [found.metadata.get(NOT_SCORED_KEY) for found in objects],
    }
    sections = {str(section.number): section for section in result.sections}
    for fact in ("piece", "best", "core"):
        columns[fact] = [getattr(sections.get(found.metadata.get(SECTION_KEY, "")), fact, None) for found in objects]
    for each in dict.fromkeys(each for _, numbers in annotations for each in numbers):
        columns.setdefault(each.column, [numbers.get(each) for _, numbers in annotations])
    table = GeoDataFrame(columns, geometry=[found.geometry for found in objects])
    return table.astype({"section": "Int64", "focus": "Int64", "piece": "Int64", "best": "boolean"})


def wsidata_of(
    result: Result, slide: str | PathLike[str] | None, best_only: bool, options: dict[str, Any]
) -> "WSIData":
    """LazySlide wants one polygon to a row, in the file's uncropped level 0."""
    try:
        from geopandas import GeoDataFrame
        from wsidata import open_wsi
        from wsidata.io import add_shapes
    except ImportError:
        raise SectioError("to_wsidata needs wsidata. Install it with: pip install lazyslide") from None

    frame, path = result.frame, Path(slide or result.source.path)
    if not path.is_file():
        raise SectioError("LazySlide needs the slide as a local file. Give its path, as in to_wsidata('slide.svs').")
    rows = [
        (each.number, each.piece, each.best, each.core or "", part)
        for each in result.sections
        if each.best or not best_only
        for part in translate(result.usable(each), frame.origin_x, frame.origin_y).geoms
    ]
    if not rows:
        # Given no tissues, LazySlide would tile the glass.
        raise SectioError(f"{path.name} has no usable tissue to hand to LazySlide.")
    wsi = open_wsi(path, **options)
    if (frame.width, frame.height) not in (tuple(wsi.properties.bounds[2:]), tuple(wsi.properties.shape[::-1])):
        wsi.close()
        raise SectioError(f"As wsidata opens it, {path.name} differs in size from the slide that was segmented.")
    wsi.set_mpp(math.sqrt(frame.um_per_px_x * frame.um_per_px_y))
    tissues = GeoDataFrame(rows, columns=["section", "piece", "best", "core", "geometry"])
    add_shapes(wsi, "tissues", tissues.assign(tissue_id=range(len(rows))))
    return wsi
