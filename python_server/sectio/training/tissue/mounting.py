"""What goes wrong when a section is mounted: it lies on itself, or air is caught under the coverslip."""

from functools import reduce

import cv2
import numpy as np
from numpy.random import Generator

from sectio.training.tissue.scene import (
    BUBBLE_UNKNOWN,
    BUBBLED,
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
    smooth_noise,
)

NARROWEST_FOLD_UM = 33
FAINTEST_FOLD = 0.13
"""In added density. A narrower or fainter fold is drawn, but left out of the loss."""
RIM_REACH_UM = 1000
"""Deeper inside a bubble, the network cannot see the rim."""


def fold(scene: Scene, rng: Generator) -> None:
    """A few folds. Each is the section's own tissue laid over itself, so the densities add up."""
    for _ in range(rng.choice([1, 1, 2])):
        tissue = ((scene.sections > 0) & ~scene.marked(INKED | FOLDED)).view(np.uint8)
        kind = (_pleats, _roll, _flap, _flake)[rng.choice(4, p=(0.68, 0.1, 0.12, 0.1))]
        edge = tissue - cv2.erode(tissue, np.ones((5, 5), np.uint8))
        places = np.argwhere((edge if (rng.random() < 0.45 or kind is _roll) and edge.any() else tissue)[::2, ::2])
        if len(places):
            angle = rng.uniform(0, 2 * np.pi)
            kind(scene, tissue, rng.choice(places)[::-1] * 2.0, np.array([np.cos(angle), np.sin(angle)]), rng)


def _pleats(scene: Scene, tissue: Array, place: Array, along: Array, rng: Generator) -> None:
    """Tapering bands of two or three layers, alone or in a fan, with darker creases where tissue is seen edge on."""
    width, across = scene.px(log_uniform(rng, 30, 120 if rng.random() < 0.7 else 450)), along[::-1] * [-1, 1]
    length, pitch = min(width * log_uniform(rng, 2, 30), scene.px(2500)), width * rng.uniform(3, 14)
    band, creases = np.zeros(scene.shape, np.float32), np.zeros(scene.shape, np.uint8)
    own = cv2.copyTo(scene.density, tissue)
    for index in range(rng.choice([1, 1, 1, 2, 3, 5])):
        start, heading = place + across * pitch * index * rng.normal(1, 0.15), along + across * rng.normal(0, 0.2)
        sides = _sides(start, heading * length * rng.uniform(0.6, 1), width, rng)
        band = np.maximum(band, filled(scene.shape, np.vstack([sides[0], sides[1][::-1]])))
        cv2.polylines(creases, [side.astype(np.int32) for side in sides[rng.integers(2) :]], False, 255, 2)
    layers = _layers(own, across * width, rng.choice([1, 2, 2, 2, 3]))
    layers *= 1 + blur(creases * np.float32(max(rng.uniform(-0.6, 1), 0) / 255), 0.8)[..., None]
    if rng.random() < 0.2:
        # The tissue in the pleat is missing beside it.
        ramp = np.maximum(np.linspace(-1, 1, len(sides[0])) * rng.choice([-1, 1]), 0)
        gap = np.outer(ramp * width * rng.uniform(0.5, 2), across)
        torn = filled(scene.shape, np.vstack([sides[0], (sides[0] + gap)[::-1]])) * tissue
        scene.density *= 1 - torn[..., None]
        scene.marks[torn > 0.5] |= TISSUE_UNKNOWN
    _lay_over(scene, layers, band * tissue, rng, width >= scene.px(NARROWEST_FOLD_UM))


def _sides(place: Array, reach: Array, width: float, rng: Generator) -> list[Array]:
    """The two edges of a spindle or a wedge that passes through `place`."""
    length, steps = np.hypot(*reach), np.linspace(-1, 1, 21)
    across = reach[::-1] * [-1, 1] / length
    bend = rng.normal(0, 0.1) * steps**2 + np.cumsum(rng.normal(0, log_uniform(rng, 0.002, 0.015), len(steps)))
    middle = place + np.outer(steps + rng.uniform(-0.9, 0.9), reach) + np.outer(bend, across * length)
    ends = [np.clip((1.05 + sign * steps) / log_uniform(rng, 0.05, 1.5), 0, 1) for sign in (1, -1)]
    half = width / 2 * ends[0] * ends[1]
    return [middle + np.outer(sign * half * rng.normal(1, 0.08, len(steps)), across) for sign in (1, -1)]


