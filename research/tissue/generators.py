"""What a laboratory's day brings besides ordinary sections: cores, tissue that looks like ink, and dirty glass."""

import cv2
import numpy as np
from numpy.random import Generator

from sectio.training.tissue.mounting import FAINTEST_FOLD
from sectio.training.tissue.overviews import Specimen
from sectio.training.tissue.scene import (
    BUBBLE_UNKNOWN,
    FOLD_UNKNOWN,
    FOLDED,
    INKED,
    TISSUE_UNKNOWN,
    Array,
    Scene,
    blur,
    filled,
    grey,
    log_uniform,
    random_pose,
    smooth_noise,
)
from sectio.training.tissue.stains import DAB, HEMATOXYLIN, INKS, apply_ink, vary_stain_strength

# Optical density in red, green and blue.
BLOOD = np.array([0.22, 1, 0.8])
BONE = np.array([[0.2, 1, 0.45], [0.75, 1, 0.45]])
"""Decalcified, and calcified."""
PIGMENTS = np.array([[1, 1, 1], [0.55, 0.8, 1], [0.35, 0.7, 1], [1, 0.6, 0.15]])
"""Carbon, melanin, hemosiderin and Prussian blue."""
DYES = np.array([[1, 0.55, 0.15], [1, 0.35, 0.45], [1, 0.9, 0.35], [1, 0.45, 0.3], [0.5, 0.8, 1], [0.2, 1, 0.7], DAB])
"""Aniline blue, light green, Giemsa, Alcian blue, silver, fuchsin and DAB."""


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


def _bare_tissue(scene: Scene) -> Array:
    return ((scene.sections > 0) & ~scene.marked(INKED)).astype(np.float32)


def _patches(scene: Scene, rng: Generator, least_um: float, most_um: float) -> Array:
    """Roughly unit normal values, whose contours are ragged and follow the tissue's own pattern."""
    grain, pattern = scene.px(log_uniform(rng, least_um, most_um)), blur(scene.density[..., 1], 2)
    ragged = smooth_noise(rng, scene.shape, grain) + smooth_noise(rng, scene.shape, grain / 5) * rng.uniform(0.1, 0.35)
    return ragged + (pattern - pattern.mean()) / (pattern.std() + 0.05) * np.float32(rng.normal(0, 0.4))


def counterstain(scene: Scene, rng: Generator) -> None:
    """Part or all of the tissue in a dye of a pen's colour. It can be nearly as even as ink."""
    tissue = _bare_tissue(scene)
    part = blur(tissue * np.clip(_patches(scene, rng, 200, 3000) * 4 + rng.uniform(-2, 14), 0, 1), 0.5)
    amount = grey(scene.density) / (cv2.mean(scene.density, tissue.astype(np.uint8))[1] + 0.05)
    amount = np.clip(amount, 0, 2) ** np.float32(rng.uniform(0.45, 1.2))
    scene.density *= 1 - part[..., None] * np.float32(rng.uniform(0.7, 1))
    scene.absorb(amount * part, rng.choice(DYES) * rng.uniform(0.85, 1.15, 3) * log_uniform(rng, 0.6, 3))


def deposit_pigment(scene: Scene, rng: Generator) -> None:
    """Grains, from scattered to almost confluent."""
    part = np.clip((_patches(scene, rng, 150, 2000) - rng.uniform(0, 1)) * log_uniform(rng, 1, 12), 0, 1)
    grains = smooth_noise(rng, scene.shape, log_uniform(rng, 1, 5)) + part * rng.uniform(1, 3.2) - 2
    amount = np.clip(grains * rng.uniform(0.7, 3), 0, 1) * np.minimum(part * 5, 1) * _bare_tissue(scene)
    scene.absorb(blur(amount, rng.uniform(0.3, 0.8)), rng.choice(PIGMENTS) * rng.uniform(1, 3.2))


