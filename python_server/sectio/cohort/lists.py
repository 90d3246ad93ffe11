"""A list of slides: a table with a column of paths, or just one path a line, perhaps with its pixel size."""

import os
import re
import unicodedata
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from sectio.errors import SectioError
from sectio.exports.publishing import locate
from sectio.slides.formats import SLIDE_SUFFIXES, is_url, redact
from sectio.tables import NO_VALUE, SEPARATOR, SLIDE_COLUMNS, NoHeaderError, Row, read_lines, read_table

Say = Callable[[str], None]
_ROOTED = re.compile(r"(~|\.{1,2})?/")


class Listed(NamedTuple):
    location: str
    """The path of a slide or folder, whether it exists or not, or a URL."""
    um_per_px: float | None
    columns: dict[str, str]
    """The further cells, `case` among them."""


def read_list(path: Path, say: Say) -> list[Listed]:
    """Says how it understood the list, and which lines it passed over."""
    lines = read_lines(path)
    try:
        table = read_table(path, SLIDE_COLUMNS)
        # Below a slide, a line such as "image" is a folder and not a header.
        if any(_has_slide_suffix(line.strip()) and line[0] != "#" for line in lines[: table.line - 1]):
            raise NoHeaderError
    except NoHeaderError:
        rows = _rows_without_header(path, lines, say)
        if any(row["um_per_px"] for row in rows):
            say(f"{path.name} has no header, so the numbers after its paths count as µm/px.")
    else:
        rows = [row for row in table.rows if not _is_comment(row["slide"], path)]
        roles = {"slide": "slides", "um_per_px": "pixel sizes", "case": "cases"}
        uses = [f"{roles[column]} from '{heading}'" for column, heading in table.used.items()]
        copied = f"; {', '.join(map(repr, table.others))} only copied to the tables" if table.others else ""
        say(f"{path.name}: {', '.join(uses)}{copied}.")
    if nameless := [str(row.line) for row in rows if not row["slide"]]:
        say(f"{path.name} names no slide in line {', '.join(nameless[:10])}{', ...' * (len(nameless) > 10)}.")

    listed, spellings = [], dict.fromkeys(NO_VALUE, "")
    for row in (row for row in rows if row["slide"]):
        columns = {redact(heading): redact(cell) for heading, cell in row.others.items()}
        if "case" in row.cells:
            case = unicodedata.normalize("NFC", " ".join(redact(row["case"]).split()))
            columns["case"] = spellings.setdefault(case.casefold(), case)
        listed.append(Listed(_locate(row["slide"], path), row.number("um_per_px"), columns))
    if not listed:
        raise SectioError(f"{path} lists no slide. Give one path a line, or a column headed 'slide'.")
    return listed


def _rows_without_header(path: Path, lines: list[str], say: Say) -> list[Row]:
    texts = {number: line.strip().rstrip(",;\t| ") for number, line in enumerate(lines, 1)}
    rows = [_row(path, number, text) for number, text in texts.items() if text and not _is_comment(text, path)]
    titles = list(takewhile(lambda row: not _is_slide(row["slide"], path) and not _ROOTED.match(row["slide"]), rows))
    rows = rows[len(titles) :]
    # Under a title that has cells, the second column might be a grade or an age.
    unsplit = (row["slide"] for row in rows if not os.path.lexists(_locate(row["slide"], path)))
    if not rows or any(row["um_per_px"] for row in rows) or any(map(SEPARATOR.search, unsplit)):
        for title in (title for title in titles if SEPARATOR.search(title["slide"])):
            raise title.error("head the column of paths 'slide', and any column of pixel sizes 'um_per_px'.")
    if titles and rows:
        say(f"{path.name}: '{titles[0]['slide']}' is no file or folder, so it counts as a title.")
    return rows


def _row(listing: Path, line: int, text: str) -> Row:
    """The line as a path and its pixel size, or else as a path, which may hold a separator itself."""
    for at in SEPARATOR.finditer(text):
        first, rest = text[: at.start()].strip().strip('"'), text[at.end() :]
        # A URL's query may hold commas and semicolons.
        if first and (_has_slide_suffix(first) if is_url(first) and at[0] in ",;" else _is_slide(first, listing)):
            row = Row(listing, line, {"slide": first, "um_per_px": rest.strip().strip('"')})
            if at[0] in re.sub('"[^"]*"', "", rest):
                raise row.error("a list with more than a path and a pixel size needs the heading 'slide'.")
            return row
    return Row(listing, line, {"slide": text.strip('"')})


def _is_slide(text: str, listing: Path) -> bool:
    return is_url(text) or _has_slide_suffix(text) or os.path.lexists(_locate(text, listing))


def _has_slide_suffix(text: str) -> bool:
    return text.lower().endswith(tuple(SLIDE_SUFFIXES))


def _is_comment(text: str, listing: Path) -> bool:
    """A file's name may start with # too."""
    return text.startswith("#") and not os.path.lexists(_locate(SEPARATOR.split(text)[0], listing))


def _locate(text: str, listing: Path) -> str:
    """A relative path starts from the list's folder, or else from the working folder."""
    if is_url(text):
        return text
    text = os.path.expanduser(text.strip('"'))  # noqa: PTH111 (Path.expanduser raises on a name such as "~old.svs")
    # Windows writes backslashes, and macOS splits an accent from its letter.
    spellings = [text, *(unicodedata.normalize(form, text.replace("\\", "/")) for form in ("NFC", "NFD"))]
    candidates = [locate(start, spelling) for start in (listing.parent, Path()) for spelling in spellings]
    return str(next(filter(os.path.lexists, candidates), candidates[0]))
