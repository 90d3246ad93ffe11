import os
import subprocess
import sys

import pytest

import sectio


@pytest.mark.parametrize("arguments", [["--help"], ["segment", "--help"]])
def test_help_loads_nothing_heavy(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sectio", *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "shapely", "grpc", "cv2"}
    assert "Usage" in done.stdout


def test_version():
    printed = subprocess.check_output([sys.executable, "-m", "sectio", "--version"], text=True)
    assert printed == f"Sectio {sectio.__version__}\n"


@pytest.mark.parametrize("encoding", ["cp932", "ascii"])
def test_help_prints_in_a_code_page_that_lacks_its_letters(encoding):
    environment = os.environ | {"PYTHONIOENCODING": encoding, "COLUMNS": "200"}
    printed = subprocess.check_output([sys.executable, "-m", "sectio", "segment", "--help"], env=environment)
    assert "The pixel size in um." in printed.decode(encoding)
