"""Measures the tumor score on held-out slides: bare, with tissue planted in them, and badly scanned."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.random import Generator
from shapely import MultiPolygon, Point, affinity

from research.tumor.atlas import HELD_OUT, Row, read_rgb, read_rows
from research.tumor.planting import Donor, plant, random_radius_px, read_donors
from research.tumor.tile_evaluation import Measures
from research.tumor.vocabulary import UM_PER_PX
from sectio.geometry.frames import RGB, Frame
from sectio.geometry.polygons import clean, unite
from sectio.models.card import CUT_OFF
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.result.classes import ADENOMA, TUMOR
from sectio.result.scores import Focus
from sectio.slides.pyramid import ArraySlide
from sectio.training.metrics import auroc
from sectio.tumor.analysis import TumorAnalysis, analyse
from sectio.tumor.classifier import TumorModel

CARCINOMA_SOURCES = ("EBHI", "TCGA", "Kather", "EBHI", "TCGA") * 4
BENIGN_SOURCES = ("EBHI", "Kather") * 5
"""The donors of each host's plantings. Every second is given the host's colours."""
MARGIN_PX = 200
CLOSE_UP_PX = 400


def _blurred(um: float, rgb: RGB) -> ArraySlide:
    return ArraySlide(np.asarray(cv2.GaussianBlur(rgb, (0, 0), um / UM_PER_PX)), UM_PER_PX)


def compressed(quality: int, rgb: RGB) -> ArraySlide:
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
    return ArraySlide(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)), UM_PER_PX)


def resampled(um_per_px: float, rgb: RGB) -> ArraySlide:
    zoom = UM_PER_PX / um_per_px
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return ArraySlide(np.asarray(cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=interpolation)), um_per_px)


Scan = Callable[[RGB], ArraySlide]
BAD_SCANS: dict[str, Scan] = {
    **{f"blur {um} µm": partial(_blurred, um) for um in (2, 3, 4, 8)},
    "JPEG 50": partial(compressed, 50),
    **{f"{um} µm/px": partial(resampled, um) for um in (1.4, 2.9)},
}


@dataclass(frozen=True)
class Specimen:
    name: str
    diagnosis: str
    rgb: RGB
    outlines: list[MultiPolygon]
    marks: MultiPolygon

    @property
    def frame(self) -> Frame:
        return Frame(self.rgb.shape[1], len(self.rgb), UM_PER_PX, UM_PER_PX)

    def scaled(self, zoom: float) -> list[MultiPolygon]:
        """The marks, and then each outline."""
        return [affinity.scale(each, zoom, zoom, origin=(0, 0)) for each in (self.marks, *self.outlines)]

    def analysed(self, model: TumorModel, scan: Scan | None = None) -> TumorAnalysis:
        slide = scan(self.rgb) if scan else ArraySlide(self.rgb, UM_PER_PX)
        marks, *outlines = self.scaled(UM_PER_PX / slide.frame.um_per_px_x)
        return analyse(slide, outlines, marks, model)


@dataclass(frozen=True)
class Planting:
    """Only the window around a planted disc is scored again. The host's other foci stay as they were."""

    window: Specimen
    donor: Donor
    recoloured: bool
    analysis: TumorAnalysis
    own: Focus | None
    """The strongest focus whose most suspicious point lies on the disc."""
    score: float
    """Of the whole slide."""

    @property
    def is_first(self) -> bool:
        return self.own is not None and self.own.tumor_score == self.score


