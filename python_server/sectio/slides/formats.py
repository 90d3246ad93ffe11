"""Which files are slides, which files belong together, and slides at URLs. Quick to import."""

from __future__ import annotations

import os
import re
import string
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard
from urllib.parse import quote

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

DICOM_SUFFIXES = frozenset({".dcm", ".dicom"})
READ_SUFFIXES = (
    frozenset({".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi", ".avs"})
    | {".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".qptiff", ".png", ".jpg", ".jpeg"}
    | DICOM_SUFFIXES
)
QUPATH_SUFFIXES = frozenset({".vsi", ".nd2", ".lif", ".zvi", ".oir", ".ims", ".afi", ".zarr", ".jp2", ".jpx", ".bmp"})
"""Images that only QuPath opens."""
CLOSED_SUFFIXES = frozenset({".isyntax", ".i2syntax", ".kfb", ".sdpc", ".mdsx", ".tmap", ".tron", ".zyp", ".ibl"})
"""Slides that only their makers' software opens."""
SLIDE_SUFFIXES = READ_SUFFIXES | QUPATH_SUFFIXES | CLOSED_SUFFIXES
"""In lower case. Those that cannot be read count too, so that such a slide fails and is not passed over."""

_SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir")
_WHOLE_SLIDE_SOP_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"
# One letter is a Windows drive.
_SCHEME = r"[a-zA-Z][a-zA-Z0-9+]+://"
_URL = re.compile(rf"({_SCHEME})(?:[^/?#\s]*@)?([^?#\n]*)(?:[?#]\S*)?")
_SLIDE_NAME = re.compile(rf"(?i)({'|'.join(map(re.escape, SLIDE_SUFFIXES))})(?![\w-]|\.\w)")
_PATIENCE_S = 60


def walk_slides(folder: Path) -> Iterator[Path | OSError]:
    """The file to open for each slide under a folder, and the error of each subfolder that cannot be listed.

    A folder's own slides come before its subfolders', both sorted. Hidden files and the system's folders are left out.
    """
    waiting, visited = [folder], set()
    while waiting:
        folder = waiting.pop()
        try:
            real = os.path.realpath(folder)
        except OSError:  # As on some of Windows's network and RAM disks.
            real = str(folder)
        if real in visited:
            continue
        visited.add(real)
        try:
            entries = {path for path in folder.iterdir() if path.name[0] != "." and path.name not in _SYSTEM_FOLDERS}
        except OSError as error:
            yield error
            continue
        # Unlike Path.is_dir, this does not raise where access is denied.
        folders = {path for path in entries if os.path.isdir(path) and path.suffix.lower() != ".zarr"}  # noqa: PTH112
        files = {path for path in entries - folders if path.suffix.lower() in SLIDE_SUFFIXES}
        parts = {part for file in files for part in slide_files(file)[1:]}
        yield from sorted(files - parts)
        waiting += sorted(folders - set(map(_data_folder, files)), reverse=True)


def slide_files(path: Path) -> list[Path]:
    """All files of the slide at `path`, first the one to open.

    `path` may also be an MRXS slide's data folder, any file of a DICOM series, or a folder of one such series.
    """
    try:
        if path.is_dir():
            for file in path.parent.iterdir():
                if _data_folder(file) == path:
                    return slide_files(file)
            series = {files[0]: files for files in _dicom_series_in(path).values()}
            return list(series.popitem()[1] if len(series) == 1 else [path])
        if folder := _data_folder(path):
            return [path, *sorted(file for file in folder.rglob("*") if file.is_file())]
        if path.suffix.lower() in {".vms", ".vmu"}:
            lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
            named = {line.partition("=")[2].strip() for line in lines}
            return [path, *sorted(file for file in path.parent.iterdir() if file.name in named and file != path)]
        if path.suffix.lower() in DICOM_SUFFIXES:
            return list(_dicom_series_in(path.parent).get(path, [path]))
    except OSError:
        pass  # Opening the slide reports it.
    return [path]


def _data_folder(file: Path) -> Path | None:
    name = {".mrxs": file.stem, ".vsi": f"_{file.stem}_"}.get(file.suffix.lower())
    return file.with_name(name) if name else None


def _dicom_series_in(folder: Path) -> dict[Path, list[Path]]:
    """For each whole-slide DICOM file in a folder, the files of its series, the largest first."""
    return _group_by_series(folder, tuple(os.listdir(folder)), folder.stat().st_mtime_ns)  # noqa: PTH208


@lru_cache(maxsize=16)
def _group_by_series(folder: Path, names: tuple[str, ...], _version: int) -> dict[Path, list[Path]]:
    """Cached, because each of the thousands of slides that may share a folder asks about all its files."""
    files = [folder / name for name in names if name.lower().endswith(tuple(DICOM_SUFFIXES))]
    series: dict[str, list[Path]] = {}
    for file in sorted(filter(Path.is_file, files), key=lambda file: (-file.stat().st_size, file)):
        if uid := _series_uid(file):
            series.setdefault(uid, []).append(file)
    return {file: members for members in series.values() for file in members}


def _series_uid(path: Path) -> str | None:
    from pydicom.filereader import read_partial
    from pydicom.tag import Tag

    try:
        with path.open("rb") as file:
            header = read_partial(file, stop_when=lambda tag, *_: tag > Tag("SeriesInstanceUID"))
        return str(header.SeriesInstanceUID) if header.SOPClassUID == _WHOLE_SLIDE_SOP_CLASS else None
    except Exception:  # Damage shows as many kinds of error. Opening the file as a slide reports it.
        return None


def is_url(location: object) -> TypeGuard[str]:
    return isinstance(location, str) and re.match(_SCHEME, location) is not None


def redact(text: str) -> str:
    """The text with its URLs stripped of what may be secret: user, password, query, fragment and keys in the path."""
    parts = re.split(rf"(?<![a-zA-Z0-9+])(?<![?&=])(?={_SCHEME})", text)
    return "".join(_URL.sub(lambda url: url[1] + _without_keys(url[1], url[2]), part) for part in parts)


def _without_keys(scheme: str, rest: str) -> str:
    """Links that are shared carry their key as a folder, or in place of a file's name, and it may look like any word.

    So each such part of a web address becomes a short hash, which still tells slides apart.
    """
    if not scheme.lower().startswith("http"):
        return rest
    parts = re.sub(r";[^/\s]*=[^/\s]*", "", rest).split("/")
    for index, part in enumerate(parts[1:], start=1):
        # After a space, a short part is more likely the message that follows the URL, such as "µm/px".
        least = 9 if any(" " in earlier for earlier in parts[:index]) else 0
        if (key := re.match(rf"(?!~[0-9a-f]{{6}}\b)\S{{{least},}}\w", part)) and not _SLIDE_NAME.search(part):
            parts[index] = f"~{sha256(ascii(key[0]).encode()).hexdigest()[:6]}{part[key.end() :]}"
    return "/".join(parts)


def filesystem_of(url: str) -> tuple[AbstractFileSystem, str]:
    """fsspec's file system for a URL, and the path within it. HTTP follows the system's proxy settings."""
    import fsspec

    protocol, _, rest = url.partition("://")
    if protocol.lower() not in ("http", "https"):
        filesystem, path = fsspec.url_to_fs(url)
        return filesystem, path

    from aiohttp import ClientTimeout

    client = {"trust_env": True, "timeout": ClientTimeout(sock_connect=_PATIENCE_S, sock_read=_PATIENCE_S)}
    # A signature covers the URL as it is written, so only what cannot be sent is escaped.
    path = f"{protocol.lower()}://{quote(rest, safe=string.punctuation)}"
    return fsspec.filesystem("http", encoded=True, client_kwargs=client), path
