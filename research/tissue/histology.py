"""Tissue that the overviews seldom show: cores, and what can pass for ink, for a fold or for glass."""

import cv2
import numpy as np
from numpy.random import Generator

from sectio.training.tissue.mounting import FAINTEST_FOLD
from sectio.training.tissue.overviews import Specimen
from sectio.training.tissue.scene import (
    FOLD_UNKNOWN,
    FOLDED,
    INKED,
    Array,
    Scene,
    blur,
    filled,
    grey,
    log_uniform,
    random_pose,
    smooth_noise,
)
from sectio.training.tissue.stains import DAB, EOSIN, HEMATOXYLIN, vary_stain_strength

# Optical density in red, green and blue.
BLOOD = np.array([0.22, 1, 0.8])
BONE = np.array([[0.2, 1, 0.45], [0.75, 1, 0.45]])
"""Decalcified, and calcified."""
PIGMENTS = np.array([[1, 1, 1], [0.55, 0.8, 1], [0.35, 0.7, 1], [1, 0.6, 0.15]])
"""Carbon, melanin, hemosiderin and Prussian blue."""
DYES = np.array([[1, 0.55, 0.15], [1, 0.35, 0.45], [1, 0.9, 0.35], [1, 0.45, 0.3], [0.5, 0.8, 1], [0.2, 1, 0.7], DAB])
"""Aniline blue, light green, Giemsa, Alcian blue, silver, fuchsin and DAB."""
FAINTEST_TISSUE = 0.01
"""In density. Tissue that was faded further is left out of the loss."""


def lay_cores(specimen: Specimen, scene: Scene, rng: Generator) -> None:
    """Part of a microarray, or a row of needle cores, cut from `specimen`. Some are pale, torn or missing."""
    places = np.argwhere((specimen.sections[::8, ::8] > 0) & (specimen.marks[::8, ::8] & INKED == 0))[:, ::-1] * 8
    is_array = rng.random() < 0.75
    width = scene.px(log_uniform(rng, 400, 2000 if is_array else 1200))
    pitch = width + scene.px(log_uniform(rng, 40, 700))
    half = np.array([width / 2, width / 2 if is_array else max(scene.shape)])
    steps = np.arange(-(count := int(max(scene.shape) / pitch) + 1), count + 1) + rng.random()
    grid = np.array([(x, y) for x in steps for y in (steps if is_array else [0])]) * pitch
    turn, paleness = random_pose(rng, 1, 1), log_uniform(rng, 0.25, 1)
    angles = np.linspace(0, 2 * np.pi, 80)
    for number, centre in enumerate(grid @ turn.T + np.array(scene.shape[::-1]) / 2):
        outline = half * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, width / 90, (80, 2))
        outline = outline @ turn.T + centre + rng.normal(0, (pitch - width) / 6, 2)
        cover = filled(scene.shape, outline) * (scene.sections == 0)
        x, y, columns, rows = cv2.boundingRect((cover > 0).view(np.uint8))
        if min(columns, rows) < 2 or not len(places) or rng.random() < 0.12:
            continue
        box, zoom = np.s_[y : y + rows, x : x + columns], min(specimen.um_per_px / scene.um_per_px, 2)
        core = specimen.draw(random_pose(rng, zoom), rng.choice(places), (rows, columns), scene.um_per_px)
        core.density *= np.float32(paleness ** rng.uniform(0, 1))
        vary_stain_strength(core, rng, 0.15)
        cover[box] *= ~core.marked(INKED)
        if rng.random() < 0.2:
            cover[box] *= smooth_noise(rng, core.shape, width / 2) < rng.uniform(0.3, 1.2)
        scene.density[box] += core.density * cover[box][..., None]
        inside = cover[box] > 0.5
        scene.sections[box][inside & (core.sections > 0)] = number % 200 + 1
        scene.marks[box][inside] = core.marks[inside]


def visibility(scene: Scene) -> Array:
    """The mean density around each pixel."""
    return cv2.blur(grey(scene.density), (round(scene.px(200)),) * 2)


def _patches(scene: Scene, rng: Generator, least_um: float, most_um: float) -> Array:
    """Roughly unit normal values, whose contours are ragged and follow the tissue's own pattern."""
    grain, pattern = scene.px(log_uniform(rng, least_um, most_um)), blur(scene.density[..., 1], 2)
    ragged = smooth_noise(rng, scene.shape, grain) + smooth_noise(rng, scene.shape, grain / 5) * rng.uniform(0.1, 0.35)
    return ragged + (pattern - pattern.mean()) / (pattern.std() + 0.05) * np.float32(rng.normal(0, 0.4))


def counterstain(scene: Scene, rng: Generator) -> None:
    """Part or all of the tissue in a dye of a pen's colour. It can be nearly as even as ink."""
    tissue = scene.bare_tissue()
    part = blur(tissue * np.clip(_patches(scene, rng, 200, 3000) * 4 + rng.uniform(-2, 14), 0, 1), 0.5)
    amount = grey(scene.density) / (cv2.mean(scene.density, tissue.astype(np.uint8))[1] + 0.05)
    amount = np.clip(amount, 0, 2) ** np.float32(rng.uniform(0.45, 1.2))
    scene.density *= 1 - part[..., None] * np.float32(rng.uniform(0.7, 1))
    scene.absorb(amount * part, rng.choice(DYES) * rng.uniform(0.85, 1.15, 3) * log_uniform(rng, 0.6, 3))


