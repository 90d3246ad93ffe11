"""result.json: the slide, the models, the options and every measurement. Geometry is in annotations.geojson."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from sectio.errors import SectioError
from sectio.geometry.frames import Frame
from sectio.options import Options
from sectio.result import ModelIdentity
from sectio.result.scores import TumorScores

RECORD = "result.json"
FORMAT_VERSION = 1


class Source(BaseModel, frozen=True):
    """The slide's file, as it was when it was segmented."""

    name: str
    """As in the tables: the file's name, under its subfolders."""
    path: str
    size_bytes: int
    """With the other files of a DICOM series or an MRXS slide."""
    modified_ns: int
    pixel_size_from: Literal["file", "override", "fallback"] = "file"


class SectionRecord(BaseModel, frozen=True):
    number: int
    area_mm2: float
    fragments: int
    pen_area_mm2: float
    tumor: TumorScores | None = None


class Record(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    sectio_version: str
    slide: Source
    frame: Frame
    models: tuple[ModelIdentity, ...]
    options: Options
    status: Literal["ok", "no tissue"]
    tissue_area_mm2: float
    pen_area_mm2: float
    dropped_sections: int
    uncertain_fraction: float
    tumor: TumorScores | None
    sections: tuple[SectionRecord, ...]
    notices: tuple[str, ...]
    annotations_sha256: str
    """Of the annotations.geojson that the measurements describe."""


def write_record(record: Record, folder: Path) -> None:
    (folder / RECORD).write_bytes(json.dumps(record.model_dump(), indent=2, allow_nan=False).encode() + b"\n")


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise SectioError(f"{path} was written by a newer Sectio. Update Sectio to read it.")
        return Record.model_validate(content)
    except OSError as error:
        raise SectioError(f"{path} cannot be read: {error.strerror}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise SectioError(f"{path} is damaged ({'.'.join(map(str, first['loc']))}: {first['msg']}).") from None
    except (ValueError, LookupError, TypeError) as error:
        raise SectioError(f"{path} is damaged, or is not a result of Sectio's.") from error
