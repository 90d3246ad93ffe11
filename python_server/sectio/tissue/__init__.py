"""Tissue, pen and cross-sections, from an overview."""
