"""The libraries that the jar pins for the engine must keep up with pyproject.toml. `gradle pinEngine` renews them."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PINS = ROOT / "qupath_extension/client/src/main/resources/qupath/ext/sectio/client/engine/requirements.txt"
DECLARED = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
NEEDED = [need for need in DECLARED if not need.marker or need.marker.evaluate({"python_version": "3.11"})]


@pytest.mark.parametrize("need", NEEDED, ids=str)
def test_each_dependency_is_pinned_to_a_version_that_it_allows(need):
    pins = dict(line.split("==") for line in PINS.read_text("utf-8").splitlines() if not line.startswith("#"))

    assert pins[canonicalize_name(need.name)] in need.specifier
