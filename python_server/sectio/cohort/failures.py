"""Any failure on a slide, as one line for its row in the tables."""

import errno
import traceback
from pathlib import Path

from sectio.errors import ResourceError, SectioError


class DiskFullError(ResourceError):
    """Ends the run, since every later slide would fail too."""


class UnexpectedError(SectioError):
    """May have spoilt its process, as a CUDA error does."""


def explain(error: Exception) -> SectioError:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, DiskFullError) or getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return DiskFullError("The disk is full. Finished slides are kept: free some space, and run this again.")
        cause = cause.__cause__
    text = " ".join(str(error).splitlines())
    if isinstance(error, SectioError | OSError):
        return SectioError(text)
    if isinstance(error, MemoryError):
        return SectioError("Memory ran out. Try fewer --jobs.")
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}, line {place.lineno}"
    return UnexpectedError(f"Unexpected {type(error).__name__} in {where}: {text}")
