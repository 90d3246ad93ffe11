"""Scores the serial cuts and the names of cores against labelled slides."""