def add_blood_or_bone(scene: Scene, rng: Generator) -> None:
    """Even, dense masses that replace the tissue: clots and full vessels, or trabeculae."""
    is_blood = rng.random() < 0.6
    field = _patches(scene, rng, 300, 2000)
    depth = field - rng.uniform(0.4, 1.3) if is_blood else rng.uniform(0.12, 0.45) - abs(field)
    mass = blur(np.clip(depth * 30, 0, 1) * _bare_tissue(scene), 0.6)
    grain = smooth_noise(rng, scene.shape, rng.uniform(1, 3)) * rng.uniform(0.04, 0.15)
    cracks = np.clip(abs(smooth_noise(rng, scene.shape, rng.uniform(15, 60))) * 25 + rng.uniform(0.1, 1), 0, 1)
    scene.density *= 1 - mass[..., None] * np.float32(rng.uniform(0.6, 1))
    colour = (BLOOD if is_blood else rng.choice(BONE)) * rng.uniform(0.8, 1.2, 3)
    scene.absorb(mass * (1 + grain) * cracks, colour * log_uniform(rng, 0.7, 2.4))


def blot(scene: Scene, rng: Generator) -> None:
    """A broad dab of thin ink over tissue or at its edge, through which the tissue still shows."""
    if len(places := np.argwhere(scene.sections[::4, ::4])[:, ::-1] * 4):
        radius = scene.px(log_uniform(rng, 350, 1100))
        start, end = (rng.choice(places) + rng.normal(0, radius / 2, (2, 2))).astype(int)
        nib = cv2.line(np.zeros(scene.shape, np.uint8), start, end, 255, round(2 * radius))
        apply_ink(scene, nib, radius, rng, densest=1.8)


def print_fiducials(scene: Scene, rng: Generator) -> None:
    """Rows of dots or rings that frame the tissue on slides for spatial assays. They are neither tissue nor pen."""
    radius, dots = scene.px(log_uniform(rng, 35, 90)), np.zeros(scene.shape, np.uint8)
    pitch, turn = radius * rng.uniform(2.6, 5), random_pose(rng, 1, 1)
    origin, rings, stagger = rng.uniform(0, scene.shape[::-1]), rng.random(), rng.choice([0, 0.5])
    for row in range(rng.integers(1, 5)):
        for column in range(-(count := int(max(scene.shape) / pitch)), count):
            centre = origin + turn @ [column + stagger * row, row * 0.9] * pitch
            thickness = max(1, round(radius / 3)) if rng.random() < rings else -1
            cv2.circle(dots, centre.astype(int).tolist(), round(radius), 255, thickness, cv2.LINE_AA)
    scene.absorb(blur(dots / np.float32(255), 0.8), rng.uniform(0.75, 1.2, 3) * log_uniform(rng, 0.15, 2))


def dirty_glass(scene: Scene, rng: Generator) -> None:
    """Grey specks all over, or a haze of stain with no edge and no texture."""
    patches = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 800, 4000)))
    if rng.random() < 0.35:
        haze = np.maximum(patches - rng.uniform(0, 1), 0) * (1 - blur(_bare_tissue(scene), 3))
        scene.absorb(haze, rng.uniform(0.2, 1, 3) * log_uniform(rng, 0.03, 0.2))
        return
    specks = rng.random(scene.shape, np.float32) < log_uniform(rng, 0.0005, 0.03) * np.exp(patches * rng.uniform(0, 1))
    sigma = log_uniform(rng, 0.5, 2)
    amount = blur(specks * rng.random(scene.shape, np.float32), sigma) * np.float32(6 * sigma**2)
    scene.absorb(amount, rng.uniform(0.9, 1.1, 3) * log_uniform(rng, 0.1, 1.2))


def draw_even_stroke(scene: Scene, rng: Generator) -> None:
    """Ink with no grain and a sharp edge, often straight. Else all that is so even passes for the slide's rim."""
    nib, width = np.zeros(scene.shape, np.uint8), round(scene.px(log_uniform(rng, 160, 900)))
    for _ in range(rng.integers(1, 3)):
        heading = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.05 if rng.random() < 0.5 else 2)
        headings = heading + np.cumsum(np.full(20, rng.normal(0, 0.1) * (rng.random() < 0.4)))
        path = np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0) * log_uniform(rng, 8, 60)
        path += rng.uniform(0.1, 0.9, 2) * scene.shape[::-1] - path[rng.integers(len(path))]
        cv2.polylines(nib, [path.astype(np.int32)], False, 1, width)
    hue = np.array(INKS["black" if rng.random() < 0.3 else rng.choice(list(INKS))]) * rng.uniform(0.9, 1.1, 3)
    scene.density *= 1 - nib[..., None] * np.float32(rng.random() < 0.25)
    scene.absorb(nib.astype(np.float32), hue * rng.uniform(1.8 if np.ptp(hue) < 0.3 or hue[1] > hue[0] else 1, 3))
    scene.marks[nib > 0] = scene.marks[nib > 0] & TISSUE_UNKNOWN | INKED | FOLD_UNKNOWN | BUBBLE_UNKNOWN


