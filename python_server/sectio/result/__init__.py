"""What the pipeline returns. Geometry is in the slide's full-resolution pixels, as QuPath counts them."""

from dataclasses import dataclass, field

from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Frame
from sectio.models.card import ModelIdentity
from sectio.options import Options
from sectio.result.scores import ClassRegion, TumorScores


@dataclass(frozen=True)
class Section:
    """One cut through one piece of tissue, with all its fragments."""

    number: int
    """From 1, in reading order."""
    geometry: MultiPolygon
    area_mm2: float
    fragments: int
    """Counted before pen is cut out."""
    pen_area_mm2: float
    """The section's tissue that lies under pen."""
    fixed_id: str | None = None
    """The caller's id, if the caller supplied this outline."""
    tumor: TumorScores | None = None
    regions: tuple[ClassRegion, ...] = ()
    """At most one for each tissue class, inside `geometry`."""


@dataclass(frozen=True)
class Result:
    frame: Frame
    options: Options
    models: tuple[ModelIdentity, ...]
    sections: tuple[Section, ...]
    """Empty for a slide with no tissue."""
    pen: MultiPolygon
    """On glass or over tissue."""
    dropped_sections: int = 0
    """How many were smaller than `options.min_section_mm2`."""
    uncertain_fraction: float = 0.0
    """The area on which the network could not decide, over the tissue's area."""
    tumor: TumorScores | None = None
    """For the whole slide. None unless tumor scoring was chosen."""
    notices: tuple[str, ...] = ()
    """What the user should know about this run, such as a fallback to the CPU."""
    thumbnail: RGB | None = field(default=None, repr=False, compare=False)
    """The whole frame with square pixels, at most 2,000 on its long side."""

    @property
    def tissue_area_mm2(self) -> float:
        return sum(section.area_mm2 for section in self.sections)

    @property
    def pen_area_mm2(self) -> float:
        return self.frame.area_mm2(self.pen)
