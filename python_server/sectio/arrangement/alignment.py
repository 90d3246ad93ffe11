"""Lays one section over another, by their texture or their shape, and measures how well they then agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from sectio.arrangement.sketch import Array, Sketch, blurred, motion

SEARCH_PX = 40
TURNS = 36
MOST_STRETCH = 1.4
"""In any direction, between two cuts."""
FEWEST_LANDMARKS = 4
SURE_TEXTURE = 6
"""Different pieces reach about 5, once one is stretched to suit the other."""
MIRROR = np.diag([-1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Fit:
    matrix: Array
    """From the first section to the second."""
    overlap: float
    """The share of the smaller that lies on the larger."""
    texture: float
    """How far the two textures agree, in standard deviations of what unrelated ones would."""


def texture_likeness(sketches: Sequence[Sketch]) -> Array:
    """For each two, a quick guess at `by_landmarks`: how many landmarks of either look most like one of the other."""
    looks = [each.landmarks[1] for each in sketches]
    owners = np.repeat(np.arange(len(looks)), [2 * each.shape[1] for each in looks])
    known = np.concatenate([each.reshape(-1, 128) for each in looks])
    votes = np.zeros((len(looks), len(looks)))
    for index, (own, _) in enumerate(looks):
        if len(own):
            likeness = own[:: 2 + len(looks) // 40] @ known.T
            likeness[:, owners == index] = 0
            votes[index] = np.bincount(owners[likeness.argmax(axis=1)], minlength=len(looks))
    return votes + votes.T


def shape_likeness(sketches: Sequence[Sketch]) -> Array:
    """For each two, a quick guess at `by_shape`: the best correlation at one size, turned about their centres."""
    middle = SEARCH_PX // 2
    discs = (_disc(each, each.radius)[0] for each in sketches)
    polar = np.array([cv2.warpPolar(each, (middle, TURNS), (middle, middle), middle - 1, 0) for each in discs])
    # What is the same all around says nothing of a shape.
    polar = (polar - polar.mean(axis=1, keepdims=True)) * np.sqrt(np.arange(middle, dtype=np.float32))
    spectra = fft.rfft(polar / (np.linalg.norm(polar, axis=(1, 2), keepdims=True) + 1e-6), axis=1)
    sides = [np.einsum("ifr,jfr->ijf", spectra, other) for other in (spectra.conj(), spectra)]
    return fft.irfft(np.array(sides)).max(axis=(0, 3))


def by_landmarks(first: Sketch, second: Sketch) -> Fit | None:
    """Starts from the map that most matching landmarks agree with, so the two need share only a part."""
    (ours, both_sides), (theirs, (their_looks, _)) = first.landmarks, second.landmarks
    if min(len(ours), len(theirs)) < FEWEST_LANDMARKS:
        return None
    rough, most = None, FEWEST_LANDMARKS - 1
    for side, looks in zip((np.eye(3), MIRROR), both_sides, strict=True):
        matches = sorted(cv2.BFMatcher(crossCheck=True).match(looks, their_looks), key=lambda each: each.distance)[:16]
        if len(matches) < FEWEST_LANDMARKS:
            continue
        sources, targets = ours[[m.queryIdx for m in matches]] @ side[:2, :2], theirs[[m.trainIdx for m in matches]]
        reach = 2 * max(first.um_per_px, second.um_per_px)
        found, agree = cv2.estimateAffinePartial2D(sources, targets, None, cv2.RANSAC, reach, 100, refineIters=0)
        count = len(np.unique(targets[agree.ravel() > 0], axis=0))
        if count > most and _is_plausible(found):
            rough, most = np.vstack([found, (0, 0, 1)]) @ side, count
    return None if rough is None else polish(first, second, rough)


def by_shape(first: Sketch, second: Sketch) -> tuple[Array, float]:
    """The best of all turns, shifts and mirrors, roughly, and how many times worse any other turn fits.

    That is near 1 for shapes that prove nothing: discs, rings, needle cores and squares fit each other in many ways.
    """
    radius, middle = max(first.radius, second.radius), SEARCH_PX / 2
    (fixed, from_fixed), (moving, from_moving) = _disc(first, radius), _disc(second, radius)
    turns = [motion(0, 0, turn=2 * math.pi * step / TURNS) for step in range(TURNS)]
    around = motion(middle, middle) @ np.array(turns) @ motion(-middle, -middle)
    turned = fft.rfft2(np.array([cv2.warpAffine(fixed, matrix[:2], fixed.shape) for matrix in around])).conj()
    sides = fft.rfft2(np.array([moving, np.roll(moving[:, ::-1], 1, axis=1)]))
    scores = fft.irfft2(sides[:, None] * turned)
    side, step, *offset = np.unravel_index(scores.argmax(), scores.shape)
    y, x = (np.array(offset) + middle) % SEARCH_PX - middle
    matrix = from_moving @ (MIRROR if side else np.eye(3)) @ motion(x, y) @ turns[step] @ np.linalg.inv(from_fixed)
    misfits = 1.02 - scores.max(axis=(2, 3))
    least = misfits[side, step]
    misfits[side, (step + np.arange(-3, 4)) % TURNS] = np.inf
    return matrix, float(misfits.min() / least)


def settle(first: Sketch, second: Sketch, rough: Array) -> Fit:
    """The turn and shift near a rough map that lay shape and stain over each other best, and then `polish`."""
    return polish(first, second, _descend(first, first.relief, second, second.relief, rough, 2, cv2.MOTION_EUCLIDEAN))


def polish(first: Sketch, second: Sketch, matrix: Array) -> Fit:
    """Follows the texture through the knife's compression, unless that could be chance.

    Outlines have no say here, or a torn cut would be stretched to fill a whole one.
    """
    closer = _descend(first, first.texture, second, second.texture, matrix, 1, cv2.MOTION_AFFINE)
    if (texture := _agreement(first, second, closer)) >= SURE_TEXTURE:
        matrix = closer
    else:
        texture = _agreement(first, second, matrix)
    shared = float(_shared(first, second, matrix).sum()) * first.um_per_px**2
    return Fit(matrix, shared / min(first.area, second.area / abs(np.linalg.det(matrix))), texture)


def _shared(first: Sketch, second: Sketch, matrix: Array) -> Array:
    return np.minimum(first.tissue, second.view(second.tissue, matrix @ first.to_slide, first.tissue.shape))


def _agreement(first: Sketch, second: Sketch, matrix: Array) -> float:
    shared = _shared(first, second, matrix)
    ours, theirs = first.texture * shared, second.view(second.texture, matrix @ first.to_slide, shared.shape) * shared
    # Bartlett's formula: smooth or striped textures agree by chance far more often than fine ones.
    spectra = fft.rfft2(np.array([ours, theirs]), [fft.next_fast_len(side, real=True) for side in shared.shape])
    chance = math.sqrt(np.mean(abs(spectra[0] * spectra[1]) ** 2) / (shared.sum() + 1))
    return float((ours * theirs).sum() / (chance + 1e-3))


def _disc(sketch: Sketch, radius: float) -> tuple[Array, Array]:
    """A small view around the centre, less its slow changes, and the map from its middle to the slide."""
    um_per_px = 2.5 * radius / SEARCH_PX
    to_slide = motion(sketch.centre[0], sketch.centre[1], um_per_px)
    grid = to_slide @ motion(-SEARCH_PX / 2, -SEARCH_PX / 2)
    seen = sketch.view(sketch.relief, grid, (SEARCH_PX, SEARCH_PX), 0.7 * um_per_px)
    seen -= 0.8 * blurred(seen, 3)
    return seen / (np.linalg.norm(seen) + 1e-6), to_slide


def _descend(first: Sketch, ours: Array, second: Sketch, theirs: Array, matrix: Array, zoom: float, kind: int) -> Array:
    grid, shape = first.to_slide @ motion(0, 0, zoom), tuple(math.ceil(side / zoom) for side in ours.shape)
    blur_um = zoom * max(first.um_per_px, second.um_per_px)
    fixed, moving = first.view(ours, grid, shape, blur_um), second.view(theirs, matrix @ grid, shape, blur_um)
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 2e-3
    start, everywhere = np.eye(2, 3, dtype=np.float32), np.ones(shape, np.uint8)
    try:
        _, step = cv2.findTransformECC(fixed, moving, start, kind, until, everywhere, 1)
    except cv2.error as error:
        if error.code != cv2.Error.StsNoConv:
            raise
        return matrix
    closer = matrix @ grid @ np.vstack([step, (0, 0, 1)]) @ np.linalg.inv(grid)
    return closer if _is_plausible(closer) else matrix


def _is_plausible(matrix: Array) -> bool:
    if not np.isfinite(matrix).all():
        return False
    most, least = np.linalg.svd(matrix[:2, :2], compute_uv=False)
    return bool(most < MOST_STRETCH and least > 1 / MOST_STRETCH)
