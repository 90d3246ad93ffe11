"""The Python API. Heavy imports wait for the first call, so that `import sectio` is instant."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from sectio.errors import check_types
from sectio.options import Options
from sectio.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from sectio.result import Result, Source
    from sectio.slides.files import FileSlide, SlideLike


def segment(
    slide: SlideLike,
    *,
    um_per_px: float | None = None,
    scan: int | None = None,
    tumor: str | None = None,
    model: str | PathLike[str] = Options.model,
    tumor_model: str | PathLike[str] | None = None,
    device: str = Options.device,
    keep_pen: bool = Options.keep_pen,
    min_section_mm2: float = Options.min_section_mm2,
    sections: str = Options.sections,
    tta: bool = Options.tta,
    blur: bool = Options.blur,
    progress: Progress = ignore_progress,
) -> Result:
    """Outline the sections and marks on a slide, and score tumor if `tumor="colorectal"`.

        result = sectio.segment("colon.svs", tumor="colorectal")
        print(len(result.sections), result.tumor.tumor_score)

    `slide` is a path, a URL, an OpenSlide or TiffSlide object, or an array or PIL image with `um_per_px`, which
    otherwise replaces the file's pixel size. `scan` picks one of a file's scan regions, and `tumor_model` scores with a
    model of your own. The other arguments are those of `Options`. Raises `SectioError`, with the cause, for anything
    that cannot be segmented.
    """
    from sectio.pipeline import segment_slide
    from sectio.slides.files import open_slide

    check_types(Real | None, "a number", um_per_px=um_per_px)
    check_types(Real, "a number", min_section_mm2=min_section_mm2)
    check_types(Integral | None, "a whole number", scan=scan)
    check_types(str | None, 'a model\'s name, such as "colorectal"', tumor=tumor)
    check_types(Integral, "True or False", keep_pen=keep_pen, tta=tta, blur=blur)
    check_types(Callable, "a function of a stage and a fraction", progress=progress)
    scorer = tumor if tumor_model is None else str(tumor_model)
    options = Options(str(model), scorer, str(device), keep_pen, float(min_section_mm2), tta, sections, blur)
    with open_slide(slide, um_per_px=um_per_px and float(um_per_px), scan=scan) as opened:
        return replace(segment_slide(opened, options, progress=progress), source=_source(opened))


def load(folder: str | PathLike[str]) -> Result:
    """The result in a slide's folder, as `Result.save` or the command line wrote it."""
    from sectio.result.storage import load_result

    return load_result(Path(folder))


def _source(slide: FileSlide) -> Source:
    from sectio.result import Source
    from sectio.slides.formats import is_url, redact, slide_files

    files = [file.stat() for file in slide_files(slide.path)] if slide.path else []
    return Source(
        name=slide.name,
        path=redact(slide.source) if is_url(slide.source) else str(slide.path.absolute() if slide.path else ""),
        size_bytes=sum(file.st_size for file in files),
        modified_ns=max((file.st_mtime_ns for file in files), default=0),
        pixel_size_from=slide.pixel_size_from,
        region=slide.scan,
    )
