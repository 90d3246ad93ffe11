"""Draws the slides of the manual's screenshots into a folder: biopsies at 2 µm/px, each of two pieces cut twice."""

import sys
from pathlib import Path

import cv2
import numpy as np
import tifffile
from numpy.random import Generator, default_rng

HEMATOXYLIN, EOSIN, INK = np.array([(0.62, 0.80, 0.36), (0.10, 0.62, 0.24), (2.4, 1.5, 0.25)], np.float32)
WIDTH, HEIGHT = 3400, 2500
# Each piece's width, height and place along the slide, in pixels.
PIECES = [(1500, 1000, 950), (1000, 900, 2500)]
# The first piece's tumors, as shares of its width and height and a radius in µm.
Tumors = list[tuple[float, float, float]]
SLIDES: dict[str, Tumors] = {
    "biopsy-1": [(0.62, 0.45, 400), (0.25, 0.5, 150)],
    "biopsy-2": [],
    "biopsy-3": [(0.4, 0.5, 220)],
    "biopsy-4": [],
}


class Cut:
    """Two stains at 1 µm/px. The cuts through a piece share `shape`, and differ in their `cells`."""

    def __init__(self, width: int, height: int, shape: Generator, cells: Generator) -> None:
        self.size, self.shape, self.cells = (2 * width, 2 * height), shape, cells
        self.y, self.x = np.indices(self.size[::-1], dtype=np.float32)
        across, down = self.x - width, self.y - height
        self.depth = 1 - np.hypot(across / (0.84 * width), (down + 0.00022 * across**2 - 40) / (0.72 * height))
        self.depth += 0.07 * self.noise(420, shape) + 0.015 * self.noise(70, shape) + 0.008 * self.noise(150, cells)
        self.hematoxylin = 0.16 + 0.03 * self.noise(5, cells)
        self.eosin = 0.52 + 0.12 * self.noise(4, cells) + 0.1 * self.noise(14, cells) + 0.06 * self.noise(200, shape)
        self.eosin *= np.clip(4 * abs(self.noise(16, cells)) + 0.35, 0, 1)

    def noise(self, grain: int, random: Generator) -> np.ndarray:
        coarse = random.standard_normal((self.size[1] // grain + 2, self.size[0] // grain + 2), dtype=np.float32)
        return cv2.resize(coarse, self.size, interpolation=cv2.INTER_CUBIC)

    def oval(self, x: float, y: float, axes: tuple[float, float], angle: float, blue: float, pink: float = -1) -> None:
        for stain, amount in ((self.hematoxylin, blue), (self.eosin, pink)):
            if amount >= 0:
                cv2.ellipse(stain, ((float(x), float(y)), axes, float(np.degrees(angle))), (amount,), -1)

    def crypt(self, x: float, y: float, radius: float) -> None:
        uniform = self.cells.uniform
        self.oval(x, y, (2 * radius, 2 * radius), 0, 0.25, 0.55)
        for angle in np.arange(0, 6.28, 0.17):
            dx, dy = (radius - 6) * np.cos(angle), (radius - 6) * np.sin(angle)
            self.oval(x + dx, y + dy, (uniform(8, 12), 4.5), angle, uniform(1, 1.6))
        for angle in np.arange(0, 6.28, 0.55) + uniform():
            dx, dy = 0.45 * radius * np.cos(angle), 0.45 * radius * np.sin(angle)
            self.oval(x + dx, y + dy, (radius / 2, uniform(7, 12)), angle, 0.08, 0.08)
        self.oval(x, y, (10, 10), 0, 0, 0.03)

    def carcinoma(self, where: np.ndarray) -> None:
        uniform = self.cells.uniform
        field = self.noise(95, self.shape) + 0.45 * self.noise(38, self.shape)
        glands = where & (field > -0.45)
        lumina = glands & ((field > 1.15) | ((self.noise(22, self.shape) > 1.45) & (field > 0.1)))
        self.hematoxylin[glands] = (0.5 + 0.08 * self.noise(4, self.cells))[glands]
        self.eosin[glands] = (0.62 + 0.08 * self.noise(5, self.cells))[glands]
        down, across = np.gradient(cv2.GaussianBlur(field, (0, 0), 4))
        for y, x in self.cells.permutation(np.argwhere(glands & ~lumina))[::125]:
            angle = np.arctan2(down[y, x], across[y, x]) + self.cells.normal(0, 0.44)
            length, breadth, blue = uniform(9, 19), uniform(6, 10), uniform(0.75, 1.5)
            self.oval(x, y, (length, breadth), angle, blue + 0.4)
            self.oval(x, y, (length - 3, breadth - 3), angle, blue - 0.15)
        self.hematoxylin[lumina], self.eosin[lumina] = 0.02, 0.05

    def density(self, tumors: Tumors) -> np.ndarray:
        """Draws mucosa around the tumors, and returns the optical density at 2 µm/px."""
        width, height = self.size
        tissue, uniform = self.depth > 0, self.cells.uniform
        tumor = np.zeros_like(tissue)
        for x, y, radius in tumors:
            tumor |= np.hypot(self.x - x * width, self.y - y * height) + 25 * self.noise(120, self.shape) < radius
        for y, x in self.cells.integers(0, (height, width), (width * height // 170, 2)):
            if tissue[y, x] and (not tumor[y, x] or uniform() < 0.4):
                self.oval(x, y, (uniform(4, 9), uniform(3, 5)), uniform(0, np.pi), uniform(0.9, 1.7))
        for row, top in enumerate(range(60, height - 60, 104)):
            for left in range(60 + row % 2 * 58, width - 60, 116):
                x, y, radius = self.shape.integers((left - 8, top - 8, 38), (left + 8, top + 8, 47)).tolist()
                if self.depth[int(y), int(x)] > 0.06 and not tumor[int(y), int(x)]:
                    self.crypt(x, y, radius)
        self.carcinoma(tumor & tissue)
        density = tissue[..., None] * (self.hematoxylin[..., None] * HEMATOXYLIN + self.eosin[..., None] * EOSIN)
        return cv2.resize(density.clip(0), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def write_slide(path: Path, tumors: Tumors, seed: int) -> None:
    ink = cv2.ellipse(np.zeros((HEIGHT, WIDTH), np.float32), (900, 700), (760, 600), 0, 150, 235, (1,), 130)
    density = cv2.GaussianBlur(ink, (0, 0), 5)[..., None] * INK * bool(tumors)
    for level, (y, turn) in enumerate([(620, 0), (1850, -28)]):
        for piece, (width, height, x) in enumerate(PIECES):
            cut = Cut(width, height, default_rng(seed + piece), default_rng(seed + 10 + level))
            placing = cv2.getRotationMatrix2D((width / 2, height / 2), turn + 50 * piece, 1 - 0.04 * level)
            placing[:, 2] += (x - width / 2, y - height / 2)
            density += cv2.warpAffine(cut.density([] if piece else tumors), placing, (WIDTH, HEIGHT))
    rgb = (243 * np.exp(-density)).astype(np.uint8)
    with tifffile.TiffWriter(path) as tiff:
        for scale in (1, 0.5, 0.25):
            tiff.write(
                cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
                tile=(256, 256),
                compression="jpeg",
                resolution=(5000 * scale, 5000 * scale),
                resolutionunit="centimeter",
                subfiletype=int(scale < 1),
                metadata=None,
            )


if __name__ == "__main__":
    for index, (name, tumors) in enumerate(SLIDES.items()):
        write_slide(Path(sys.argv[1], f"{name}.tif"), tumors, 3 + 20 * index)
