"""Training and evaluation of tumor networks."""
