"""Errors that a user can act on. Each message is one line that names the cause."""

from typing import Any


class SectioError(Exception):
    """Shown to the user as it is, without a traceback."""


class SlideError(SectioError):
    """The slide is unreadable, not brightfield, or too large."""


class PixelSizeError(SlideError):
    """The slide's pixel size is missing or implausible."""


class ModelError(SectioError):
    """The model is unknown, damaged, or made for another task."""


class ResourceError(SectioError):
    """The device is absent, or memory or disk space would run out."""


def check_types(kind: Any, wanted: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, kind):
            raise SectioError(f"{name} must be {wanted}, not {value!r}.")
