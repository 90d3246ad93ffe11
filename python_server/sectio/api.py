"""The Python API. Heavy imports wait for the first call, so that `import sectio` is instant."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from sectio.options import Options
from sectio.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from sectio.result import Result


def segment(
    slide: str | PathLike[str],
    *,
    um_per_px: float | None = None,
    tumor: str | None = None,
    model: str | PathLike[str] = Options.model,
    tumor_model: str | PathLike[str] | None = None,
    device: str = Options.device,
    keep_pen: bool = Options.keep_pen,
    min_section_mm2: float = Options.min_section_mm2,
    tta: bool = Options.tta,
    progress: Progress = ignore_progress,
) -> Result:
    """Outline the sections and pen marks on a slide file, and score tumor if `tumor="colorectal"`.

    `um_per_px` replaces the file's pixel size, and `tumor_model` scores with a model of your own. The other
    arguments are those of `Options`. Raises `SectioError`, with the cause, for anything that cannot be segmented.
    """
    from sectio.pipeline import segment_slide
    from sectio.slides.files import open_slide

    options = Options(
        model=str(model),
        tumor_model=tumor if tumor_model is None else str(tumor_model),
        device=device,
        keep_pen=keep_pen,
        min_section_mm2=min_section_mm2,
        tta=tta,
    )
    with open_slide(Path(slide), um_per_px=um_per_px) as opened:
        return segment_slide(opened, options, progress=progress)
