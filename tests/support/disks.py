"""A disk that really fills up: a small tmpfs that only one process has mounted."""

import shutil
import subprocess
from pathlib import Path

import pytest


def with_small_disk(folder, kilobytes):
    """What goes before a command, so that it finds such a disk at `folder`. Skips the test where none can be had."""
    folder.mkdir()
    prefix = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size={kilobytes}k none "$0" && exec "$@"', str(folder)]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this system lets no user mount a tmpfs")
    return prefix


def as_seen_by(process, folder):
    return Path(f"/proc/{process.pid}/root{folder}")
