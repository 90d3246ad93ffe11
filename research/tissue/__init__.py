"""Builds and scores the bundled tissue model: `python -m research.tissue train|evaluate DATA`."""