def _layers(own: Array, shift: Array, count: int) -> Array:
    """The tissue from either side, which is pushed together."""
    return reduce(np.add, (_moved(own, np.column_stack([np.eye(2), shift * n])) for n in (1.3, -1.3, 2.5)[:count]))


def _roll(scene: Scene, tissue: Array, place: Array, along: Array, rng: Generator) -> None:
    """A stretch of the edge, rolled up into a crescent."""
    depth, width = cv2.distanceTransform(tissue, cv2.DIST_L2, 3), scene.px(log_uniform(rng, 50, 220))
    y, x = (np.arange(side, dtype=np.float32) - centre for side, centre in zip(scene.shape, place[::-1], strict=True))
    taper = 1 - np.add.outer(y**2, x**2) / (width * log_uniform(rng, 2, 8)) ** 2
    crescent = np.clip(width * taper - cv2.blur(depth, (9, 9)), 0, 1).astype(np.float32) * tissue
    own = cv2.copyTo(scene.density, tissue)
    _lay_over(scene, own + _layers(own, along * width / 3, int(rng.integers(1, 4))), crescent, rng)


def _flap(scene: Scene, tissue: Array, place: Array, along: Array, rng: Generator) -> None:
    """A torn tongue or a stretch of the edge, turned over along a straight crease."""
    across, depth = along[::-1] * [-1, 1], scene.px(log_uniform(rng, 70, 400))
    angles = np.linspace(0, np.pi, 9)
    reach = depth * np.exp(rng.normal(0, 0.25, (len(angles), 1)))
    ragged = np.outer(np.cos(angles), along * log_uniform(rng, 0.7, 4)) + np.outer(np.sin(angles), across)
    lifted = filled(scene.shape, place + reach * ragged) * tissue
    mirror = _mirror(place, across)
    layer, landed = _moved(scene.density, mirror), _moved(lifted, mirror)
    on_tissue = tissue * (lifted < 0.5)
    scene.density *= 1 - lifted[..., None]
    scene.density += layer * (landed * (1 - on_tissue))[..., None]
    scene.sections[(landed > 0.5) & (scene.sections == 0)] = scene.sections[int(place[1]), int(place[0])]
    if np.count_nonzero(lifted) * scene.um_per_px**2 > 1e5:
        scene.sections[lifted > 0.5] = 0
    else:
        scene.marks[lifted > 0.5] |= TISSUE_UNKNOWN
    _lay_over(scene, layer * np.float32(rng.choice([1, 1, 2])), landed * on_tissue, rng)


def _flake(scene: Scene, tissue: Array, place: Array, along: Array, rng: Generator) -> None:
    """An angular scrap from nearby, crumpled into several layers."""
    size, corners = scene.px(log_uniform(rng, 70, 350)), rng.integers(5, 12)
    angles = np.sort(rng.uniform(0, 2 * np.pi, corners))
    outline = np.outer(np.cos(angles), along * rng.uniform(1, 2)) + np.outer(np.sin(angles), along[::-1] * [-1, 1])
    outline *= size * rng.uniform(0.6, 1.2, (corners, 1))
    own, layers = cv2.copyTo(scene.density, tissue), np.zeros_like(scene.density)
    for index in range(rng.integers(1, 4)):
        layer = _moved(own, cv2.getRotationMatrix2D(tuple(place + rng.normal(0, size, 2)), rng.uniform(0, 360), 1))
        part = place + outline * rng.uniform(0.4, 1, (corners, 1))
        layers += layer * filled(scene.shape, part)[..., None] if index else layer
    _lay_over(scene, layers, filled(scene.shape, place + outline) * tissue, rng)