def evaluate_slides(model: TumorModel, data: Path, picture: Path | None, bad_scans: bool) -> dict[str, Measures]:
    """`picture` gets close-ups of the five highest benign foci, over the five lowest planted carcinomas."""
    rows = read_rows(data / "slides" / "manifest.csv")
    specimens = [read_specimen(data, row) for row in rows if row["split"] == "val" or row["id"] in HELD_OUT]
    bare = {specimen.name: specimen.analysed(model) for specimen in specimens}
    hosts = [each for each in specimens if each.diagnosis == "benign" and each.name not in HELD_OUT]
    donors, random = read_donors(data), np.random.default_rng(0)
    plantings = [each for host in hosts for each in _plantings(model, host, bare[host.name], donors, random)]
    carcinomas = [each for each in plantings if each.donor.is_carcinoma]
    benign = [bare[host.name].slide.tumor_score or 0 for host in hosts]
    benign += [each.score for each in plantings if not each.donor.is_carcinoma]
    cut_off = model.card.thresholds.get(CUT_OFF, 0.5)

    results = {f"{each.name} ({each.diagnosis})": _figures(bare[each.name]) for each in specimens}
    results["planted"] = _ranking(carcinomas, benign, cut_off)
    results["planted"]["false alarms at the cut-off"] = float(np.mean(np.array(benign) >= cut_off))
    for source in dict.fromkeys(CARCINOMA_SOURCES):
        results[f"planted from {source}"] = _ranking(
            [c for c in carcinomas if c.donor.source == source], benign, cut_off
        )
    results["planted in the host's colours"] = _ranking([c for c in carcinomas if c.recoloured], benign, cut_off)
    if bad_scans:
        found = [(each.window, each.analysis) for each in carcinomas if each.analysis.slide.suspicious][::4]
        for name, scan in BAD_SCANS.items():
            results[name] = _robustness(model, scan, found, hosts, specimens, bare)
    if picture:
        _save_worst(picture, [each for each in specimens if each.diagnosis != "carcinoma"], bare, carcinomas)
    return results


def read_specimen(data: Path, row: Row) -> Specimen:
    rgb = read_rgb(data / "slides" / f"{row['id']}.tif")
    result = segment_slide(ArraySlide(rgb, UM_PER_PX), Options())
    outlines = [section.geometry for section in result.sections]
    return Specimen(row["id"], row["label"], rgb, outlines, unite(result.marks.values()))


