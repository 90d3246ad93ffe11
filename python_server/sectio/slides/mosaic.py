from sectio.slides.slide import BLOCK_SIDE, read_whole  # noqa: F401
