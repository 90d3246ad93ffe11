"""A slide's result as a part of an output folder."""

from pathlib import Path

from PIL import Image

from sectio.exports.publishing import Draft
from sectio.geometry.frames import Region
from sectio.result import Result
from sectio.result.record import Record, Source, describe, load_result, write_outlines, write_record
from sectio.slides.slide import Slide

__all__ = ["add_record", "add_result", "load_result"]

CLOSE_UPS = 3
"""How many of the first foci get one."""
CLOSE_UP_MM = 0.8
_CLOSE_UP_PX = 640


def add_result(draft: Draft, result: Result, source: Source, slide: Slide, code_sha256: str = "") -> Record:
    with draft.part("outlines") as root:
        write_outlines(result, root / draft.folder)
        _write_close_ups(result, slide, root / draft.folder)
        record = describe(result, source, root / draft.folder).model_copy(update={"code_sha256": code_sha256})
    add_record(draft, record)
    return record


def add_record(draft: Draft, record: Record) -> None:
    with draft.part("record") as root:
        write_record(record, root / draft.folder)


def close_up_name(focus_number: int) -> str:
    return f"focus_{focus_number}.jpg"


def _write_close_ups(result: Result, slide: Slide, folder: Path) -> None:
    """The bare tissue around each focus's most suspicious point."""
    frame, foci, um_per_px = slide.frame, result.foci[:CLOSE_UPS], 1000 * CLOSE_UP_MM / _CLOSE_UP_PX
    regions = []
    for focus in foci:
        x, y = round(focus.x * frame.um_per_px_x / um_per_px), round(focus.y * frame.um_per_px_y / um_per_px)
        regions.append(Region(x - _CLOSE_UP_PX // 2, y - _CLOSE_UP_PX // 2, _CLOSE_UP_PX, _CLOSE_UP_PX, um_per_px))
    for focus, pixels in zip(foci, slide.read(regions), strict=True):
        Image.fromarray(pixels).save(folder / close_up_name(focus.number), quality=85)
