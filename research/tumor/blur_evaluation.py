"""Measures `Blur*` on real slides: as they are, and with the middle third of their tissue blurred.

The slides are all H&E, so the other stains are simulated from their hematoxylin and eosin.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import MultiPolygon, affinity

from research.tumor.atlas import read_rows
from research.tumor.distortions import STAINS, UNMIXING, density_of, rgb_of
from research.tumor.slide_evaluation import Scan, Specimen, compressed, read_specimen, resampled
from research.tumor.vocabulary import UM_PER_PX
from sectio.geometry.frames import RGB, Region
from sectio.geometry.polygons import unite
from sectio.geometry.raster import rasterize
from sectio.training.comparison import paint
from sectio.tumor.blur import find_blur

BLURS_UM = (4, 8)
"""Standard deviations of a Gaussian."""
SCANNER_QUALITY = 80
_HEMATOXYLIN, _DAB, _LIGHT_GREEN, _FUCHSIN = STAINS[0], (0.27, 0.57, 0.78), (0.8, 0.2, 0.45), (0.2, 0.85, 0.5)


def _restained(nuclei: ArrayLike, cytoplasm: ArrayLike, rgb: RGB) -> RGB:
    """Each is the optical density that takes the place of one unit of hematoxylin or of eosin."""
    mixing = UNMIXING[:, :2] @ np.array([nuclei, cytoplasm])
    return rgb_of(np.asarray(cv2.transform(density_of(rgb), mixing.T), np.float32).clip(min=0) + 0.05)


_SCANNED = partial(compressed, SCANNER_QUALITY)
CONDITIONS: dict[str, tuple[Callable[[RGB], RGB], Scan]] = {
    "H&E": (np.asarray, _SCANNED),
    "JPEG 50": (np.asarray, partial(compressed, 50)),
    "2.9 µm/px": (np.asarray, partial(resampled, 2.9)),
    "Counterstain alone": (partial(_restained, 0.4 * _HEMATOXYLIN, 0.08 * _HEMATOXYLIN), _SCANNED),
    "DAB": (partial(_restained, 0.5 * _HEMATOXYLIN, _DAB), _SCANNED),
    "Trichrome": (partial(_restained, _FUCHSIN, _LIGHT_GREEN), _SCANNED),
}
"""A stain, and then what a scanner does after its optics."""


def evaluate_blur(data: Path, split: str, pictures: Path | None) -> Iterator[tuple[str, dict[str, dict[str, float]]]]:
    """For each slide and condition, the shares of sharp and of blurred tissue that are marked."""
    for row in read_rows(data / "slides" / "manifest.csv", split=split):
        specimen = read_specimen(data, row)
        yield specimen.name, {name: _shares(specimen, name, pictures) for name in CONDITIONS}


def _shares(specimen: Specimen, condition: str, pictures: Path | None) -> dict[str, float]:
    stain, scan = CONDITIONS[condition]
    rgb, tissue = stain(specimen.rgb), unite(specimen.outlines) - specimen.marks
    left, right = _middle_third(tissue)
    band = shapely.box(left, 0, right, len(rgb))
    shares = {}
    for um in (0, *BLURS_UM):
        seen = rgb.copy()
        if um:
            seen[:, left:right] = cv2.GaussianBlur(rgb[:, left:right], (0, 0), um / UM_PER_PX)
        slide = scan(seen)
        zoom = UM_PER_PX / slide.frame.um_per_px_x
        marks, *outlines = specimen.scaled(zoom)
        blur = affinity.scale(find_blur(slide, outlines, marks), 1 / zoom, 1 / zoom, origin=(0, 0))
        judged = tissue & band if um else tissue
        shares[f"Blurred by {um} µm" if um else "Sharp"] = (blur & judged).area / judged.area
        if um == BLURS_UM[-1]:
            shares["Sharp, beside that"] = (blur - band).area / (tissue - band).area
        if pictures:
            _save(pictures / f"{specimen.name} {condition.replace('/', ' per ')} {um}.jpg", seen, blur, specimen)
    return shares


def _middle_third(tissue: shapely.Geometry) -> tuple[int, int]:
    left, top, right, bottom = tissue.bounds
    columns = np.linspace(left, right, 60)
    areas = [shapely.clip_by_rect(tissue, left - 1, top, column, bottom).area for column in columns]
    first, last = np.interp(np.array([1, 2]) / 3 * tissue.area, areas, columns).round().astype(int).tolist()
    return first, last


def _save(path: Path, rgb: RGB, blur: MultiPolygon, specimen: Specimen) -> None:
    frame = specimen.frame
    mask = rasterize(blur, Region.covering(frame, 4 * UM_PER_PX), frame)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(".jpg", paint(rgb[::2, ::2], mask.view(np.uint8), [(0, 200, 0)])[..., ::-1])[1].tofile(path)
