from sectio.slides.pyramid import ArraySlide, array_level  # noqa: F401
