from sectio.result.record import RECORD, Record, SectionRecord, Source, read_record, write_record  # noqa: F401
