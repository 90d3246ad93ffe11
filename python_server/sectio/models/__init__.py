"""Models: their cards, networks and weights, and the devices that run them."""
