"""Frames and regions; masks to valid polygons, and back."""
