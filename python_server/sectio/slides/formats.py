"""Which files are slides, and which files belong together. Quick to import."""

from functools import lru_cache
from pathlib import Path

PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg"})
DICOM_SUFFIXES = frozenset({".dcm", ".dicom"})
SLIDE_SUFFIXES = (
    frozenset({".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi", ".avs"})
    | {".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".qptiff"}
    | PICTURE_SUFFIXES
    | DICOM_SUFFIXES
)
"""In lower case."""

_WHOLE_SLIDE_SOP_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"


def dicom_series(path: Path) -> str | None:
    """The id of the series that a whole-slide DICOM file belongs to. None for any other file, or a damaged one."""
    if path.suffix.lower() not in DICOM_SUFFIXES or not path.is_file():
        return None
    status = path.stat()
    return _read_series(path.absolute(), (status.st_mtime_ns, status.st_size))


def companions(path: Path) -> list[Path]:
    """The other files that make up the slide at `path`."""
    suffix = path.suffix.lower()
    if suffix == ".mrxs":
        return sorted(file for file in path.with_suffix("").glob("*") if file.is_file())
    if suffix in {".vms", ".vmu"}:
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
        named = {line.partition("=")[2].strip() for line in lines}
        return sorted(file for file in path.parent.iterdir() if file.name in named and file != path)
    if series := dicom_series(path):
        return sorted(file for file in path.parent.iterdir() if file != path and dicom_series(file) == series)
    return []


def main_file(path: Path) -> Path:
    """The file to open for an MRXS data folder, or for a folder of one DICOM series. Any other path stays as it is."""
    if not path.is_dir():
        return path
    for file in path.parent.iterdir():
        if file.stem == path.name and file.suffix.lower() == ".mrxs":
            return file
    files = {series: file for file in sorted(path.iterdir()) if (series := dicom_series(file))}
    return files.popitem()[1] if len(files) == 1 else path


@lru_cache(maxsize=1 << 16)
def _read_series(path: Path, _version: tuple[int, int]) -> str | None:
    """Cached, because each slide in a folder asks about all the folder's files."""
    from pydicom.filereader import read_partial
    from pydicom.tag import Tag

    try:
        with path.open("rb") as file:
            header = read_partial(file, stop_when=lambda tag, *_: tag > Tag("SeriesInstanceUID"))
        return str(header.SeriesInstanceUID) if header.SOPClassUID == _WHOLE_SLIDE_SOP_CLASS else None
    except Exception:  # Damage shows as many kinds of error. Opening the file as a slide reports it.
        return None
