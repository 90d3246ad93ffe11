from sectio.exports.job import _writer


def write_exports(formats, job):  # type: ignore[no-untyped-def]
    for name in formats:
        _writer(name)(job)
