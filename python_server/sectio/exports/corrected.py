from pathlib import Path
from unittest.mock import patch

from sectio.exports.outlines import Outlines


def outlines_from(objects, frame, keep_pen=False):  # type: ignore[no-untyped-def]
    with patch("sectio.exports.outlines.read_objects", return_value=objects):
        return Outlines.read(Path("The file"), frame, keep_pen)
