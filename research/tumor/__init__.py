"""Builds and scores the bundled colorectal model."""
