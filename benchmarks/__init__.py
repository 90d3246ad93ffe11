"""Sectio's speed and memory, stage by stage: `python -m benchmarks`."""

from sectio.options import Options

Figures = dict[str, float]
"""Seconds, unless the name says otherwise."""
JOBS = {"tissue": Options(device="cpu"), "tumor": Options(device="cpu", tumor_model="colorectal")}
