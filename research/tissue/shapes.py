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
FAT_SHARE_OF_GLASS = 0.88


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
            stretches = np.asarray(cv2.connectedComponents(fat)[1], np.int32)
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
            piece = _lobe_for(host, lobes[int(rng.integers(len(lobes)))], rng)
            if piece.sections.any():
                # It slides partly under the section, and so comes to fit its outline.
                gap = -1 - min(piece.shape) * log_uniform(rng, 0.03, 0.45)
                centre = beside(scene, piece, middle, rng.uniform(0, 2 * np.pi), gap)
                paste(scene, piece, centre, 1, least_visible=0.9, overlap=False, most_covered=0.6)
        whole = replace(section, image=scene.render(), sections=scene.sections, marks=scene.marks, glass=scene.glass)
        yield from replace(whole, certain=True).cut_outs()


def _lobe_for(host: Scene, lobe: Specimen, rng: Generator) -> Scene:
    zoom = np.sqrt(log_uniform(rng, 0.1, 1.3) * np.count_nonzero(host.sections) / np.count_nonzero(lobe.sections))
    piece = lobe.draw_whole(random_pose(rng, zoom, 1.4), host.um_per_px)
    # Cut from one block, both have one hue.
    own, hosts = (np.maximum(cv2.mean(each.density, each.sections)[:3], 0.01) for each in (piece, host))
    wanted = hosts * log_uniform(rng, 0.06, 0.3)
    piece.density *= ((wanted / own) ** rng.uniform(0.5, 1)).astype(np.float32)
    # Its serosa, or its ink.
    rim = piece.sections - cv2.erode(piece.sections, np.ones((3, 3), np.uint8))
    piece.absorb(blur(rim.astype(np.float32), 0.5), wanted * max(rng.uniform(-1, 1.5), 0))
    return piece


def is_fat(section: Specimen) -> bool:
    """Whether it is as pale as fat throughout."""
    return bool(np.percentile(section.image[..., 1][section.sections > 0], 25) > FAT_SHARE_OF_GLASS * section.glass[1])
