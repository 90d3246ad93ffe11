from sectio.result.geojson import ANNOTATIONS, KIND_KEY, read_objects, write_geojson  # noqa: F401
