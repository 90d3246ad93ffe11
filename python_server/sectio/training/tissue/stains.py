"""Restains and fades the tissue in a scene, and draws ink and marker strokes on it."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline

from sectio.training.tissue.scene import (
    BUBBLE_UNKNOWN,
    BUBBLED,
    FOLD_UNKNOWN,
    FOLDED,
    INKED,
    PEN_UNKNOWN,
    TISSUE_UNKNOWN,
    Array,
    Scene,
    blur,
    grey,
    log_uniform,
    smooth_noise,
)

# Optical density in red, green and blue.
HEMATOXYLIN = np.array([0.65, 0.70, 0.29])
EOSIN = np.array([0.07, 0.99, 0.11])
DAB = np.array([0.27, 0.57, 0.78])
COUNTERSTAIN = np.array([0.68, 0.60, 0.40])
MARGIN_INKS = np.array([[1, 1, 1], [1, 0.45, 0.8], [1, 0.7, 0.2], [0.05, 0.3, 1], [0.1, 0.8, 1]])
_UNMIX = np.linalg.pinv(np.column_stack([HEMATOXYLIN, EOSIN]))
# Optical density in red, green and blue.
INKS = {
    "black": (1.0, 1.0, 0.95),
    "blue": (1.0, 0.6, 0.1),
    "navy": (1.0, 0.85, 0.3),
    "green": (1.0, 0.35, 0.6),
    "teal": (1.0, 0.3, 0.35),
    "red": (0.1, 1.0, 0.85),
}
DENSEST_INK = 3.2


def vary_stain_strength(scene: Scene, rng: Generator, spread: float) -> None:
    scene.density = np.asarray(
        cv2.transform(scene.density, np.diag(np.exp(rng.normal(0, spread) + rng.normal(0, spread / 3, 3))))
    )


def restain(scene: Scene, rng: Generator) -> None:
    """Another lab's H&E, a special stain or an immunostain, fresh or faded. Dirt on the glass takes no stain."""
    before = scene.density.copy()
    _change_stain(scene, rng)
    stained = ((scene.sections > 0) | scene.marked(INKED | TISSUE_UNKNOWN)).view(np.uint8)
    near = cv2.blur(cv2.dilate(stained, np.ones((25, 25), np.uint8)).astype(np.float32), (17, 17))
    scene.density = np.asarray(cv2.blendLinear(scene.density, before, near, 1 - near))


def _change_stain(scene: Scene, rng: Generator) -> None:
    # Real ink is part of the image, and must stay recognizable.
    inked = scene.marked(INKED).any()
    kind = rng.random()
    if kind < 0.7 or (inked and kind < 0.95):
        mixing = np.eye(3) + rng.normal(0, 0.08, (3, 3))
    elif kind < 0.88 or inked:
        mixing = np.column_stack([_any_dye(rng), _any_dye(rng)]) @ _UNMIX * rng.uniform(0.8, 1.6)
        if rng.random() < 0.5:
            mixing = np.outer(_any_dye(rng), [0.6, 0.6, 0.6]) * rng.uniform(0.7, 2) + 0.2 * mixing
    else:
        _immunostain(scene, rng)
        return
    faded = not inked and rng.random() < 0.2
    strength = log_uniform(rng, 0.18, 0.6) if faded else log_uniform(rng, 0.7, 1.7)
    scene.density = np.asarray(cv2.transform(scene.density, mixing * strength))


def _any_dye(rng: Generator) -> Array:
    dye = rng.uniform(0.1, 1, 3)
    return dye / np.linalg.norm(dye)


def _immunostain(scene: Scene, rng: Generator) -> None:
    amount = grey(scene.density)
    patches = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 60, 4000)))
    positive = np.clip((patches - rng.uniform(-0.5, 1.5)) * log_uniform(rng, 1, 30), 0, 1) * (scene.sections > 0)
    scene.density[:] = 0
    scene.absorb(amount * (1 - positive), (COUNTERSTAIN + rng.normal(0, 0.07, 3)) * log_uniform(rng, 0.3, 1.3))
    scene.absorb(amount * positive, DAB * rng.uniform(1.5, 6))


def ink_margins(scene: Scene, rng: Generator) -> None:
    """Surgical ink along part of the tissue's edge. It stays tissue."""
    tissue = (scene.sections > 0).astype(np.uint8)
    width = 2 * round(scene.px(rng.uniform(15, 70))) + 3
    rim = tissue - cv2.erode(tissue, np.ones((width, width), np.uint8))
    patchy = smooth_noise(rng, scene.shape, scene.px(3000)) + 0.5 * smooth_noise(rng, scene.shape, scene.px(50))
    scene.absorb(blur(rim * np.clip(patchy, 0, 1), 0.7), rng.choice(MARGIN_INKS) * rng.uniform(1, 3))


def wash_out(scene: Scene, rng: Generator) -> None:
    """Part of the tissue nearly as clear as glass, as swollen submucosa is."""
    part = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 1000, 5000))) - rng.uniform(0, 1)
    fading = np.clip(part * 10, 0, 1) * scene.bare_tissue()
    scene.density *= 1 - fading[..., None] * np.float32(rng.uniform(0.7, 0.92))


