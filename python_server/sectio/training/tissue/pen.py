"""Draws marker strokes on a scene."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline

from sectio.training.tissue.scene import PEN, PEN_UNKNOWN, Array, Scene, blur, log_uniform, smooth_noise

# Optical density in red, green and blue.
INKS = {
    "black": (1.0, 1.0, 0.95),
    "blue": (1.0, 0.6, 0.1),
    "navy": (1.0, 0.85, 0.3),
    "green": (1.0, 0.35, 0.6),
    "teal": (1.0, 0.3, 0.35),
    "red": (0.1, 1.0, 0.85),
}


def draw_pen(scene: Scene, rng: Generator, sharp: bool = False) -> None:
    """One pen's marks, on glass and tissue alike. Ink on the coverslip is usually a little out of focus."""
    width = scene.px(log_uniform(rng, 130, 1500))
    nib = np.zeros(scene.shape, np.uint8)
    for _ in range(rng.integers(1, 4)):
        _trace(nib, _path(scene, width, rng), width, rng)
    if rng.random() < 0.1:
        centre = rng.uniform(0, scene.shape[::-1]).astype(int).tolist()
        cv2.circle(nib, centre, round(scene.px(rng.uniform(500, 1200))), 255, -1)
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
    colour = _ink(rng)
    # Dense ink scatters some light, so it never gets quite black; paint markers hide what is under them.
    scene.density *= 1 - cv2.merge([np.minimum(amount, 1) * np.float32(rng.uniform(0, 1) ** 2)] * 3)
    scene.absorb(amount, colour)
    scene.marks[inked] = scene.marks[inked] & (255 ^ PEN_UNKNOWN) | PEN
    # Blurred dark ink looks wider than its nib, so its fringe is left out of the loss.
    scene.marks[~inked & ~scene.marked(PEN) & (amount * colour.max() > 0.4)] |= PEN_UNKNOWN


def _ink(rng: Generator) -> Array:
    known = np.array(list(INKS.values()))
    hue = rng.choice(known) * rng.uniform(0.8, 1.2, 3) if rng.random() < 0.9 else rng.uniform(0.05, 1, 3)
    # Thin red or violet ink would be the colour of smooth tissue.
    return hue / hue.max() * log_uniform(rng, 1.6 if hue[1] > 1.1 * hue[0] else 0.5, 3.2)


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
        wobble = np.hypot(*stride) * log_uniform(rng, 0.01, 0.25) + 1
        knots = origin + np.outer(np.arange(-2, 3), stride) + rng.normal(0, wobble, (5, 2))
    if rng.random() < 0.25:
        return knots
    return CubicSpline(np.arange(len(knots)), knots)(np.linspace(0, len(knots) - 1, 40))


def _trace(nib: Array, path: Array, width: float, rng: Generator) -> None:
    pressure = np.exp(np.cumsum(rng.normal(0, 0.04, len(path))))
    for start, end, force in zip(path, path[1:], pressure, strict=False):
        if np.isfinite([start, end]).all():
            cv2.line(nib, start.astype(int), end.astype(int), 255, max(1, round(width * force)))
