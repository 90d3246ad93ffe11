"""Which section is which: the cuts through one piece, and the cores of a tissue microarray."""