def dry_droplets(scene: Scene, rng: Generator) -> None:
    """Grey residue of water, solvent or a finger, and patches where the coverslip has lifted. None has a stain."""
    amount, largest = np.zeros(scene.shape, np.float32), log_uniform(rng, 120, 900)
    angles = np.linspace(0, 2 * np.pi, 48)
    for _ in range(int(log_uniform(rng, 1, 8))):
        lobes = log_uniform(rng, 0.02, 0.35)
        wobble = sum(rng.normal(0, lobes / n**0.7) * np.cos(n * angles + rng.uniform(0, 7)) for n in range(2, 12))
        outline = np.exp(wobble)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        pose = random_pose(rng, scene.px(largest * log_uniform(rng, 0.3, 1)), rng.choice([1.2, 1.2, 3]))
        amount += filled(scene.shape, outline @ pose.T + rng.uniform(0, scene.shape[::-1])) * log_uniform(rng, 0.4, 1)
    rim = np.maximum(amount - blur(amount, log_uniform(rng, 1.5, 8)), 0) * np.float32(max(rng.uniform(-1, 3), 0))
    grain = scene.px(log_uniform(rng, 25, 250))
    mottle = np.exp(smooth_noise(rng, scene.shape, grain) * rng.uniform(0, 0.6))
    amount = blur((amount + rim) * mottle, log_uniform(rng, 0.5, 7)) * np.float32(log_uniform(rng, 0.05, 0.7))
    scene.absorb(amount, rng.normal(1, 0.06, 3) * (1 + rng.uniform(-0.1, 0.2) * np.array([-1, 0, 1])))
    if rng.random() < 0.4:
        # A thin film shimmers.
        scene.absorb(amount * smooth_noise(rng, scene.shape, grain * 2), rng.normal(0, 0.1, 3))
    scene.marks[(amount > 0.1) & (scene.sections > 0)] |= BUBBLE_UNKNOWN


def thicken(scene: Scene, rng: Generator) -> None:
    """Crush, cautery and a thick cut darken tissue as a fold does, but with no clean edge and no second pattern."""
    part = np.clip((_patches(scene, rng, 120, 900) - rng.uniform(0.6, 1.4)) * rng.uniform(0.5, 2), 0, 1)
    part = blur(part * _bare_tissue(scene), 1) * grey(scene.density)
    own = np.maximum(cv2.mean(scene.density, scene.sections)[:3], 0.01)
    scene.absorb(part, (own / own.mean() if rng.random() < 0.5 else 1.8 * HEMATOXYLIN) * rng.uniform(0.5, 2))


def copy_fold(source: Scene, scene: Scene, rng: Generator) -> None:
    """Darkens the scene's tissue as much as the real folds in `source` darken theirs."""
    folded = source.marked(FOLDED).view(np.uint8)
    near = cv2.dilate(folded, np.ones((21, 21), np.uint8)) > 0
    amount = grey(source.density)
    around = amount[near & (source.sections > 0) & ~source.marked(FOLDED | FOLD_UNKNOWN)]
    if not len(around):
        return
    where = blur(folded.astype(np.float32), 0.7) * _bare_tissue(scene)
    more = np.clip(amount / max(float(np.median(around)), 0.05) - 1, 0, 4) * np.float32(rng.uniform(0.8, 1.3))
    added = blur(scene.density, rng.uniform(1, 4)) * (more * where)[..., None]
    scene.density += added
    inside = where > 0.5
    seen = blur(grey(added), 3) > FAINTEST_FOLD * blur(where, 3)
    scene.marks[inside & seen] |= FOLDED
    scene.marks[inside & ~seen] |= FOLD_UNKNOWN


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
