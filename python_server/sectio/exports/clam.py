"""Patch coordinates as CLAM's feature extraction reads them."""

import csv
from pathlib import Path

import h5py

from sectio.exports.job import ExportJob
from sectio.exports.ledger import Ledger
from sectio.exports.patches import find_patches
from sectio.exports.publishing import STATE, Draft

SLIDE_LIST = "clam/slides.csv"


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
            "slide_id": _slide_id(job),
        },
    )


def publish_slide_list(out: Path) -> None:
    """The list that CLAM's `--csv_path` wants, in a claimed output folder. A list that the user has edited stays."""
    files = sorted((out / "clam" / "patches").glob("[!.]*.h5"))
    if not files or not Ledger.read(out / STATE).may_replace(out / STATE, f"../{SLIDE_LIST}"):
        return
    rows = [["slide_id"]]
    for path in files:
        with h5py.File(path) as file:
            # CLAM stops at a slide without patches.
            if len(file["coords"]) and "slide_id" in file["coords"].attrs:
                rows.append([file["coords"].attrs["slide_id"]])
    draft = Draft(out, STATE)
    with draft.part("clam") as root:
        (root / "clam").mkdir()
        with (root / SLIDE_LIST).open("w", encoding="utf-8", newline="") as table:
            csv.writer(table).writerows(rows)
    draft.publish()


def _slide_id(job: ExportJob) -> str:
    """With its suffix, so that 007 stays text. As a path, where a spreadsheet would take it for a formula."""
    path = job.slide.path
    suffix = "".join(path.suffixes[-2:]) if path.stem.lower().endswith(".ome") else path.suffix
    return ("" if job.flat_name[0].isalnum() else "./") + job.flat_name + suffix