def _lay_over(scene: Scene, layers: Array, where: Array, rng: Generator, wide: bool = True) -> None:
    x, y, width, height = cv2.boundingRect((where > 0).view(np.uint8))
    box = np.s_[max(y - 4, 0) : y + height + 4, max(x - 4, 0) : x + width + 4]
    where, density, marks = where[box], scene.density[box], scene.marks[box]
    # The upper layers are out of focus, and scatter some light of every colour.
    added = blur(layers[box], log_uniform(rng, 0.4, 1.3)) * np.float32(rng.uniform(0.65, 1.15))
    amount = grey(added)
    added += amount[..., None] * np.float32(0.45 * rng.random() ** 2)
    stray_light = np.float32(0.1 * rng.random() ** 2)
    doubled = -np.log((np.exp(-density - added) + stray_light) / (1 + stray_light))
    density += np.maximum(doubled - density, 0) * blur(where, log_uniform(rng, 0.3, 1))[..., None]
    seen = (where > 0.5) & (blur(np.minimum(amount, 2 * grey(density) / 3), 4) > FAINTEST_FOLD) & wide
    marks[(where > 0.5) & ~seen] |= FOLD_UNKNOWN
    marks[seen] = marks[seen] & (255 ^ FOLD_UNKNOWN) | FOLDED


def _mirror(point: Array, normal: Array) -> Array:
    return np.column_stack([np.eye(2) - 2 * np.outer(normal, normal), 2 * (point @ normal) * normal])


def _moved(layer: Array, motion: Array) -> Array:
    return cv2.warpAffine(layer, motion, layer.shape[1::-1])


def trap_air(scene: Scene, rng: Generator) -> None:
    """Bubbles with a dark rim and a washed-out inside. Only the part over tissue is taught."""
    inside = np.zeros(scene.shape, np.float32)
    places = np.argwhere(scene.sections[::4, ::4])[:, ::-1] * 4
    angles = np.linspace(0, 2 * np.pi, 96)
    largest = scene.px(log_uniform(rng, 120, 2500))
    for index in range(rng.choice([1, 1, 1, 2, 3, 6])):
        centre = rng.choice(places) if len(places) and rng.random() < 0.8 else rng.uniform(0, scene.shape[::-1])
        radius = largest * (log_uniform(rng, 0.15, 1) if index else 1)
        lobes = rng.choice([0, 0.04, 0.15])
        wobble = sum(rng.normal(0, lobes * 2 / n) * np.cos(n * angles + rng.uniform(0, 7)) for n in range(2, 7))
        outline = radius * np.exp(wobble)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        inside = np.maximum(inside, filled(scene.shape, centre + rng.normal(0, radius / 3, 2) + outline))
    depth = cv2.distanceTransform((inside > 0.5).view(np.uint8), cv2.DIST_L2, 5)

    dry = blur(scene.density, log_uniform(rng, 0.3, 3))
    dry += (grey(dry)[..., None] - dry) * np.float32(rng.uniform(0, 0.7) * (rng.random() < 0.6))
    if rng.random() < 0.25:
        # Dry tissue scatters light, so it can be grey and grainy instead.
        grain = np.maximum(smooth_noise(rng, scene.shape, rng.uniform(1, 4)) + rng.uniform(-1.5, 1), 0)
        dry += (grain * (scene.sections > 0) * np.float32(rng.uniform(0.05, 0.4)))[..., None]
    elif rng.random() < 0.5:
        dry *= np.float32(rng.uniform(0.3, 0.9))
    else:
        dry = -np.log(1 + (np.exp(-dry) - 1) * np.float32(rng.uniform(0.35, 0.9)))
    scene.density += (dry + np.float32(rng.uniform(-0.02, 0.14)) - scene.density) * inside[..., None]
    rim = np.clip(min(scene.px(log_uniform(rng, 14, 100)), largest / 3) + 1 - depth, 0, 1) * inside
    rim *= np.exp(smooth_noise(rng, scene.shape, largest) * rng.uniform(0, 0.4))
    scene.absorb(blur(rim, log_uniform(rng, 0.4, 2)), rng.uniform(0.9, 1.1, 3) * log_uniform(rng, 0.35, 2.5))

    seen = (depth > 0) & (depth < scene.px(RIM_REACH_UM)) & (scene.sections > 0)
    scene.marks[depth > 0] |= BUBBLE_UNKNOWN | FOLD_UNKNOWN
    scene.marks[seen] = scene.marks[seen] & (255 ^ BUBBLE_UNKNOWN) | BUBBLED
