"""Users' tables as people and spreadsheets save them: any separator, a title above the header, decimal commas.

A column counts only under one of the headings that the caller lists. Nothing is guessed from a heading's parts.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer

from sectio.errors import SectioError

Headings = Mapping[str, Sequence[str]]
"""The headings that each column may have. Case, spaces and punctuation do not count, and the earlier one wins."""

SLIDE_HEADINGS = ("path", "slide path", "file path", "file", "filename", "slide", "image")
CASE_HEADINGS = ("case", "case id")
PIXEL_SIZE_HEADINGS = ("um_per_px", "µm/px", "mpp", "pixel size", "pixel size (µm)", "pixel size (µm/px)")
SLIDE_COLUMNS = {"slide": SLIDE_HEADINGS, "um_per_px": PIXEL_SIZE_HEADINGS, "case": CASE_HEADINGS}
NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
"""In lower case."""
MAX_MEGABYTES = 50

_MOST_TITLE_LINES = 30
SEPARATOR = re.compile(r"[,;\t|]")
_NUMBER = re.compile(r"(\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(?:[uμ]m(?:\s*/\s*(?:px|pixel))?)?")


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: Mapping[str, str]
    """By the name of each listed column that the table has."""
    others: Mapping[str, str] = field(default_factory=dict)
    """The further cells, by their heading as it was typed."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        text = unicodedata.normalize("NFKC", self[column]).lower()
        if text in NO_VALUE:
            return None
        if not (match := _NUMBER.fullmatch(text)):
            raise self.error(f"{column} must be a number such as 0.5, or empty, not '{self[column]}'.")
        return float(match[1].replace(",", "."))

    def error(self, message: str) -> SectioError:
        return SectioError(f"{self.path}, line {self.line}: {message}")


@dataclass(frozen=True)
class Table:
    line: int
    """The header's."""
    used: Mapping[str, str]
    """The heading, as it was typed, of each listed column that the table has."""
    others: Sequence[str]
    """The further headings."""
    rows: Sequence[Row]


class NoHeaderError(SectioError):
    """No line near the top has a heading of the first column."""


def read_table(path: Path, headings: Headings) -> Table:
    """The rows under the first line that has a heading of the first column. The other columns are optional."""
    lines = read_lines(path)
    start, separator = _find_header(path, lines, next(iter(headings.values())))
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        (_, header), *body = ((start + reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    except csv.Error as error:
        raise SectioError(f"{path}, line {start + reader.line_num}: {error}. Is a quote left open?") from error

    keys = [_key(heading) for heading in header]
    places = {}
    for column, names in headings.items():
        if key := next((key for key in map(_key, names) if key in keys), None):
            places[column] = keys.index(key)
            if keys.count(key) > 1:
                raise Row(path, start + 1, {}).error(f"two columns are headed '{header[places[column]]}'. Rename one.")
    others: dict[str, int] = {}
    for place, heading in enumerate(header):
        if heading and place not in places.values():
            others[f"{heading} ({place + 1})" if heading in others else heading] = place

    rows = []
    for line, cells in body:
        if not any(cells) or cells[: len(header)] == header or cells[0].startswith("# "):
            continue
        cells += [""] * (len(header) - len(cells))
        row = Row(path, line, *({name: cells[place] for name, place in each.items()} for each in (places, others)))
        if any(cells[len(header) :]):
            raise row.error("it has more cells than the header. Put quotes around a value that holds a separator.")
        if any("\n" in cell for cell in cells) and '"' not in lines[line - 1]:
            raise row.error("a quote above it was left open.")
        rows.append(row)
    return Table(start + 1, {column: header[place] for column, place in places.items()}, list(others), rows)


def read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise SectioError(f"{path} is over {MAX_MEGABYTES} MB, which is too large for a table.")
        text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9).best()
    except OSError as error:
        raise SectioError(f"{path} cannot be read: {error.strerror}.") from error
    if text is None or "\0" in str(text):
        raise SectioError(f"{path} is not text. Save it as 'CSV UTF-8'.")
    return list(io.StringIO(str(text), newline=None))


def _find_header(path: Path, lines: Sequence[str], names: Sequence[str]) -> tuple[int, str]:
    """The header's index, and the separator that stands beside the wanted heading."""
    keys = set(map(_key, names))
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        separators = SEPARATOR.findall(line)
        for place, cell in enumerate(SEPARATOR.split(line)):
            if _key(cell) in keys:
                # A table of one column has none, and its cells may hold commas.
                return index, separators[min(place, len(separators) - 1)] if separators else "\x1f"
    raise NoHeaderError(f"{path} needs a header row with a column headed {' or '.join(map(repr, names))}.")


def _key(heading: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", heading).casefold().replace("μ", "u")))