def _plantings(
    model: TumorModel, host: Specimen, bare: TumorAnalysis, donors: Sequence[Donor], random: Generator
) -> Iterator[Planting]:
    tissue = unite(host.outlines)
    kinds = [*((source, True) for source in CARCINOMA_SOURCES), *((source, False) for source in BENIGN_SOURCES)]
    for index, kind in enumerate(kinds):
        suitable = [donor for donor in donors if (donor.source, donor.is_carcinoma) == kind]
        donor, radius = suitable[random.integers(len(suitable))], random_radius_px(random)
        points = random.integers(radius, np.array(host.rgb.shape[1::-1]) - radius, (2000, 2))
        x, y = points[shapely.contains_xy(tissue, points)][0].tolist()
        reach = radius + MARGIN_PX
        left, top = max(x - reach, 0), max(y - reach, 0)
        # Benign donors alternate, so their colours change at half that pace.
        recolour = (index if donor.is_carcinoma else index // 2) % 2 == 1
        rgb = np.ascontiguousarray(host.rgb[top : y + reach, left : x + reach])
        rgb = plant(rgb, x - left, y - top, radius, donor, recolour, random)
        box, disc = shapely.box(left, top, left + rgb.shape[1], top + len(rgb)), Point(x, y).buffer(radius)
        outline = clean(affinity.translate((tissue & box) | disc, -left, -top))
        window = Specimen(f"{donor.name} in {host.name}", "planted", rgb, [outline], MultiPolygon())
        analysis = window.analysed(model)
        own = next((f for f in analysis.foci[0] if disc.contains(Point(f.x + left, f.y + top))), None)
        elsewhere = [focus for focus in sum(bare.foci, ()) if not disc.contains(Point(focus.x, focus.y))]
        score = max((focus.tumor_score for focus in (*analysis.foci[0], *elsewhere)), default=0.0)
        yield Planting(window, donor, recolour, analysis, own, score)


def _figures(analysis: TumorAnalysis) -> Measures:
    areas = analysis.slide.class_areas_mm2
    tissue = sum(areas.values())
    return {
        "tumor score": float("nan") if analysis.slide.tumor_score is None else analysis.slide.tumor_score,
        **{f"{name} share": areas[name] / tissue for name in (TUMOR, ADENOMA) if name in areas and tissue},
        "blurred mm²": analysis.blur.area * (UM_PER_PX / 1000) ** 2 if analysis.blur else 0.0,
    }


def _ranking(carcinomas: Sequence[Planting], benign: Sequence[float], cut_off: float) -> Measures:
    scores = [each.score for each in carcinomas]
    return {
        "slide AUROC": auroc([*scores, *benign], [True] * len(scores) + [False] * len(benign)),
        "Focus 1 on the planted place": float(np.mean([each.is_first for each in carcinomas])),
        "sensitivity at the cut-off": float(np.mean(np.array(scores) >= cut_off)),
    }


def _robustness(
    model: TumorModel,
    scan: Scan,
    found: Sequence[tuple[Specimen, TumorAnalysis]],
    hosts: Sequence[Specimen],
    specimens: Sequence[Specimen],
    bare: dict[str, TumorAnalysis],
) -> Measures:
    def kept(specimen: Specimen, before: TumorAnalysis) -> float:
        """Of its Tumor. NaN if it is not scored."""
        after, whole = specimen.analysed(model, scan).slide, before.slide.class_areas_mm2[TUMOR]
        return float("nan") if after.not_scored or not whole else after.class_areas_mm2[TUMOR] / whole

    planted = np.array([kept(*each) for each in found])
    real = [kept(each, bare[each.name]) for each in specimens if each.diagnosis == "carcinoma"]
    scores = [host.analysed(model, scan).slide.tumor_score for host in hosts]
    return {
        "planted carcinomas not scored": float(np.isnan(planted).mean()),
        "scored with under 3/4 of their Tumor": float(np.mean(planted < 0.75)),
        "Tumor kept by the real carcinoma": float(np.min(real)),
        "benign slides not scored": scores.count(None) / len(scores),
        "highest benign score": max((score for score in scores if score is not None), default=float("nan")),
    }


def _save_worst(
    path: Path, benign: Sequence[Specimen], bare: dict[str, TumorAnalysis], carcinomas: Sequence[Planting]
) -> None:
    alarms = [(each, focus) for each in benign for focus in sum(bare[each.name].foci, ())]
    highest = sorted(alarms, key=lambda alarm: -alarm[1].tumor_score)[:5]
    lowest = sorted(carcinomas, key=lambda each: each.own.tumor_score if each.own else 0)[:5]
    sheet = np.full((2 * CLOSE_UP_PX, 5 * CLOSE_UP_PX, 3), 255, np.uint8)
    rows: list[Sequence[tuple[Specimen, Focus | None]]] = [highest, [(each.window, each.own) for each in lowest]]
    for row, shown in enumerate(rows):
        for column, (specimen, focus) in enumerate(shown):
            sheet[row * CLOSE_UP_PX :, column * CLOSE_UP_PX :][:CLOSE_UP_PX, :CLOSE_UP_PX] = _close_up(specimen, focus)
    cv2.imencode(".png", sheet[..., ::-1])[1].tofile(path)


def _close_up(specimen: Specimen, focus: Focus | None) -> RGB:
    centre = np.array((focus.x, focus.y) if focus else np.array(specimen.rgb.shape[1::-1]) / 2).round()
    rgb = cv2.getRectSubPix(specimen.rgb, (CLOSE_UP_PX + 1,) * 2, centre.tolist())[:-1, :-1].copy()
    for ring in shapely.get_rings(shapely.get_parts(focus.geometry)) if focus else ():
        cv2.polylines(
            rgb, [(shapely.get_coordinates(ring) - centre + CLOSE_UP_PX / 2).astype(np.int32)], True, (0, 255, 0)
        )
    rgb[:20] = 255
    cv2.putText(rgb, f"{focus.tumor_score if focus else 0:.2f} {specimen.name}", (2, 14), 0, 0.45, (0, 0, 0))
    return np.asarray(rgb)
