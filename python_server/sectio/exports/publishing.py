"""Files reach an output folder whole or not at all, and never over a file that is not Sectio's own.

A hidden ledger in each slide's folder lists what Sectio wrote there, and so may replace.
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from sectio.errors import SectioError
from sectio.result.storage import LEDGER, RECORD, sha256_of

STATE = ".sectio"
"""The hidden folder of an output folder: its lock, its unfinished files and the ledger of its tables."""
_OLD = ".replaced"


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
    def read(cls, folder: Path) -> "Ledger":
        """Empty if it is missing or unreadable, which errs on the safe side: no file then counts as Sectio's."""
        try:
            return cls.model_validate(json.loads((folder / LEDGER).read_bytes()))
        except (OSError, ValueError):
            return cls()

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f"{LEDGER}.new"
        with draft.open("wb") as file:
            file.write(json.dumps(self.model_dump(), indent=1, sort_keys=True).encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(folder / LEDGER)

    def names(self) -> set[str]:
        return {name for part in self._everything() for name in part.files}

    def may_replace(self, folder: Path, name: str) -> bool:
        """Whether the file is absent, or exactly as Sectio wrote it."""
        path = locate(folder, name)
        if not os.path.lexists(path):
            return True
        digests = {part.files[name] for part in self._everything() if name in part.files}
        with _naming_if_open(path):
            return bool(digests) and path.is_file() and sha256_of(path) in digests

    def _everything(self) -> tuple[Part, ...]:
        return (*self.parts.values(), *self.unsettled)


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """Be the only process that publishes into `out`. Clears what a killed run left unfinished.

    A folder that this created is removed again if nothing was published in it.
    """
    is_new = not out.exists()
    lock = FileLock(out / STATE / "lock")
    try:
        (out / STATE).mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise SectioError(f"Another run of Sectio is writing to {out}. Wait for it, or use another folder.") from None
    except OSError as error:
        raise SectioError(f"Results cannot be written to {out}: {error.strerror}.") from error
    try:
        shutil.rmtree(_drafts(out), ignore_errors=True)
        _drafts(out).mkdir(exist_ok=True)
        yield
    finally:
        shutil.rmtree(_drafts(out), ignore_errors=True)
        lock.release()
        with suppress(OSError):
            if is_new and list(out.iterdir()) == [out / STATE]:
                shutil.rmtree(out / STATE)
                out.rmdir()


def check_replaceable(folder: Path, names: Iterable[str]) -> None:
    ledger = Ledger.read(folder)
    for name in names:
        if not ledger.may_replace(folder, name):
            cause = "has been edited" if name in ledger.names() else "was not written by Sectio"
            raise SectioError(
                f"{locate(folder, name)} {cause}, so it is not replaced. Move it, or choose another output folder."
            )


@dataclass
class Draft:
    """One slide's new files. They wait in a hidden mirror of the claimed output folder until they are published."""

    out: Path
    folder: str
    """The slide's folder, as a path from `out`."""
    parts: dict[str, Part] = field(default_factory=dict)
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])

    @property
    def _root(self) -> Path:
        return _drafts(self.out) / self.id

    @contextmanager
    def part(self, name: str, settings: str = "") -> Iterator[Path]:
        """Yield the mirror of `out` to write into. The files written there replace the earlier part of this name."""
        self._root.mkdir(exist_ok=True)
        mirrored = self._root / self.folder
        mirrored.mkdir(parents=True, exist_ok=True)
        earlier = set(self._root.rglob("*"))
        try:
            yield self._root
            written = sorted(path for path in set(self._root.rglob("*")) - earlier if path.is_file())
            files = {Path(os.path.relpath(path, mirrored)).as_posix(): _flush_and_hash(path) for path in written}
        except BaseException:
            self.discard()
            raise
        self.parts[name] = Part(settings=settings, files=files)

    def publish(self) -> None:
        """Move the files into place. Raises `SectioError`, and changes nothing, if a user's file is in the way."""
        folder = self.out / self.folder
        try:
            check_replaceable(folder, self._names())
            self._replace_in(folder)
        finally:
            self.discard()

    def discard(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def _names(self) -> list[str]:
        """The record last: a folder that has one is whole."""
        names = [name for part in self.parts.values() for name in part.files]
        return sorted(names, key=lambda name: name == RECORD)

    def _replace_in(self, folder: Path) -> None:
        old = Ledger.read(folder)
        kept = {name: part for name, part in old.parts.items() if name not in self.parts}
        dropped = [part for name, part in old.parts.items() if name not in kept]
        new = Ledger(parts=kept | self.parts)
        outdated = [locate(folder, name) for name in sorted(old.names() - new.names()) if old.may_replace(folder, name)]
        outdated = [path for path in outdated if path.is_relative_to(locate(self.out, "."))]
        moves = [(locate(self._root / self.folder, name), locate(folder, name)) for name in self._names()]
        if len(moves) > 1 or outdated:
            # The old files step aside, the record first, so that they can return if one is open in another program.
            leaving = filter(os.path.lexists, [*(target for _, target in reversed(moves)), *outdated])
            moves = [*((path, self._root / STATE / _OLD / str(index)) for index, path in enumerate(leaving)), *moves]
        # Written now, so that a full disk cannot stop it once the files are in place.
        new.write(self._root / self.folder)
        Ledger(parts=kept, unsettled=(*old.unsettled, *dropped, *self.parts.values())).write(folder)
        try:
            _move_all(moves)
        except SectioError:
            old.write(folder)
            raise
        (self._root / self.folder / LEDGER).replace(folder / LEDGER)
        for path in outdated:
            with suppress(OSError):
                path.parent.rmdir()


def _move_all(moves: Iterable[tuple[Path, Path]]) -> None:
    """All of them, or none."""
    with ExitStack() as undo:
        for source, target in moves:
            with _naming_if_open(source if target.parent.name == _OLD else target):
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


@contextmanager
def _naming_if_open(path: Path) -> Iterator[None]:
    """Windows lets nobody move a file that another program has open."""
    try:
        yield
    except PermissionError as error:
        raise SectioError(
            f"{path} is open in another program, or is protected, so nothing was replaced. Close it, and run again."
        ) from error


def _drafts(out: Path) -> Path:
    return out / STATE / "drafts"


def _flush_and_hash(path: Path) -> str:
    # A network disk may report that it is full only now, and a power cut must not leave a published file empty.
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    return sha256_of(path)
