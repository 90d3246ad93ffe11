"""Training and evaluation of the tissue network."""
