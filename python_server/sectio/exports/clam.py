"""Patch coordinates as CLAM's feature extraction reads them."""

from sectio.exports.job import ExportJob
from sectio.exports.patches import find_patches


def write_clam(job: ExportJob) -> None:
    patches = find_patches(job)
    patches.save(
        job.new_file("clam", "patches", f"{job.flat_name}.h5"),
        {
            # Level 0 is the one level on which every reader agrees.
            "patch_level": 0,
            "patch_size": patches.side_px,
            "downsample": (1.0, 1.0),
            "level_dim": job.slide.uncropped_size,
            "downsampled_level_dim": job.slide.uncropped_size,
            "name": job.flat_name,
        },
    )
