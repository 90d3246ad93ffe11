"""Composes slides from real cut-outs: ribbons of serial sections, and sections that touch or are torn."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from sectio.training.tissue.overviews import Specimen
from sectio.training.tissue.scene import Array, Scene, log_uniform, random_pose
from sectio.training.tissue.stains import vary_stain_strength

NEEDLE_WIDTHS_PX = 12, 42


@dataclass(frozen=True)
class Layout:
    most_sections: int = 9
    touching: float = 0.5
    """The chance that a section touches an earlier one."""
    torn: float = 0.5
    ribbon: float = 0.35
    """The chance that all sections are copies of one."""
    zoom: float = 1.6
    """Cut-outs are scaled by up to this factor, either way."""
    stretch: float = 1.35
    least_visible: float = 0.4
    """A section with less of itself on the canvas is left out."""
    needles: float = 0
    """The chance that the sections are needle cores, side by side."""


def compose(cut_outs: Sequence[Specimen], scene: Scene, layout: Layout, rng: Generator) -> None:
    """Lay sections on `scene`."""
    count = int(rng.integers(2, layout.most_sections + 1))
    room_um = min(scene.shape) * scene.um_per_px * min(1.0, 1.15 / np.sqrt(count))
    needles = layout.needles > 0 and rng.random() < layout.needles
    # Sections of about the size that there is room for make crowded slides, which are the hard ones.
    fit = np.array([cut_out.extent_um for cut_out in cut_outs]) / room_um
    odds = np.array([cut_out.weight for cut_out in cut_outs]) * np.where(fit > 1, fit**-3.0, fit)
    if needles:
        odds = np.array([cut_out.weight * min(cut_out.slenderness, 8) ** 3 for cut_out in cut_outs])
    ribbon = rng.random() < layout.ribbon
    heading = rng.uniform(0, 2 * np.pi)
    centres: list[Array] = []
    for index in range(count):
        if index == 0 or not ribbon:
            cut_out = cut_outs[rng.choice(len(cut_outs), p=odds / odds.sum())]
            zoom = min(log_uniform(rng, 1 / layout.zoom, layout.zoom), room_um / cut_out.extent_um)
            pose = random_pose(rng, zoom * cut_out.um_per_px / scene.um_per_px, layout.stretch)
            if needles:
                pose = _as_needle(cut_out, scene, heading, rng)
        piece = cut_out.draw_whole(pose @ (np.eye(2) + rng.normal(0, 0.04, (2, 2))), scene.um_per_px)
        vary_stain_strength(piece, rng, 0.05 if ribbon else 0.15)
        if rng.random() < layout.torn:
            for _ in range(rng.choice([1, 1, 2, 3])):
                piece = tear(piece, rng)
        if not piece.sections.any():
            continue
        for attempt in range(4):
            if centres:
                in_line = (ribbon or needles) and attempt == 0
                direction = heading + rng.normal(0, 0.1) if in_line else rng.uniform(0, 2 * np.pi)
                start = centres[-1 if in_line else rng.integers(len(centres))]
                centre = beside(scene, piece, start, direction, _gap_px(scene, piece, layout, rng))
            else:
                slack = np.maximum(np.subtract(scene.shape, piece.shape), 0)
                centre = np.array(scene.shape) / 2 + rng.uniform(-0.3, 0.3, 2) * slack
            if paste(scene, piece, centre, len(centres) + 1, layout.least_visible, overlap=rng.random() < 0.2):
                centres.append(centre)
                break


def _as_needle(cut_out: Specimen, scene: Scene, heading: float, rng: Generator) -> Array:
    """The pose that makes a cut-out long and slender, across the heading."""
    moments = cv2.moments(cut_out.sections)
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / moments["m00"]
    variances, axes = np.linalg.eigh(spread)
    size = np.array([log_uniform(rng, *NEEDLE_WIDTHS_PX), min(scene.shape) * rng.uniform(0.3, 0.9)])
    angle = heading + rng.normal(0, log_uniform(rng, 0.02, 0.25))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return turn @ np.diag(size / np.sqrt(12 * variances + 1) * rng.choice([-1, 1], 2)) @ axes.T


def tear(piece: Scene, rng: Generator) -> Scene:
    """Break a section along a ragged line, and let one side drift and swing away."""
    rows, columns = np.nonzero(piece.sections[::2, ::2])
    if len(rows) < 16:
        return piece
    size = 2 * np.sqrt(len(rows))
    gap = min(size * log_uniform(rng, 0.02, 0.2), piece.px(900)) + 1
    margin = int(gap + 0.08 * max(piece.shape)) + 2
    density, sections, marks = (
        cv2.copyMakeBorder(layer, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        for layer in (piece.density, piece.sections, piece.marks)
    )
    chosen = rng.integers(len(rows))
    through = np.array([columns[chosen], rows[chosen]]) * 2.0 + margin
    angle = rng.uniform(0, 2 * np.pi)
    across, along = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    reach = float(sum(sections.shape))
    steps = np.linspace(-reach, reach, 241)
    wander = np.cumsum(rng.normal(0, reach / 120 * rng.uniform(0.2, 0.9), len(steps)))
    line = through + np.outer(steps, along) + np.outer(wander - wander[120], across)
    side = np.zeros(sections.shape, np.uint8)
    cv2.fillPoly(side, [np.vstack([line, line[[-1, 0]] + across * 2 * reach]).astype(np.int32)], 1)

    motion = cv2.getRotationMatrix2D(tuple(through), rng.normal(0, 3), 1)
    motion[:, 2] += (across + along * rng.normal(0, 0.4)) * gap
    layers = []
    for layer in (density, sections, marks):
        moving = cv2.copyTo(layer, side)
        moved = cv2.warpAffine(moving, motion, sections.shape[::-1], flags=cv2.INTER_NEAREST)
        layers.append(np.maximum(layer - moving, moved))
    x, y, width, height = cv2.boundingRect(layers[1])
    box = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
    return Scene(layers[0][box], layers[1][box], layers[2][box], piece.um_per_px)


def _gap_px(scene: Scene, piece: Scene, layout: Layout, rng: Generator) -> float:
    if rng.random() < layout.touching:
        return -1 - min(piece.shape) * log_uniform(rng, 0.005, 0.08)
    return scene.px(log_uniform(rng, 50, 2500))


def beside(scene: Scene, piece: Scene, start: Array, direction: float, gap_px: float) -> Array:
    """Where the piece's centre (row, column) comes to rest when it slides in from afar, towards `start`."""
    contours, _ = cv2.findContours(piece.sections, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    rim = np.concatenate(contours)[:, 0, ::-1]
    rim = rim[:: len(rim) // 150 + 1] - np.array(piece.shape) / 2
    step = np.array([np.sin(direction), np.cos(direction)])
    distances = np.linspace(0, max(scene.shape), 400)
    rows, columns = (np.add.outer(start[axis] + distances * step[axis], rim[:, axis]).astype(int) for axis in range(2))
    on_canvas = (rows >= 0) & (rows < scene.shape[0]) & (columns >= 0) & (columns < scene.shape[1])
    collides = (scene.sections[rows * on_canvas, columns * on_canvas] * on_canvas).any(axis=1)
    contact = distances[collides].max(initial=0)
    return start + step * (contact + gap_px)


def paste(
    scene: Scene,
    piece: Scene,
    centre: Array,
    number: int,
    least_visible: float,
    overlap: bool,
    most_covered: float = 0.08,
) -> bool:
    """Where tissue meets, it either lies in two layers (`overlap`) or is pressed edge to edge."""
    corner = (centre - np.array(piece.shape) / 2).round().astype(int)
    first, last = np.maximum(corner, 0), np.minimum(corner + piece.shape, scene.shape)
    if (last <= first).any():
        return False
    onto = tuple(slice(low, high) for low, high in zip(first, last, strict=True))
    part = tuple(slice(low, high) for low, high in zip(first - corner, last - corner, strict=True))
    inside, taken = piece.sections[part] > 0, scene.sections[onto] > 0
    if (
        inside.sum() < least_visible * np.count_nonzero(piece.sections)
        or (inside & taken).sum() > most_covered * inside.sum()
    ):
        return False
    scene.density[onto] += piece.density[part] if overlap else cv2.copyTo(piece.density[part], (~taken).view(np.uint8))
    scene.sections[onto][inside & ~taken] = number
    scene.marks[onto] |= piece.marks[part]
    return True
