from sectio.slides.slide import MAX_SIDE_MM, PLAUSIBLE_RANGE, check_frame, is_plausible  # noqa: F401