def leave_counterstain(scene: Scene, rng: Generator) -> None:
    """A negative immunostain: so pale and so nearly grey that only its grain tells it from dirt."""
    if not scene.marked(INKED).any() and (tissue := scene.sections > 0).any():
        amount = grey(scene.density)
        amount *= np.float32(log_uniform(rng, 0.05, 0.3) / max(amount[tissue].mean(), 0.15))
        near = blur(tissue.astype(np.float32), 1)
        positive = np.clip((_patches(scene, rng, 100, 3000) - rng.uniform(0, 2.5)) * log_uniform(rng, 1, 20), 0, 1)
        scene.density *= 1 - near[..., None]
        scene.absorb(amount * near, 1 + np.array([0.25, 0.1, -0.45]) * rng.uniform(0.2, 1.3) + rng.normal(0, 0.04, 3))
        scene.absorb(amount * near * positive, DAB * log_uniform(rng, 1, 14))


def deposit_pigment(scene: Scene, rng: Generator) -> None:
    """Grains, from scattered to almost confluent."""
    part = np.clip((_patches(scene, rng, 150, 2000) - rng.uniform(0, 1)) * log_uniform(rng, 1, 12), 0, 1)
    grains = smooth_noise(rng, scene.shape, log_uniform(rng, 1, 5)) + part * rng.uniform(1, 3.2) - 2
    amount = np.clip(grains * rng.uniform(0.7, 3), 0, 1) * np.minimum(part * 5, 1) * scene.bare_tissue()
    scene.absorb(blur(amount, rng.uniform(0.3, 0.8)), rng.choice(PIGMENTS) * rng.uniform(1, 3.2))


def add_blood_or_bone(scene: Scene, rng: Generator) -> None:
    """Even, dense masses that replace the tissue: clots and full vessels, or trabeculae."""
    is_blood = rng.random() < 0.6
    field = _patches(scene, rng, 300, 2000)
    depth = field - rng.uniform(0.4, 1.3) if is_blood else rng.uniform(0.12, 0.45) - abs(field)
    mass = blur(np.clip(depth * 30, 0, 1) * scene.bare_tissue(), 0.6)
    grain = smooth_noise(rng, scene.shape, rng.uniform(1, 3)) * rng.uniform(0.04, 0.15)
    cracks = np.clip(abs(smooth_noise(rng, scene.shape, rng.uniform(15, 60))) * 25 + rng.uniform(0.1, 1), 0, 1)
    scene.density *= 1 - mass[..., None] * np.float32(rng.uniform(0.6, 1))
    colour = (BLOOD if is_blood else rng.choice(BONE)) * rng.uniform(0.8, 1.2, 3)
    scene.absorb(mass * (1 + grain) * cracks, colour * log_uniform(rng, 0.7, 2.4))


def thicken(scene: Scene, rng: Generator) -> None:
    """Crush, cautery and a thick cut darken tissue as a fold does, but with no clean edge and no second pattern."""
    part = np.clip((_patches(scene, rng, 120, 900) - rng.uniform(0.6, 1.4)) * rng.uniform(0.5, 2), 0, 1)
    part = blur(part * scene.bare_tissue(), 1) * grey(scene.density)
    own = np.maximum(cv2.mean(scene.density, scene.sections)[:3], 0.01)
    scene.absorb(part, (own / own.mean() if rng.random() < 0.5 else 1.8 * HEMATOXYLIN) * rng.uniform(0.5, 2))


def grow_nests(scene: Scene, rng: Generator) -> None:
    """Cords of carcinoma and lymphoid follicles are as dark and as sharp as folds, but bluer than what lies around."""
    rows, columns = scene.shape
    width, length = scene.px(log_uniform(rng, 50, 300)), log_uniform(rng, 1, 6)
    side = round(1.5 * max(scene.shape))
    field: Array = cv2.resize(smooth_noise(rng, (side, round(side / length)), width), (side, side))
    turn: Array = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(0, 180), 1)
    turn[:, 2] -= (side - columns) / 2, (side - rows) / 2
    field = cv2.warpAffine(field, turn, (columns, rows)) + smooth_noise(rng, scene.shape, width / 3) * rng.uniform(
        0.1, 0.5
    )
    field += smooth_noise(rng, scene.shape, width * 8) * rng.uniform(0, 0.6)
    nests = blur(
        np.clip((field - rng.uniform(0.6, 1.6)) * log_uniform(rng, 2, 10), 0, 1)
        * scene.bare_tissue()
        * ~scene.marked(FOLDED),
        0.6,
    )
    grain = np.exp(smooth_noise(rng, scene.shape, rng.uniform(1, 4)) * rng.uniform(0.05, 0.3))
    scene.density *= 1 - nests[..., None] * np.float32(rng.uniform(0.2, 0.8))
    scene.absorb(
        nests * grain, (HEMATOXYLIN + EOSIN * rng.uniform(0, 0.4) + rng.uniform(0, 0.15)) * log_uniform(rng, 0.5, 1.5)
    )


