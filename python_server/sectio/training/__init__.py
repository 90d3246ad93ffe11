"""Training and evaluation of both networks."""
