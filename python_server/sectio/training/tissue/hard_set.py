"""Seeded test slides of the kinds that real labelled ones are short of, composed from held-out overviews."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sectio.geometry.frames import RGB
from sectio.training.tissue.layout import Layout, compose
from sectio.training.tissue.overviews import PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.pen import draw_pen
from sectio.training.tissue.scene import PEN, TISSUE_UNKNOWN, Scene, blur
from sectio.training.tissue.sources import Source

UM_PER_PX = 8
SLIDES_OF_A_KIND = 30
CROWDED = Layout(most_sections=5, touching=0.6, torn=0.4, zoom=1, stretch=1, least_visible=1)


class HardSet:
    def __init__(self, overviews: Sequence[Overview], seed: int = 0) -> None:
        self.seed = seed
        self.pen_free = [overview for overview in overviews if not (overview.labels == PEN_LABEL).any()]
        self.cut_outs = [
            cut_out
            for overview in overviews
            if overview.sections_certain and overview.um_per_px <= UM_PER_PX
            for cut_out in Source.of(overview, UM_PER_PX).cut_outs()
            if not (cut_out.marks & PEN).any()
        ]

    def touching_and_torn(self) -> Iterator[Overview]:
        for index, rng in enumerate(self._generators()):
            scene = Scene.blank(2400, 2400, UM_PER_PX)
            compose(self.cut_outs, scene, CROWDED, rng)
            yield _overview(f"crowded-{index}", scene.render(), scene)

    def sharp_pen(self) -> Iterator[Overview]:
        for index, rng in enumerate(self._generators()):
            scene = Scene.blank(1280, 1280, UM_PER_PX)
            compose(self.cut_outs, scene, replace(CROWDED, most_sections=2), rng)
            draw_pen(scene, rng, sharp=True)
            yield _overview(f"pen-{index}", scene.render(), scene)

    def blurred(self) -> Iterator[Overview]:
        rng = np.random.default_rng(self.seed)
        for overview in self.pen_free:
            yield replace(overview, image=blur(overview.image, rng.uniform(16, 48) / overview.um_per_px))

    def _generators(self) -> list[np.random.Generator]:
        return np.random.default_rng(self.seed).spawn(SLIDES_OF_A_KIND if self.cut_outs else 0)


def _overview(name: str, image: RGB, scene: Scene) -> Overview:
    labels = scene.sections.copy()
    labels[scene.marked(TISSUE_UNKNOWN)] = UNSURE_LABEL
    labels[scene.marked(PEN)] = PEN_LABEL
    return Overview(name, name, image, scene.um_per_px, labels)