def loosen(scene: Scene, rng: Generator) -> None:
    """Oedema, mucin or injected fluid leaves only scattered cells, fibres and vessels, beside a firm layer."""
    depth = cv2.distanceTransform(scene.bare_tissue().astype(np.uint8), cv2.DIST_L2, 3)
    firm = scene.px(log_uniform(rng, 40, 500)) * np.exp(smooth_noise(rng, scene.shape, scene.px(2500)))
    width = scene.px(log_uniform(rng, 600, 1800))
    if depth.max() > max(scene.shape):
        return
    part = np.clip((_patches(scene, rng, 1200, 5000) + rng.uniform(0, 1.5)) * log_uniform(rng, 3, 20), 0, 1)
    part *= np.clip(np.minimum(depth - firm, (firm + width - depth) / 4) / scene.px(rng.uniform(16, 100)), 0, 1)
    sway = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 150, 1000))) * rng.uniform(0.1, 0.4)
    cells = smooth_noise(rng, scene.shape, scene.px(rng.uniform(10, 28))) + sway
    left = np.clip((cells - rng.uniform(0.5, 1.5)) * 1.5, 0, 1) * log_uniform(rng, 0.15, 0.7)
    fibres = np.clip(1 - abs(smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 40, 200)))) * 5, 0, 1)
    left += fibres * np.clip(cells + sway, 0, 1) * rng.uniform(0, 0.35) + log_uniform(rng, 0.005, 0.06) * np.exp(
        2 * sway
    )
    left += np.clip((smooth_noise(rng, scene.shape, scene.px(120)) - rng.uniform(2, 2.8)) * 8, 0, 1)
    scene.density *= (1 - part * (1 - np.minimum(left, 1)))[..., None]
    scene.marks[(part > 0.5) & scene.marked(FOLDED)] |= FOLD_UNKNOWN


def wrinkle(scene: Scene, rng: Generator) -> None:
    """Long, narrow ridges that wander side by side. They deepen the tissue's own colour, and no more."""
    band, heading = np.zeros(scene.shape, np.float32), rng.uniform(0, 2 * np.pi)
    steps = np.linspace(0, 1, 30)
    for _ in range(rng.integers(1, 5)):
        turns = rng.normal(0, log_uniform(rng, 0.02, 0.25), len(steps)) * (rng.random(len(steps)) < 0.4)
        along = np.exp(1j * (heading + rng.normal(0, 0.2) + np.cumsum(turns)))
        path = np.cumsum(along) * scene.px(log_uniform(rng, 900, 5000)) / len(steps)
        path += complex(*(rng.uniform(0.1, 0.9, 2) * scene.shape[::-1])) - path[rng.integers(len(path))]
        half = scene.px(log_uniform(rng, 22, 90)) * np.minimum(
            rng.uniform(2, 8) * np.minimum(steps, 1 - steps) + 0.2, 1
        )
        outline = np.r_[path + 1j * along * half, (path - 1j * along * half)[::-1]]
        band = np.maximum(band, filled(scene.shape, np.column_stack([outline.real, outline.imag])))
    band *= scene.bare_tissue()
    depth = np.exp(smooth_noise(rng, scene.shape, scene.px(800)) * 0.2) * np.float32(rng.uniform(0.45, 1.3))
    added = blur(scene.density, rng.uniform(0.5, 3)) * depth[..., None]
    scene.density += added * blur(band, log_uniform(rng, 0.5, 2))[..., None]
    seen = blur(grey(added), 3) > FAINTEST_FOLD / 2
    scene.marks[(band > 0.5) & seen] |= FOLDED
    scene.marks[(band > 0.5) & ~seen] |= FOLD_UNKNOWN


def copy_fold(source: Scene, scene: Scene, rng: Generator) -> None:
    """Darkens the scene's tissue as much as the real folds in `source` darken theirs."""
    folded = source.marked(FOLDED).view(np.uint8)
    near = cv2.dilate(folded, np.ones((21, 21), np.uint8)) > 0
    amount = grey(source.density)
    around = amount[near & (source.sections > 0) & ~source.marked(FOLDED | FOLD_UNKNOWN)]
    if not len(around):
        return
    where = blur(folded.astype(np.float32), 0.7) * scene.bare_tissue()
    more = np.clip(amount / max(float(np.median(around)), 0.05) - 1, 0, 4) * np.float32(rng.uniform(0.8, 1.3))
    added = blur(scene.density, rng.uniform(1, 4)) * (more * where)[..., None]
    scene.density += added
    inside = where > 0.5
    seen = blur(grey(added), 3) > FAINTEST_FOLD * blur(where, 3)
    scene.marks[inside & seen] |= FOLDED
    scene.marks[inside & ~seen] |= FOLD_UNKNOWN
