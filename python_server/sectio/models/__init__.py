"""Model folders: cards, weights, and the devices that run them."""
