"""Images of ordinary slides, on which a fine-tuned model must answer as it did before.

Users do not have the data that the bundled model learned from. Generated tissue stands in for it, and so does their
own: without what lies around it, and at other scales, in other colours and out of focus.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from sectio.geometry.frames import RGB, Mask
from sectio.training.tissue.artefacts import scan
from sectio.training.tissue.corrections import UM_PER_PX
from sectio.training.tissue.generated import generated_overviews
from sectio.training.tissue.layout import Layout
from sectio.training.tissue.pen import draw_pen
from sectio.training.tissue.samples import Sampler
from sectio.training.tissue.scene import Scene, blur, log_uniform, random_pose
from sectio.training.tissue.sources import Source
from sectio.training.tissue.stains import EOSIN, HEMATOXYLIN

OWN_SHARE = 0.5
KEPT = 400


class Rehearsal:
    """Few images resemble what is being corrected, and only those teach much. So the hardest come back."""

    def __init__(self, sources: Sequence[Source], side: int) -> None:
        self._side = side
        self._generated = Sampler(generated_overviews(), UM_PER_PX, composed=0, layout=Layout())
        self._own = [(each, points) for each in sources if len(points := np.argwhere(each.sections[::8, ::8]) * 8)]
        self._kept: dict[int, tuple[RGB, Mask]] = {}
        self._losses = np.zeros(KEPT)
        self._drawn = np.zeros(0, int)

    def draw(self, count: int, rng: Generator) -> list[tuple[RGB, Mask]]:
        """Images with their tissue. Half are new, and take the places of the easiest."""
        new = np.argsort(self._losses)[: count // 2 if self._kept else count]
        self._kept |= {int(place): self._new(rng) for place in new}
        again = rng.choice(KEPT, count - len(new), p=self._losses / self._losses.sum()) if len(new) < count else new[:0]
        self._drawn = np.concatenate([new, again])
        turns = int(rng.integers(4))
        kept = (self._kept[place] for place in self._drawn)
        return [(np.rot90(image, turns).copy(), np.rot90(tissue, turns).copy()) for image, tissue in kept]

    def note(self, losses: Sequence[float]) -> None:
        """Of the images that were drawn last."""
        self._losses[self._drawn] = np.fmax(losses, 1e-9)

    def _new(self, rng: Generator) -> tuple[RGB, Mask]:
        if self._own and rng.random() < OWN_SHARE:
            scene = self._patchwork(rng)
            _redye(scene, rng)
            if rng.random() < 0.2:
                draw_pen(scene, rng)
            image = scan(scene, rng, blur_chance=0.65)
        else:
            image, scene = self._generated.draw(self._side, rng)
        return sharpened(image, rng), scene.sections > 0

    def _patchwork(self, rng: Generator) -> Scene:
        """Several views of one slide's tissue, so that a biopsy can stand for a resection too."""
        source, points = self._own[rng.integers(len(self._own))]
        scene, zoom = Scene.blank(self._side, self._side, UM_PER_PX), log_uniform(rng, 0.5, 3)
        for _ in range(rng.integers(1, 6)):
            centre = rng.choice(points)[::-1] + rng.uniform(-0.4, 0.4, 2) * self._side / zoom
            view = source.draw(random_pose(rng, zoom), centre, scene.shape, UM_PER_PX)
            free = ((view.sections > 0) & (view.marks == 0) & (scene.sections == 0)).view(np.uint8)
            cv2.copyTo(view.density, free, scene.density)
            scene.sections |= free
        return scene


def sharpened(image: RGB, rng: Generator) -> RGB:
    """Turning and scaling soften every crop. Left so, a real slide's sharpness could pass for an artefact's texture."""
    amount = max(rng.uniform(-1.5, 2.5), 0)
    return np.asarray(cv2.addWeighted(image, 1 + amount, blur(image, 0.7), -amount, 0))


def _redye(scene: Scene, rng: Generator) -> None:
    """Keeps the tissue's pattern, at any contrast, and gives it any mean colour: mostly one of H&E."""
    mean = np.maximum(cv2.mean(scene.density, scene.sections)[:3], 0.02)
    nuclei, contrast = rng.uniform(0.1, 1), log_uniform(rng, 0.35, 1.5)
    dye = nuclei * HEMATOXYLIN + (1 - nuclei) * EOSIN + rng.uniform(0, 0.2) + rng.normal(0, 0.06, 3)
    dye = (dye if rng.random() < 0.8 else rng.uniform(0.1, 1, 3)) * log_uniform(rng, 0.15, 1.6)
    dyed = cv2.transform(scene.density, np.column_stack([np.diag(contrast * dye / mean), (1 - contrast) * dye]))
    scene.density = blur(cv2.copyTo(dyed, scene.sections), rng.uniform(0.3, 0.6))
