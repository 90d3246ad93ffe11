"""A lab's small folder of drawn slides, each beside the GeoJSON that QuPath would export."""

import json
import sys

import cv2
import numpy as np
import pytest
import shapely

from sectio.cli import main
from support.slide_files import GLASS, write_tiff

SIDE = 384
LEFT, RIGHT = shapely.box(40, 60, 170, 320), shapely.box(220, 60, 350, 320)
PINK, PURPLE = (215, 120, 180), (120, 60, 160)


def drawn(seed, *patches):
    """Each patch is a box and a colour."""
    rng = np.random.default_rng(seed)
    rgb = np.full((SIDE, SIDE, 3), GLASS, np.float32)
    grain = cv2.resize(rng.normal(1, 0.1, (SIDE // 3, SIDE // 3)), (SIDE, SIDE))[..., None]
    for box, color in patches:
        left, top, right, bottom = map(int, box.bounds)
        rgb[top:bottom, left:right] = (grain * color)[top:bottom, left:right]
    return rgb.clip(0, 255).astype(np.uint8)


def write_labels(path, *labels):
    """Each is a class, an outline, and perhaps further properties."""
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(outline),
            "properties": {"objectType": "annotation", **({"classification": {"name": name}} if name else {})}
            | dict(*more),
        }
        for name, outline, *more in labels
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=2), encoding="utf-8")


def write_lab(folder, labels=(("Tissue", LEFT), ("Tissue", RIGHT)), names="abc", um_per_px=8):
    """Every slide is pink on the left and purple on the right."""
    for seed, name in enumerate(names):
        path = folder / f"{name}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_tiff(path, drawn(seed, (LEFT, PINK), (RIGHT, PURPLE)), um_per_px)
        if labels is not None:
            write_labels(path.with_suffix(".geojson"), *labels)
    return folder


def run_sectio(capsys, *arguments):
    """The exit code, and all that was printed."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["sectio", *map(str, arguments)])
        main()
    return ended.value.code, "".join(capsys.readouterr())
