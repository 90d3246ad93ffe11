"""Files reach an output folder whole or not at all, and never over a file that is not Sectio's own."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from sectio.errors import SectioError
from sectio.exports.ledger import Ledger, Part, locate, sha256_of
from sectio.exports.record import RECORD

STATE = ".sectio"
"""The hidden folder of an output folder: its lock, its unfinished files and the ledger of its tables."""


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

    def publish(self, drop_other_parts: bool = False) -> None:
        """Move the files into place. Raises `SectioError`, and changes nothing, if a user's file is in the way."""
        folder = self.out / self.folder
        try:
            check_replaceable(folder, self._names())
            if folder.exists():
                self._replace_in(folder, drop_other_parts)
            else:
                self._create(folder)
        finally:
            self.discard()

    def discard(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def _names(self) -> list[str]:
        """The record last: a folder that has one is whole."""
        names = [name for part in self.parts.values() for name in part.files]
        return sorted(names, key=lambda name: name == RECORD)

    def _create(self, folder: Path) -> None:
        Ledger(parts=self.parts).write(self._root / self.folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        (self._root / self.folder).rename(folder)
        self._move(name for name in self._names() if name.startswith("../"))

    def _replace_in(self, folder: Path, drop_other_parts: bool) -> None:
        old = Ledger.read(folder)
        kept = {name: part for name, part in old.parts.items() if name not in self.parts and not drop_other_parts}
        dropped = [part for name, part in old.parts.items() if name not in kept]
        new = Ledger(parts=kept | self.parts)
        Ledger(parts=kept, unsettled=(*old.unsettled, *dropped, *self.parts.values())).write(folder)
        if RECORD in self._names() and len(self._names()) > 1:
            (folder / RECORD).unlink(missing_ok=True)
        for name in old.names() - new.names():
            outdated = locate(folder, name)
            if outdated.is_relative_to(locate(self.out, ".")) and old.may_replace(folder, name):
                outdated.unlink(missing_ok=True)
                with suppress(OSError):
                    outdated.parent.rmdir()
        self._move(self._names())
        new.write(folder)

    def _move(self, names: Iterable[str]) -> None:
        for name in names:
            target = locate(self.out / self.folder, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            locate(self._root / self.folder, name).replace(target)


def _drafts(out: Path) -> Path:
    return out / STATE / "drafts"


def _flush_and_hash(path: Path) -> str:
    # A network disk may report that it is full only now, and a power cut must not leave a published file empty.
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    return sha256_of(path)
