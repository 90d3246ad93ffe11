"""Things on a slide that are neither tissue nor pen, and what scanners do to an image."""

import cv2
import numpy as np
from numpy.random import Generator

from sectio.geometry.frames import RGB
from sectio.models.tissue_network import GLASS_LEVEL
from sectio.training.tissue.scene import BUBBLE_UNKNOWN, PEN_UNKNOWN, Array, Scene, blur, log_uniform, smooth_noise


def soil(scene: Scene, rng: Generator) -> None:
    chances = {_air_pockets: 0.06, _coverslip_edge: 0.15, _shadow: 0.16, _dust: 0.35, _print: 0.03, _uneven_light: 0.3}
    for add, chance in chances.items():
        if rng.random() < chance:
            add(scene, rng)
    # Inference balances the glass's colour first, so only a mild tint is left to learn.
    scene.glass = (GLASS_LEVEL,) * 3
    if rng.random() < 0.4:
        tint = np.exp(-np.abs(rng.normal(0, 0.04 if rng.random() < 0.2 else 0.012, 3)))
        red, green, blue = tint * (255 - log_uniform(rng, 2, 28))
        scene.glass = red, green, blue


def _grey(rng: Generator, density: float) -> Array:
    return density * rng.uniform(0.8, 1.2, 3)


def _air_pockets(scene: Scene, rng: Generator) -> None:
    """With rims that can be too faint to call them bubbles."""
    rims, insides = np.zeros((2, *scene.shape), np.float32)
    for _ in range(rng.integers(1, 5)):
        radius = scene.px(log_uniform(rng, 80, 4000))
        axes = 2 * radius, radius * rng.uniform(1.3, 2)
        ellipse = tuple(rng.uniform(0, scene.shape[::-1])), axes, rng.uniform(0, 180)
        cv2.ellipse(insides, ellipse, 1, -1)
        cv2.ellipse(rims, ellipse, 1, max(1, round(scene.px(log_uniform(rng, 10, 80)))))
    amount = blur(rims * log_uniform(rng, 0.15, 2) + insides * rng.uniform(-0.02, 0.12), rng.uniform(0.5, 2))
    scene.absorb(amount, _grey(rng, 1))
    scene.marks[insides + rims > 0] |= BUBBLE_UNKNOWN


def _beyond_a_line(scene: Scene, rng: Generator) -> Array:
    """Each pixel's signed distance from a random line, which mostly runs along the slide's sides."""
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.03 if rng.random() < 0.8 else 1)
    rows, columns = (np.arange(side, dtype=np.float32) - rng.uniform(0, side) for side in scene.shape)
    return np.add.outer(rows * np.float32(np.sin(angle)), columns * np.float32(np.cos(angle)))


def _shadow(scene: Scene, rng: Generator) -> None:
    """The slide's rim or its holder: a broad, dull, streaky band."""
    beyond = _beyond_a_line(scene, rng)
    band = np.clip(beyond / scene.px(log_uniform(rng, 20, 600)), 0, 1)
    if rng.random() < 0.6:
        band *= np.clip((scene.px(log_uniform(rng, 200, 2000)) - beyond) / scene.px(60), 0, 1)
    streaks = np.interp(beyond, np.linspace(0, scene.px(3000), 40), rng.normal(1, rng.uniform(0, 0.4), 40))
    grain = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 20, 300))) * rng.uniform(0, 0.25)
    # Over tissue it stays light, or there would be nothing left to see.
    density = log_uniform(rng, 0.08, 0.3 if (band * (scene.sections > 0)).mean() > 0.03 else 1.6)
    brownish = np.array([1, 1, 1]) + rng.uniform(0, 1) * np.array([-0.15, 0, 0.3])
    scene.absorb(band * (streaks.astype(np.float32) + grain), _grey(rng, density) * brownish)
    if rng.random() < 0.5:
        grit = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 20, 90))) - rng.uniform(0.8, 2)
        scene.absorb(np.maximum(grit, 0) * band * (scene.sections == 0), _grey(rng, rng.uniform(0.1, 0.8)) * brownish)


def _coverslip_edge(scene: Scene, rng: Generator) -> None:
    beyond = _beyond_a_line(scene, rng)
    amount = np.zeros(scene.shape, np.float32)
    for offset in np.cumsum(rng.uniform(0, scene.px(300), rng.integers(1, 4))):
        half_width = scene.px(log_uniform(rng, 8, 90))
        amount += np.clip(1.5 - np.abs(beyond - np.float32(offset)) / half_width, 0, 1) * log_uniform(rng, 0.1, 1.5)
    scene.absorb(amount * (1 + 0.3 * smooth_noise(rng, scene.shape, scene.px(300))), _grey(rng, 1))
    if rng.random() < 0.6:
        # Mounting medium has run out, with a wavy front.
        front = beyond + smooth_noise(rng, scene.shape, scene.px(1500)) * scene.px(rng.uniform(0, 300))
        scene.absorb(np.clip(front, 0, 1), np.array([0.7, 0.9, 1.4]) * _grey(rng, log_uniform(rng, 0.02, 0.2)))


