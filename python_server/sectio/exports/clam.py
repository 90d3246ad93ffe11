from sectio.exports.patch_lists import publish_slide_list  # noqa: F401
