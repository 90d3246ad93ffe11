"""What counts as a plausible slide."""

from sectio.errors import PixelSizeError, SlideError
from sectio.geometry.frames import Frame

MIN_UM_PER_PX = 0.05
MAX_UM_PER_PX = 64.0
MAX_SIDE_MM = 100.0
PLAUSIBLE_RANGE = f"{MIN_UM_PER_PX:g} to {MAX_UM_PER_PX:g} µm/px"


def is_plausible(um_per_px: float) -> bool:
    """False for NaN too."""
    return MIN_UM_PER_PX <= um_per_px <= MAX_UM_PER_PX


def check_frame(frame: Frame) -> None:
    """Refuse a frame with an implausible pixel size (`PixelSizeError`) or an impossible size (`SlideError`)."""
    for um_per_px in (frame.um_per_px_x, frame.um_per_px_y):
        if not is_plausible(um_per_px):
            raise PixelSizeError(f"The pixel size of {um_per_px:.4g} µm/px is outside {PLAUSIBLE_RANGE}.")
    if frame.width < 1 or frame.height < 1:
        raise SlideError(f"The image has no pixels: it is {frame.width} x {frame.height}.")
    width_mm, height_mm = frame.width * frame.um_per_px_x / 1000, frame.height * frame.um_per_px_y / 1000
    if max(width_mm, height_mm) > MAX_SIDE_MM:
        raise SlideError(
            f"The image measures {width_mm:.1f} x {height_mm:.1f} mm at {frame.um_per_px_x:.4g} µm/px, "
            f"and the limit is {MAX_SIDE_MM:g} x {MAX_SIDE_MM:g} mm. Is the pixel size right?"
        )
