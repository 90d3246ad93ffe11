"""Patches for other tools: a job folder in which TRIDENT finds its work done, CLAM's folder, and WebDataset shards."""

import csv
import io
import json
import tarfile
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

import h5py
import numpy as np
import simplejpeg
from PIL import Image

from sectio.exports.job import ExportJob
from sectio.exports.patches import PatchList, find_patches
from sectio.exports.publishing import STATE, Draft, Ledger
from sectio.geometry.frames import Region
from sectio.result.classes import BLUR, TISSUE
from sectio.result.pictures import trace
from sectio.result.table import color_of
from sectio.slides.slide import read_whole
from sectio.tumor.blur import TOO_COARSE

SLIDE_LIST = "clam/slides.csv"
_PICTURE_PX = 1000
_SHARD_PATCHES = 2000


def _patches(job: ExportJob) -> PatchList:
    patches = find_patches(job.result, job.settings)
    blur = job.result.marks.get(BLUR)
    if job.result.sections and blur is None and not job.settings.keep_blur:
        job.say(TOO_COARSE)
    if job.result.sections and not len(patches.corners):
        job.say("It gives no patch." + " Some tissue is out of focus, which --keep-blur would keep." * bool(blur))
    return patches


def write_trident(job: ExportJob) -> None:
    patches = _patches(job)
    width, height = job.slide.uncropped_size
    folder = f"{patches.patch_magnification:g}x_{job.settings.patch_px}px_{job.settings.patch_overlap_px}px_overlap"
    attributes = {
        "patch_size": job.settings.patch_px,
        "patch_size_level0": patches.side_px,
        "level0_magnification": _plain(patches.slide_magnification),
        "target_magnification": _plain(patches.patch_magnification),
        "overlap": job.settings.patch_overlap_px,
        "level0_width": width,
        "level0_height": height,
    }
    _save(job, patches, job.new_file("trident", folder, "patches", f"{job.flat_name}_patches.h5"), attributes)
    _write_contours(job)


def _plain(magnification: float) -> float:
    return int(magnification) if magnification % 1 == 0 else magnification


def _write_contours(job: ExportJob) -> None:
    """TRIDENT takes every feature for tissue. Without their picture, it segments the slide again and replaces them."""
    frame, features = job.slide.frame, list[object]()
    long_side_um = max(frame.width * frame.um_per_px_x, frame.height * frame.um_per_px_y)
    region = Region.covering(frame, long_side_um / _PICTURE_PX)
    pixels = read_whole(job.slide, region, job.progress, "Exporting trident")
    for section in job.result.sections:
        usable = job.result.usable(section)
        trace(pixels, usable, np.reciprocal(region.downsample(frame)), color_of(TISSUE), 2)
        for part in job.uncropped(usable).geoms:
            properties = {"tissue_id": len(features), "section": section.number}
            features.append({"type": "Feature", "properties": properties, "geometry": part.__geo_interface__})
    path = job.new_file("trident", "contours_geojson", f"{job.flat_name}.geojson")
    path.write_bytes(json.dumps({"type": "FeatureCollection", "features": features}).encode())
    Image.fromarray(pixels).save(job.new_file("trident", "contours", f"{job.flat_name}.jpg"), quality=85)


def write_clam(job: ExportJob) -> None:
    patches = _patches(job)
    attributes = {
        # Level 0 is the one level on which every reader agrees.
        "patch_level": 0,
        "patch_size": patches.side_px,
        "downsample": (1.0, 1.0),
        "level_dim": job.slide.uncropped_size,
        "downsampled_level_dim": job.slide.uncropped_size,
        "slide_id": _slide_id(job),
    }
    _save(job, patches, job.new_file("clam", "patches", f"{job.flat_name}.h5"), attributes)


def write_shards(job: ExportJob) -> None:
    patches, frame = _patches(job), job.slide.frame
    count = len(patches.corners)
    for shard, first in enumerate(range(0, count, _SHARD_PATCHES)):
        indices = range(first, min(first + _SHARD_PATCHES, count))
        with tarfile.open(job.new_file("webdataset", f"{job.flat_name}-{shard:06}.tar"), "w") as archive:
            for index, pixels in zip(indices, patches.read(job.slide, indices), strict=True):
                job.progress("Exporting webdataset", index / count)
                facts = {"slide": job.flat_name, **patches.facts(index)}
                facts |= {"x": facts["x"] + frame.origin_x, "y": facts["y"] + frame.origin_y}
                files = {"jpg": simplejpeg.encode_jpeg(pixels, 95), "json": json.dumps(facts).encode()}
                for suffix, content in files.items():
                    # A sample's key ends at the first dot after the last slash, and slides' names have dots.
                    member = tarfile.TarInfo(f"{job.flat_name}/{facts['x']}_{facts['y']}.{suffix}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))


def publish_slide_list(out: Path, only: Collection[str] | None = None) -> None:
    """The list that CLAM's `--csv_path` wants, in a claimed output folder. A list that the user has edited stays.

    `only` holds the flat names of the slides to keep to.
    """
    files = sorted((out / "clam" / "patches").glob("[!.]*.h5"))
    is_edited = not Ledger.read(out / STATE).may_replace(out / STATE, f"../{SLIDE_LIST}")
    if is_edited or not (files or (out / SLIDE_LIST).exists()):
        return
    rows = [["slide_id"]]
    for path in (path for path in files if only is None or path.stem in only):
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
    path = PurePosixPath(job.slide.name)
    suffix = "".join(path.suffixes[-2:]) if path.stem.lower().endswith(".ome") else path.suffix
    return ("" if job.flat_name[0].isalnum() else "./") + job.flat_name + suffix


def _save(job: ExportJob, patches: PatchList, path: Path, attributes: Mapping[str, object]) -> None:
    frame, classes = job.slide.frame, dict(patches.fractions)
    # On a full disk, HDF5's own writer fails inside destructors, where errors are only printed.
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file["coords"] = patches.corners + np.array([frame.origin_x, frame.origin_y])
        file["coords"].attrs.update({"name": job.flat_name, **attributes})
        file["section"] = patches.sections
        file["tissue_fraction"] = classes.pop(TISSUE)
        if classes:
            file["class_fractions"] = np.column_stack(list(classes.values()))
            file["class_fractions"].attrs["classes"] = list(classes)
    path.write_bytes(content.getbuffer())
