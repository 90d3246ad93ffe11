"""Masks to valid polygons, and back."""
