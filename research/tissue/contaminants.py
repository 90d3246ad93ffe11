"""What lies on the glass besides tissue: ink of unusual kinds, printed dots, dirt and residue."""

import cv2
import numpy as np
from numpy.random import Generator

from sectio.training.tissue.scene import (
    BUBBLE_UNKNOWN,
    FOLD_UNKNOWN,
    INKED,
    PEN_UNKNOWN,
    TISSUE_UNKNOWN,
    Scene,
    blur,
    filled,
    log_uniform,
    random_pose,
    smooth_noise,
)
from sectio.training.tissue.stains import INKS, apply_ink

FAINTEST_INK = 0.2
"""In density. Fainter ink is drawn, but left out of the loss."""


def blot(scene: Scene, rng: Generator) -> None:
    """A broad dab of thin ink over tissue or at its edge, through which the tissue still shows."""
    if len(places := np.argwhere(scene.sections[::4, ::4])[:, ::-1] * 4):
        radius = scene.px(log_uniform(rng, 350, 1100))
        start, end = (rng.choice(places) + rng.normal(0, radius / 2, (2, 2))).astype(int)
        nib = cv2.line(np.zeros(scene.shape, np.uint8), start, end, 255, round(2 * radius))
        apply_ink(scene, nib, radius, rng, densest=1.8)


def draw_dry_stroke(scene: Scene, rng: Generator) -> None:
    """A pen that is running out, or ink that was partly wiped off: faint and streaky, and dense only here and there."""
    width, heading = scene.px(log_uniform(rng, 300, 1200)), rng.uniform(0, 2 * np.pi)
    headings = heading + np.cumsum(rng.normal(rng.normal(0, 0.05), 0.03, 40))
    path = np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0) * max(scene.shape) / 25
    path += rng.uniform(0.2, 0.8, 2) * scene.shape[::-1] - path[rng.integers(10, 30)]
    line = cv2.polylines(np.ones(scene.shape, np.uint8), [path.astype(np.int32)], False, 0)
    across = (
        cv2.distanceTransform(line, cv2.DIST_L2, 5) * (2 / width) + smooth_noise(rng, scene.shape, width / 2) * 0.05
    )
    streaks = np.interp(across, np.linspace(0, 1, 8), rng.normal(0, rng.uniform(0.05, 0.3), 8)).astype(np.float32)
    flow = smooth_noise(rng, scene.shape, width * rng.uniform(1, 3)) * rng.uniform(0.2, 0.6)
    grain = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 20, 150))) * rng.uniform(0, 0.25)
    inked = across < 1
    amount = blur(inked * np.exp(streaks + flow + grain), log_uniform(rng, 0.5, 4)) * log_uniform(rng, 0.3, 0.9)
    hue = np.array(INKS[rng.choice([name for name in INKS if name != "red"])]) * rng.uniform(0.85, 1.15, 3)
    # Dry ink scatters, and so veils what lies under it.
    scene.density *= 1 - np.minimum(amount, 1)[..., None] * np.float32(rng.uniform(0, 0.5))
    scene.absorb(amount, hue + (hue.mean() - hue) * rng.uniform(0, 0.4))
    scene.marks[inked & (amount <= FAINTEST_INK) & ~scene.marked(INKED)] |= PEN_UNKNOWN
    scene.marks[inked & (amount > FAINTEST_INK)] |= INKED
    scene.marks[inked] |= FOLD_UNKNOWN | BUBBLE_UNKNOWN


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
        haze = np.maximum(patches - rng.uniform(0, 1), 0) * (1 - blur(scene.bare_tissue(), 3))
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
