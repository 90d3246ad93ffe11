"""Tissue classes and tumor scores, from tiles inside the tissue."""
