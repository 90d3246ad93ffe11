"""There are only some hundred real sections, and the network must not learn to know each by its shape."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from sectio.training.tissue.composition import beside, paste
from sectio.training.tissue.overviews import Overview, Specimen
from sectio.training.tissue.scene import Scene, blur, grey, log_uniform, random_pose, smooth_noise

LOBE_UM_PER_PX = 32
SMALLEST_LOBE_MM2 = 1.5


def bend(scene: Scene, rng: Generator) -> None:
    grain = log_uniform(rng, 30, 160)
    reach = np.float32(grain * rng.uniform(0.04, 0.2))
    y, x = (each + smooth_noise(rng, scene.shape, grain) * reach for each in np.indices(scene.shape, np.float32))
    scene.density = np.asarray(cv2.remap(scene.density, x, y, cv2.INTER_LINEAR))
    scene.sections, scene.marks = (
        np.asarray(cv2.remap(labels, x, y, cv2.INTER_NEAREST), np.uint8) for labels in (scene.sections, scene.marks)
    )


def lose_pale_tissue(scene: Scene, rng: Generator) -> None:
    """Loose tissue washes off, or is too faint to be found. What it connected is still one section."""
    amount = blur(grey(scene.density), rng.uniform(0.8, 2.5))
    if len(inside := amount[scene.sections > 0]):
        lost = amount < min(np.percentile(inside, rng.uniform(10, 40)), 0.55 * np.median(inside))
        scene.density[lost & (scene.sections > 0)] *= np.float32(rng.uniform(0, 1))
        scene.sections[lost] = 0


def fat_lobes(overviews: Sequence[Overview]) -> list[Specimen]:
    """Each large stretch of labelled fat, cut out."""
    lobes = []
    for overview in overviews:
        if overview.fat is not None:
            whole = Specimen.of(overview, LOBE_UM_PER_PX)
            fat = cv2.resize(overview.fat.view(np.uint8), whole.sections.shape[::-1]) * (whole.sections > 0)
            _, stretches = cv2.connectedComponents(fat)
            large = np.bincount(stretches.ravel()) * whole.um_per_px**2 > SMALLEST_LOBE_MM2 * 1e6
            large[0] = False
            lobes += replace(whole, sections=(np.cumsum(large) * large).astype(np.uint8)[stretches]).cut_outs()
    return lobes


def with_fat(sections: Sequence[Specimen], lobes: Sequence[Specimen], rng: Generator) -> Iterator[Specimen]:
    """Without end, sections from which fat hangs, as a mesentery does: by a neck, or along a side."""
    odds = np.array([each.weight * each.extent_um for each in sections])
    while True:
        section = sections[rng.choice(len(sections), p=odds / odds.sum())]
        host = section.draw_whole(random_pose(rng, 1), section.um_per_px)
        scene = Scene.blank(*(3 * max(host.shape),) * 2, host.um_per_px)
        middle = np.array(scene.shape) / 2
        paste(scene, host, middle, 1, least_visible=0, overlap=False)
        for _ in range(rng.choice([1, 1, 2])):
            lobe = lobes[int(rng.integers(len(lobes)))]
            zoom = np.sqrt(log_uniform(rng, 0.1, 1) * np.count_nonzero(host.sections) / np.count_nonzero(lobe.sections))
            piece = lobe.draw_whole(random_pose(rng, zoom, 1.4), host.um_per_px)
            if not piece.sections.any():
                continue
            # Cut from one block, both have one hue.
            own, hosts = (np.maximum(cv2.mean(each.density, each.sections)[:3], 0.01) for each in (piece, host))
            tint = (hosts / hosts.mean() / own * own.mean()) ** rng.uniform(0.5, 1) * log_uniform(rng, 0.6, 1.5)
            piece.density *= tint.astype(np.float32)
            gap = -1 - min(piece.shape) * log_uniform(rng, 0.02, 0.2)
            paste(scene, piece, beside(scene, piece, middle, rng.uniform(0, 2 * np.pi), gap), 1, 0.9, overlap=False)
        yield from replace(
            section, image=scene.render(), sections=scene.sections, marks=scene.marks, certain=True, glass=scene.glass
        ).cut_outs()
