"""The two papers' own networks, and the weights that their authors published."""
