"""Tables as people and spreadsheets save them: any separator, titles above the header, empty rows, decimal commas."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from sectio.errors import SectioError

PIXEL_SIZE_HEADING = (
    r".*um(per)?px|.*um(per)?pixels?|.*mpp[xy]?(um)?|.*micro.*pixels?|.*micro.*px|.*pixelsize.*|.*pixelwidth.*"
)
SEPARATORS = ",;\t|"
MAX_MEGABYTES = 50

_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
_NUMBER = re.compile(r"(\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(?:[uμ]m(?:\s*/\s*(?:px|pixel))?)?")

Line = tuple[int, list[str]]
"""A line's number and its cells."""


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        text = unicodedata.normalize("NFKC", self[column]).lower()
        if text in _NO_VALUE:
            return None
        if not (match := _NUMBER.fullmatch(text)):
            raise self.error(f"{column} must be a number such as 0.5, or empty, not '{self[column]}'.")
        return float(match[1].replace(",", "."))

    def error(self, message: str) -> SectioError:
        return SectioError(f"{self.path}, line {self.line}: {message}")


def read_table(path: Path, required: Mapping[str, str], optional: Mapping[str, str] | None = None) -> list[Row]:
    """The rows under the first line that has every required heading.

    Each column is given as regular expressions, joined by "|", over its heading's lower-case letters and digits.
    Where several headings match, the earlier expression wins.
    """
    rows = rows_under_header(path, read_splits(path), required, optional or {})
    if rows is None:
        raise SectioError(f"{path} needs a header row with the columns: {', '.join(required)}.")
    return rows


def read_splits(path: Path) -> list[list[Line]]:
    """The file's lines that hold something, as each of the separators would split them."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise SectioError(f"{path} is over {MAX_MEGABYTES} MB, which is too large for a table.")
        text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9).best()
        if text is None or "\0" in str(text):
            raise SectioError(f"{path} is not text. Save it as 'CSV UTF-8'.")
        return [list(_lines(str(text), separator)) for separator in SEPARATORS]
    except OSError as error:
        raise SectioError(f"{path} cannot be read: {error.strerror}.") from error
    except csv.Error as error:
        raise SectioError(f"{path} is not a table: {error}.") from error


def rows_under_header(
    path: Path, splits: Sequence[Sequence[Line]], required: Mapping[str, str], optional: Mapping[str, str]
) -> list[Row] | None:
    """None if there is no header. The header is the line, and the separator, with the most known headings."""
    patterns = {**required, **optional}
    candidates = [
        (len(columns), len(cells), -number, -_overflows(lines[index:]), which, index, columns)
        for which, lines in enumerate(splits)
        for index, (number, cells) in enumerate(lines[:30])
        if (columns := _find_columns(cells, patterns)).keys() >= required.keys()
    ]
    if not candidates:
        return None
    *_, which, index, columns = max(candidates, key=lambda candidate: candidate[:4])
    (header_line, header), *body = splits[which][index:]
    for column, places in columns.items():
        if len(places) > 1:
            headings = " and ".join(f"'{header[place]}'" for place in places)
            raise Row(path, header_line, {}).error(f"{headings} could each be the column {column}. Rename one.")
    rows = []
    for number, cells in body:
        row = Row(path, number, {column: "".join(cells[place : place + 1]) for column, (place,) in columns.items()})
        if any(cells[len(header) :]):
            raise row.error("it has more cells than the header. Put quotes around a value that holds a separator.")
        if cells != header:
            rows.append(row)
    return rows


def _overflows(lines: Sequence[Line]) -> int:
    """How many lines have more cells than the first."""
    return sum(any(cells[len(lines[0][1]) :]) for _, cells in lines)


def _lines(text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield reader.line_num, stripped


def _find_columns(cells: Sequence[str], patterns: Mapping[str, str]) -> dict[str, list[int]]:
    # A cell that still holds a separator between two words was split by the wrong one.
    headings = ["" if re.search(r"[,;\t|]\S", cell) else _plain(cell) for cell in cells]
    columns = {}
    for column, pattern in patterns.items():
        for alternative in pattern.split("|"):
            if places := [place for place, heading in enumerate(headings) if re.fullmatch(alternative, heading)]:
                columns[column] = places
                break
    return columns


def _plain(heading: str) -> str:
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", heading).lower().replace("μ", "u"))
