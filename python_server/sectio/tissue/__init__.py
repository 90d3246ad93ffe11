"""Tissue, marks and cross-sections, from an overview."""
