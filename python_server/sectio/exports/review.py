from sectio.exports.report import concerns  # noqa: F401
