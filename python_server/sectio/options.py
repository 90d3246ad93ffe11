"""What a user chooses for one run."""

import math
from dataclasses import dataclass

from sectio.errors import SectioError


@dataclass(frozen=True)
class Options:
    model: str = "tissue"
    """The tissue model's name or folder."""
    tumor_model: str | None = None
    """The tumor model's name ("colorectal") or folder. Without one, tumor is not scored."""
    device: str = "auto"
    """One of auto, cpu, mps, cuda and cuda:N."""
    keep_pen: bool = False
    """Whether tissue under pen stays in its section's outline. Tumor is never scored under pen."""
    min_section_mm2: float = 0.05
    """Smaller sections are dropped, and counted."""
    tta: bool = False
    """Whether the tumor network averages over the eight flips and quarter turns."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.min_section_mm2) and self.min_section_mm2 >= 0):
            raise SectioError(f"The smallest section must be 0 mm² or more, not {self.min_section_mm2}.")
