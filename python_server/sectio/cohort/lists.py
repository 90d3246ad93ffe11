"""A list of slides: a CSV or text file with one slide or folder a line, and perhaps its pixel size."""

import math
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from sectio.cohort.spreadsheet import PIXEL_SIZE_HEADING, Line, Row, read_splits, rows_under_header
from sectio.errors import SectioError
from sectio.slides.formats import SLIDE_SUFFIXES

LIST_SUFFIXES = (".csv", ".tsv", ".txt")
SLIDE_HEADING = ".*paths?|.*filenames?|(slide)?files?|slides?|wsi|images?|slidename|slideid|name"


def read_list(path: Path) -> list[tuple[Path, float | None]]:
    """Each listed path, whether it exists or not, with its µm/px. Lines that start with # are comments."""
    splits = [[line for line in lines if not _is_comment(line, path)] for lines in read_splits(path)]
    rows = rows_under_header(path, splits, {"slide": SLIDE_HEADING}, {"um_per_px": PIXEL_SIZE_HEADING})
    slide_lines = {number for lines in splits for number, cells in lines if any(map(_has_slide_suffix, cells))}
    # Below a slide, a line such as "images" is a folder and not a header.
    if rows is None or min(slide_lines, default=math.inf) < (rows[0].line if rows else math.inf):
        rows = _rows_without_header(path, splits)
    listed = [(_locate(row["slide"], path), row.number("um_per_px")) for row in rows if row["slide"]]
    if not listed:
        raise SectioError(f"{path} lists no slide. Give one path a line, or a column headed 'slide'.")
    return listed


def _rows_without_header(path: Path, splits: Sequence[list[Line]]) -> list[Row]:
    unsplit = [(number, [",".join(cells)]) for number, cells in splits[-1]]
    lines = max([*splits, unsplit], key=lambda lines: sum(_likelihood(cells[0], path) for _, cells in lines))
    rows: list[Row] = []
    unknown_header = None
    for number, cells in lines:
        row = Row(path, number, dict(zip(("slide", "um_per_px"), cells, strict=False)))
        if not rows and not _likelihood(cells[0], path):
            unknown_header = row if any(cells[1:]) else unknown_header
        elif unknown_header and any(cells[1:]):
            # The second column might be a grade or an age.
            raise unknown_header.error("head the column of paths 'slide', and any column of pixel sizes 'um_per_px'.")
        elif any(cells[2:]):
            raise row.error("a list with more than a path and a pixel size needs the headings 'slide' and 'um_per_px'.")
        else:
            rows.append(row)
    return rows


def _likelihood(text: str, listing: Path) -> int:
    """That the text is a whole path: 3 if it exists, 2 if it has a slide's suffix, 1 if it has folders."""
    if text and os.path.lexists(_locate(text, listing)):
        return 3
    return 2 if _has_slide_suffix(text) else int(text.startswith(("/", "./", "../", "~/")))


def _has_slide_suffix(text: str) -> bool:
    return text.lower().endswith(tuple(SLIDE_SUFFIXES))


def _is_comment(line: Line, listing: Path) -> bool:
    first = line[1][0]
    return first.startswith("#") and (first.startswith("# ") or _likelihood(first, listing) < 2)


def _locate(text: str, listing: Path) -> Path:
    """A relative path starts from the list's folder, or else from the working folder."""
    text = os.path.expanduser(text)  # noqa: PTH111 (Path.expanduser raises on a name such as "~old.svs")
    # Windows writes backslashes, and macOS splits an accent from its letter.
    spellings = [text, *(unicodedata.normalize(form, text.replace("\\", "/")) for form in ("NFC", "NFD"))]
    candidates = [start / spelling for start in (listing.parent, Path()) for spelling in spellings]
    return next(filter(os.path.lexists, candidates), candidates[0])
