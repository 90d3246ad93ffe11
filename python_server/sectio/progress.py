"""How long jobs report progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes a stage's name and the finished fraction of that stage. Raising from it cancels the job."""


def ignore_progress(stage: str, fraction: float) -> None:
    """The `Progress` of a caller who does not watch."""
