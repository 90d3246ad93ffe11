from sectio.exports import FORMAT_NAMES, ExportSettings, parse_formats  # noqa: F401
