"""The optional table beside users' slides: each slide's case, whether it has tumor, and its pixel size."""

from dataclasses import dataclass
from pathlib import Path

from sectio.cohort.lists import SLIDE_HEADING
from sectio.cohort.spreadsheet import PIXEL_SIZE_HEADING, Row, read_table
from sectio.errors import SectioError
from sectio.training.findings import Findings, some

_COLUMNS = {
    "case": "case|caseid|casen.*|patient|patientid|patientn.*",
    "tumor": "tumou?r|hastumou?r|tumou?rpresent|tumou?ry.*|label|carcinoma|cancer",
    "um_per_px": PIXEL_SIZE_HEADING,
}
_YES = ("yes", "y", "true", "1", "1.0", "1,0", "tumor", "tumour", "carcinoma", "cancer", "malignant", "positive")
_NO = ("no", "n", "false", "0", "0.0", "0,0", "no tumor", "no tumour", "benign", "normal", "negative")
_ANSWERS = {**dict.fromkeys(_YES, True), **dict.fromkeys(_NO, False), **dict.fromkeys(("", "-", "na", "n/a"))}


@dataclass(frozen=True)
class SlideFacts:
    case: str = ""
    has_tumor: bool | None = None
    um_per_px: float | None = None


def read_slide_table(folder: Path, findings: Findings) -> list[tuple[Row, SlideFacts]]:
    """Of labels.csv, or else of the folder's only table. Each row names its slide in the column `slide`."""
    tables = sorted(
        file for file in folder.iterdir() if file.suffix.lower() in (".csv", ".tsv") and file.name[0] not in ".~"
    )
    tables = [file for file in tables if file.stem.lower() == "labels"] or tables
    if len(tables) > 1:
        names = some([file.name for file in tables])
        raise SectioError(f"{folder} holds several tables ({names}). Name the one with the labels labels.csv.")
    entries = []
    for table in tables:
        rows = read_table(table, {"slide": SLIDE_HEADING}, _COLUMNS)
        if rows and not rows[0].cells.keys() & _COLUMNS.keys():
            findings.notices.append(f"{table.name} is not used: it has no column case, tumor or um_per_px.")
            continue
        for row in rows:
            try:
                entries.append((row, _facts(row)))
            except SectioError as error:
                findings.problems.append(str(error))
    return entries


def _facts(row: Row) -> SlideFacts:
    answer = " ".join(row["tumor"].lower().split())
    if answer not in _ANSWERS:
        raise row.error(f"tumor must be yes, no or empty, not '{row['tumor']}'.")
    return SlideFacts(" ".join(row["case"].casefold().split()), _ANSWERS[answer], row.number("um_per_px"))
