"""The benchmark wraps the pipeline's functions by name, so a change there must not leave a stage untimed."""

from pathlib import Path

import pytest

from sectio.demo import demo_image
from support.slide_files import write_tiff

pytest.importorskip("resource", reason="the benchmark needs Linux or macOS")


def test_every_stage_is_timed_and_tabled(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    from benchmarks import markdown, stages

    edge_of_a_section = demo_image()[250:450, 60:260].repeat(4, axis=0).repeat(4, axis=1)
    slide = write_tiff(tmp_path / "slide.tif", edge_of_a_section, 2.0)
    figures = stages.measure_slide(slide, warm_up=slide)

    tissue = [figures[f"tissue {stage}"] for stage in ("read", "network", "separation", "polygons", "arrangement")]
    tumor = [figures[f"tumor {stage}"] for stage in ("stain", "classes", "regions")]
    assert min(*tissue, *tumor, figures["tissue floor"], figures["tumor floor"], figures["blur"]) > 0
    assert sum(tissue) < figures["tissue total"]
    assert sum(tumor) < figures["tumor total"]

    known = {"mm²": 8, "tumor total": 0.5, "overview megapixels": 5, "tissue total": 0.8}
    compared = markdown.with_comparisons(figures | known, {"tissue": 9, "tumor": 6, "grandqc": 2})
    assert "GrandQC's** | 8.00 |" in markdown.table("Tissue", markdown.TISSUE_ROWS, {"slide": compared})
    table = markdown.table("With tumor", markdown.TUMOR_ROWS, {"slide": compared})
    assert "| **Times as fast as that** | 24.0 |" in table
    assert "QuPath" not in table
