"""The class and measurement names that users see, the same in GeoJSON and in QuPath."""

from sectio.result import Section
from sectio.result.scores import TumorScores

TISSUE = "Tissue"
PEN = "Pen*"
# Tumor, Stroma, Immune cells and Necrosis have QuPath's standard colours.
CLASS_COLORS = {
    TISSUE: (0, 160, 120),
    PEN: (0, 110, 255),
    "Tumor": (200, 0, 0),
    "Adenoma": (255, 140, 0),
    "Mucosa": (60, 120, 220),
    "Stroma": (150, 200, 150),
    "Submucosa": (210, 190, 140),
    "Muscle": (150, 90, 50),
    "Immune cells": (160, 90, 160),
    "Necrosis": (50, 50, 50),
    "Mucin": (110, 210, 220),
    "Blood": (240, 90, 140),
    "Fat": (240, 220, 70),
}
OTHER_CLASS_COLOR = (128, 128, 128)

SECTION_KEY = "sectio.section"
"""The metadata key of an object's section number."""
NOT_SCORED_KEY = "sectio.not_scored"

AREA = "Area mm^2"
FRAGMENTS = "Fragments"
PEN_AREA = "Pen area mm^2"
TUMOR_SCORE = "Tumor score"
TUMOR_STROMA_RATIO = "Tumor-stroma ratio"
LARGEST_FOCUS = "Largest tumor focus mm^2"


def section_measurements(section: Section) -> dict[str, float]:
    measurements = {AREA: section.area_mm2, FRAGMENTS: section.fragments, PEN_AREA: section.pen_area_mm2}
    return measurements | (tumor_measurements(section.tumor) if section.tumor else {})


def tumor_measurements(scores: TumorScores) -> dict[str, float]:
    """Only the numbers that exist."""
    measurements = {
        TUMOR_SCORE: scores.tumor_score,
        TUMOR_STROMA_RATIO: scores.tumor_stroma_ratio,
        LARGEST_FOCUS: scores.largest_focus_mm2,
        **{f"{name} area mm^2": area for name, area in scores.class_areas_mm2.items()},
    }
    return {name: value for name, value in measurements.items() if value is not None}