def draw_pen(scene: Scene, rng: Generator, sharp: bool = False) -> None:
    """One pen's marks, on glass and tissue alike."""
    width = scene.px(log_uniform(rng, 130, 1500))
    nib = np.zeros(scene.shape, np.uint8)
    for _ in range(rng.integers(1, 4)):
        _trace(nib, _path(scene, width, rng), width, rng)
    if rng.random() < 0.1:
        centre = rng.uniform(0, scene.shape[::-1]).astype(int).tolist()
        cv2.circle(nib, centre, round(scene.px(rng.uniform(500, 1200))), 255, -1)
    apply_ink(scene, nib, width, rng, sharp)


def apply_ink(
    scene: Scene, nib: Array, width: float, rng: Generator, sharp: bool = False, densest: float = DENSEST_INK
) -> None:
    """Where `nib` is 255. Ink on the coverslip is usually a little out of focus."""
    coverage = nib.astype(np.float32) / 255
    if rng.random() < 0.6:
        ragged = smooth_noise(rng, scene.shape, width * rng.uniform(0.08, 0.5)) * rng.uniform(0.03, 0.15)
        softened = cv2.blur(coverage, (int(width / 6) * 2 + 1,) * 2)
        coverage = np.clip((softened + ragged * (softened > 0.02) - 0.5) * 12 + 0.5, 0, 1)
    inked = coverage > 0.5

    thickness = 1 + smooth_noise(rng, scene.shape, width * rng.uniform(0.5, 3)) * rng.uniform(0.03, 0.25)
    if rng.random() < 0.5:
        thickness += smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 16, 120))) * rng.uniform(0.02, 0.2)
    if rng.random() < 0.5:
        # Ink pools at the edges of a stroke, or thins out there.
        thickness += (1 - cv2.blur(coverage, (int(width / 4) * 2 + 1,) * 2)) * rng.uniform(-1, 2)
    focus = 0.5 if sharp or rng.random() < 0.4 else scene.px(rng.uniform(4, 35))
    amount = blur(coverage * np.maximum(thickness, 0.25), focus)
    colour = _ink(rng, densest)
    # Dense ink scatters some light, so it never gets quite black; paint markers hide what is under them.
    scene.density *= 1 - cv2.merge([np.minimum(amount, 1) * np.float32(rng.uniform(0, 1) ** 2)] * 3)
    scene.absorb(amount, colour)
    scene.marks[inked] = scene.marks[inked] & (255 ^ PEN_UNKNOWN) | INKED
    scene.marks[inked & scene.marked(FOLDED | BUBBLED)] |= FOLD_UNKNOWN | BUBBLE_UNKNOWN
    # Blurred dark ink looks wider than its nib, so its fringe is left out of the loss.
    scene.marks[~inked & ~scene.marked(INKED) & (amount * colour.max() > 0.4)] |= PEN_UNKNOWN


def _ink(rng: Generator, densest: float) -> Array:
    known = np.array(list(INKS.values()))
    hue = (
        (known[0] if rng.random() < 0.1 else rng.choice(known)) * rng.uniform(0.8, 1.2, 3)
        if rng.random() < 0.9
        else rng.uniform(0.05, 1, 3)
    )
    # Thin red or violet ink would be the colour of smooth tissue.
    return hue / hue.max() * log_uniform(rng, 1.6 if hue[1] > 1.1 * hue[0] else 0.5, densest)


def _path(scene: Scene, width: float, rng: Generator) -> Array:
    """Points (x, y) along a dot, a row of dots, a loop, a letter or a line. Rows of NaN lift the pen."""
    origin = rng.uniform(0, scene.shape[::-1])
    kind = rng.choice(["dots", "loop", "letter", "line"], p=[0.2, 0.25, 0.2, 0.35])
    if kind == "dots":
        dots = origin + np.outer(np.arange(rng.integers(1, 6)), rng.normal(0, 2.5 * width, 2))
        return np.vstack([[dot, dot + rng.normal(0, width / 5, 2), [np.nan] * 2] for dot in dots])
    if kind == "loop":
        angles = rng.uniform(0, 7) + np.linspace(0, rng.uniform(4, 7), 8)
        radii = width * log_uniform(rng, 1.5, 12) * rng.uniform(0.85, 1.15, (8, 1))
        knots = origin + radii * np.column_stack([np.cos(angles), np.sin(angles)])
        knots += origin - knots[rng.integers(8)]
    elif kind == "letter":
        knots = origin + rng.normal(0, 2.5 * width, (rng.integers(3, 7), 2))
    else:
        stride = rng.normal(0, max(scene.shape) / 4, 2)
        if rng.random() < 0.3:
            # A long stroke along the slide's side, which must not pass for its rim.
            stride = rng.permutation([max(scene.shape), rng.normal(0, 10)])
        wobble = np.hypot(*stride) * log_uniform(rng, 0.005, 0.25) + 1
        knots = origin + np.outer(np.arange(-2, 3), stride) + rng.normal(0, wobble, (5, 2))
    if rng.random() < 0.25:
        return knots
    return CubicSpline(np.arange(len(knots)), knots)(np.linspace(0, len(knots) - 1, 40))


def _trace(nib: Array, path: Array, width: float, rng: Generator) -> None:
    pressure = np.exp(np.cumsum(rng.normal(0, 0.04, len(path))))
    for start, end, force in zip(path, path[1:], pressure, strict=False):
        if np.isfinite([start, end]).all():
            cv2.line(nib, start.astype(int), end.astype(int), 255, max(1, round(width * force)))
