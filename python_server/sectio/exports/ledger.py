"""A hidden file in each slide's folder that lists what Sectio wrote, so that it never replaces anything else."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

LEDGER = ".sectio.json"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def locate(folder: Path, name: str) -> Path:
    """The path of a file that the ledger in `folder` names."""
    return Path(os.path.normpath(folder.absolute() / name))


class Part(BaseModel, frozen=True):
    """Files that are written and replaced together, such as one export's."""

    settings: str = ""
    files: dict[str, str]
    """Each file's SHA-256, by its path from the ledger's folder."""


class Ledger(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    parts: dict[str, Part] = {}
    unsettled: tuple[Part, ...] = ()
    """The old and the new files of a replacement that has not finished. Either may be on disk."""

    @classmethod
    def read(cls, folder: Path) -> Ledger:
        """Empty if it is missing or unreadable, which errs on the safe side: no file then counts as Sectio's."""
        try:
            return cls.model_validate(json.loads((folder / LEDGER).read_bytes()))
        except (OSError, ValueError):
            return cls()

    def write(self, folder: Path) -> None:
        draft = folder / f"{LEDGER}.new"
        with draft.open("wb") as file:
            file.write(json.dumps(self.model_dump(), indent=1, sort_keys=True).encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(folder / LEDGER)

    def names(self) -> set[str]:
        return {name for part in self._everything() for name in part.files}

    def has(self, folder: Path, part: str, settings: str) -> bool:
        """Whether `part` was written with these settings, and all its files are still there, edited or not."""
        written = self.parts.get(part)
        if written is None or written.settings != settings:
            return False
        return all(locate(folder, name).exists() for name in written.files)

    def may_replace(self, folder: Path, name: str) -> bool:
        """Whether the file is absent, or exactly as Sectio wrote it."""
        path = locate(folder, name)
        if not os.path.lexists(path):
            return True
        digests = {part.files[name] for part in self._everything() if name in part.files}
        return bool(digests) and path.is_file() and sha256_of(path) in digests

    def _everything(self) -> tuple[Part, ...]:
        return (*self.parts.values(), *self.unsettled)
