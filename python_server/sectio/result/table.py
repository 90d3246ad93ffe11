"""The classes, measurements and flags that users see. They are data, in table.json, which the extension reads too.

A measurement's `key` is the name of an attribute: of a `Result`, a `Section` or a `Focus`, or, with `"tumor": true`, of
the `TumorScores` of the first two. Its entry in the table takes it to result.json, the tables, the report and QuPath.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from importlib.resources import files
from typing import Any, Literal, TypeVar

Color = tuple[int, int, int]
Level = Literal["slide", "section", "focus"]
Measured = TypeVar("Measured")

SECTION_KEY = "sectio.section"
"""The metadata key of an object's section number."""
NOT_SCORED_KEY = "sectio.not_scored"


@dataclass(frozen=True)
class Measurement:
    key: str
    label: str
    """In QuPath and GeoJSON."""
    column: str
    of: tuple[Level, ...]
    summary: Literal["sum", "max", "share"]
    """How parts make up their whole. A share is the area of the class `part` over that of the classes `whole`."""
    tumor: bool = False
    """Whether it exists only with tumor scoring."""
    part: str = ""
    whole: tuple[str, ...] = ()
    needs_cut_off: bool = False
    """Whether it exists only where the score reaches the cut-off."""
    name: str = ""
    """With `unit`, for people to read, where it is not the label."""
    unit: str = ""
    section_name: str = ""
    """Where a section's number means something other than the slide's."""

    def __hash__(self) -> int:
        return hash(self.key)


@dataclass(frozen=True)
class Flag:
    label: str
    text: str
    mm2: float = 0.0
    """With `share`, the threshold of a flag that follows from the numbers."""
    share: float = 0.0


def _measurement(entry: dict[str, Any]) -> Measurement:
    frozen = {name: tuple(value) if isinstance(value, list) else value for name, value in entry.items()}
    return build(Measurement, {"name": entry["label"]} | frozen)


def build(kind: type[Measured], given: Mapping[str, Any], **more: Any) -> Measured:
    """A dataclass from those of the given values that it has fields for: the inverse of `values`."""
    known = (each for each in fields(kind) if each.name in given)  # type: ignore[arg-type]
    return kind(
        **{each.name: round(given[each.name]) if each.type is int else given[each.name] for each in known} | more
    )


_TABLE = json.loads(files(__package__).joinpath("table.json").read_bytes())

COLORS: dict[str, Color] = {entry["name"]: tuple(entry["color"]) for entry in _TABLE["classes"]}
MARKS = tuple(entry["name"] for entry in _TABLE["classes"] if entry["role"] == "mark")
MEASUREMENTS = {entry["key"]: _measurement(entry) for entry in _TABLE["measurements"]}
FLAGS = {entry["key"]: build(Flag, entry) for entry in _TABLE["flags"]}
"""The most urgent first."""


def color_of(class_name: str) -> Color:
    return COLORS.get(class_name) or tuple(_TABLE["other_color"])


def is_mark(class_name: str) -> bool:
    """Marks are not usable tissue. Their names end in a star, which makes QuPath leave them out of its analyses."""
    return class_name.endswith("*")


@lru_cache(maxsize=1024)
def class_area(class_name: str) -> Measurement:
    """The area of any class, listed or not: `Blur*` has the label "Blur area mm^2" and the column blur_area_mm2."""
    rule, name = _TABLE["class_area"], class_name.rstrip("*")
    column = rule["column"].format(name.lower().replace(" ", "_"))
    named = {"key": class_name, "label": rule["label"].format(name), "column": column, "name": name}
    return _measurement(rule | named | {"of": ["slide", "section"], "tumor": not is_mark(class_name)})


def measurements_of(level: Level) -> Iterable[Measurement]:
    return (measurement for measurement in MEASUREMENTS.values() if level in measurement.of)


def values(measured: Any, level: Level) -> dict[str, float]:
    """The listed measurements of a result, a section or a focus, by key. Only the numbers that exist."""
    found = {
        each.key: getattr(measured.tumor if each.tumor and level != "focus" else measured, each.key, None)
        for each in measurements_of(level)
    }
    return {key: value for key, value in found.items() if value is not None}


def class_areas(measured: Any) -> Mapping[str, float]:
    """The areas in a result or a section, by class name: its marks but for pen, then its tissue classes."""
    return {**measured.mark_areas_mm2, **(measured.tumor.class_areas_mm2 if measured.tumor else {})}


def measure(measured: Any, level: Level) -> dict[Measurement, float]:
    """`values` and `class_areas` together."""
    areas = {} if level == "focus" else class_areas(measured)
    listed = {MEASUREMENTS[key]: value for key, value in values(measured, level).items()}
    return listed | {class_area(name): area for name, area in areas.items()}
