"""A model's folder while it is being trained. Its checkpoints are resumed only by the very same run."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from sectio.errors import ModelError, SectioError
from sectio.models.folder import CARD

STATE = ".training"
_RUN = "run.json"


def check_free(out: Path) -> None:
    if (out / CARD).exists():
        raise ModelError(f"{out} already holds a model, and a model is never overwritten. Choose another name.")
    if out.exists() and not (out.is_dir() and ((out / STATE).is_dir() or not any(out.iterdir()))):
        raise SectioError(f"{out} exists and is not an empty folder. Choose another name for the model.")


@contextmanager
def workspace(out: Path, run: Mapping[str, object]) -> Iterator[Path]:
    """Yields the folder for checkpoints. It stays if the run is cut short with something to resume from."""
    check_free(out)
    state = out / STATE
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise SectioError(f"Another run is training {out}. Wait for it, or choose another name.") from None
    try:
        if has_checkpoint(state):
            _check_same_run(out, run)
        else:
            (state / _RUN).write_text(json.dumps(run), encoding="utf-8")
        yield state
    finally:
        lock.release()
        if (out / CARD).exists() or not has_checkpoint(state):
            shutil.rmtree(state, ignore_errors=True)
            with suppress(OSError):
                out.rmdir()


def has_checkpoint(state: Path) -> bool:
    return any(state.glob("*.pt"))


def digest(parts: Iterable[object]) -> str:
    """Of arrays by their content, and of anything else by its `repr`."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else ascii(part).encode())
    return hashed.hexdigest()


def _check_same_run(out: Path, run: Mapping[str, object]) -> None:
    earlier = {}
    with suppress(OSError, ValueError):
        earlier = json.loads((out / STATE / _RUN).read_bytes())
    if differing := [name for name, value in run.items() if earlier.get(name) != value]:
        raise SectioError(
            f"{out} holds an interrupted run that differs in: {', '.join(differing).replace('_', ' ')}. "
            "Repeat that run to resume it, or choose another name, or delete the folder."
        )