def _dust(scene: Scene, rng: Generator) -> None:
    specks = np.zeros(scene.shape, np.float32)
    for _ in range(int(log_uniform(rng, 1, 60))):
        fibre = rng.random() < 0.15
        step = scene.px(150 if fibre else log_uniform(rng, 4, 70))
        heading = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.35 if fibre else 2, 12 if fibre else 5))
        path = (
            rng.uniform(0, scene.shape[::-1]) + np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), 0) * step
        )
        thickness = max(1, round(scene.px(16) if fibre else step * 1.5))
        cv2.polylines(specks, [path.astype(np.int32)], False, log_uniform(rng, 0.06, 2.5), thickness)
    scene.absorb(blur(specks, scene.px(log_uniform(rng, 4, 45))), _grey(rng, 1))


def _print(scene: Scene, rng: Generator) -> None:
    """The maker's marks on the glass. They look much like pen, so only the tissue output learns from them."""
    letters = np.zeros(scene.shape, np.uint8)
    text = "".join(rng.choice(list("+++XTPLUS0123"), rng.integers(1, 5)))
    size = scene.px(rng.uniform(900, 2500)) / 22
    corner = rng.uniform(0, scene.shape[::-1]).astype(int).tolist()
    cv2.putText(letters, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, 255, max(1, round(3 * size)))
    printed = (letters > 127) & (scene.sections == 0)
    grain = 1 + 0.2 * smooth_noise(rng, scene.shape, 2)
    scene.absorb(blur(printed * grain, 1), _grey(rng, log_uniform(rng, 0.3, 3)))
    scene.marks[printed] |= PEN_UNKNOWN


def _uneven_light(scene: Scene, rng: Generator) -> None:
    shade = smooth_noise(rng, scene.shape, scene.px(log_uniform(rng, 1000, 8000))) * rng.uniform(0, 0.025)
    period = scene.px(rng.uniform(300, 1200))
    for axis in range(2):
        if rng.random() < 0.5:
            across_field = np.arange(scene.shape[axis], dtype=np.float32) / period % 1 - 0.5
            shade += np.expand_dims(across_field**2 * rng.uniform(0, 0.2), 1 - axis)
    scene.absorb(shade, _grey(rng, 1))


def scan(scene: Scene, rng: Generator, blur_chance: float = 0.35) -> RGB:
    """Photograph the scene. Parts may be left unscanned, which also clears their labels."""
    image: Array = scene.render()
    if rng.random() < 0.7:
        image = _shift_colours(image, rng)
    if rng.random() < 0.4:
        noise = rng.standard_normal((64, 64, 3), dtype=np.float32) * log_uniform(rng, 0.4, 4)
        tiled = np.tile(noise, (scene.shape[0] // 64 + 1, scene.shape[1] // 64 + 1, 1))
        image = cv2.add(image, tiled[: scene.shape[0], : scene.shape[1]], dtype=cv2.CV_8U)
    if rng.random() < 0.14:
        _leave_unscanned(image, scene, rng)
    coarse_px = scene.px(log_uniform(rng, 12, 60))
    if rng.random() >= blur_chance or coarse_px <= 1:
        return _compress(image, rng)
    if rng.random() < 0.35:
        return _compress(blur(image, coarse_px * 0.8), rng)
    small = cv2.resize(image, None, fx=1 / coarse_px, fy=1 / coarse_px, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        grain = rng.standard_normal((*small.shape[:2], 1), dtype=np.float32).repeat(3, axis=2)
        small = cv2.add(small, grain * log_uniform(rng, 0.4, 2.5), dtype=cv2.CV_8U)
    enlarging = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    return np.asarray(cv2.resize(_compress(small, rng), scene.shape[::-1], interpolation=enlarging))


def _shift_colours(image: Array, rng: Generator) -> Array:
    """Hue, saturation, brightness and contrast, as one linear map."""
    grey = np.full((3, 3), 1 / 3)
    hue, _ = cv2.Rodrigues(np.full(3, rng.normal(0, 0.12)))
    contrast = log_uniform(rng, 0.8, 1.2)
    matrix = (grey + (hue - grey) * log_uniform(rng, 0.6, 1.4)) * contrast
    return cv2.transform(image, np.column_stack([matrix, np.full(3, 240 * (1 - contrast) + rng.normal(0, 4))]))


def _leave_unscanned(image: Array, scene: Scene, rng: Generator) -> None:
    """Whole camera fields are missing: black, white or a flat grey, mostly where there was no tissue."""
    field = max(2, round(scene.px(log_uniform(rng, 400, 5000))))
    rows, columns = ((np.arange(side) + rng.integers(field)) // field for side in scene.shape)
    missing = smooth_noise(rng, (rows[-1] + 1, columns[-1] + 1), rng.uniform(1, 4)) > rng.uniform(-1, 1)
    if rng.random() < 0.92:
        tissue_rows, tissue_columns = np.nonzero(scene.sections[::4, ::4])
        missing[rows[tissue_rows * 4], columns[tissue_columns * 4]] = False
    missing = missing[rows][:, columns]
    image[missing] = rng.choice([0, 0, 255, 255, int(rng.integers(200, 255))])
    scene.sections[missing] = scene.marks[missing] = 0


def _compress(image: Array, rng: Generator) -> RGB:
    if rng.random() < 0.5:
        return image
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 96))])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
