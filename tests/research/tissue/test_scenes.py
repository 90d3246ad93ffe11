"""What the recipe generates or labels by itself must carry the right labels."""

from itertools import islice

import cv2
import numpy as np
import pytest

from research.tissue.contaminants import draw_dry_stroke
from research.tissue.histology import loosen
from research.tissue.self_labels import grey_islands
from research.tissue.shapes import fat_lobes, with_fat
from sectio.training.tissue.overviews import Overview, Specimen
from sectio.training.tissue.scene import INKED, PEN_UNKNOWN, Scene
from sectio.training.tissue.stains import restain
from support.specimens import GLASS, discs, on_glass

SHAPE = 400, 640
ISLANDS = discs(SHAPE, (1, 200, 200, 150), (2, 450, 100, 20), (3, 550, 300, 20))


def with_grey(*numbers):
    image = on_glass(ISLANDS > 0)
    image[np.isin(ISLANDS, numbers)] = 215
    return image


def scene_of(image, labels):
    return Specimen.of(Overview("", "", image, 8, labels.astype(np.uint8)), 8).draw(
        np.eye(2), (np.array(SHAPE[::-1]) - 1) / 2, SHAPE, 8
    )


def test_a_grey_island_beside_pink_tissue_is_dirt_and_a_pink_one_is_not():
    assert np.array_equal(grey_islands(with_grey(3), ISLANDS > 0, ISLANDS < 0), ISLANDS == 3)


def test_nothing_is_dirt_for_its_colour_on_a_grey_stain_or_under_ink():
    assert not grey_islands(with_grey(1, 3), ISLANDS > 0, ISLANDS < 0).any()
    assert not grey_islands(with_grey(3), ISLANDS > 0, discs(SHAPE, (1, 570, 300, 10)) > 0).any()


@pytest.mark.parametrize("seed", range(8))
def test_restaining_changes_the_tissue_and_leaves_dirt_grey(seed):
    scene = scene_of(with_grey(3), ISLANDS * (ISLANDS < 3))
    before = scene.density.copy()
    restain(scene, np.random.default_rng(seed))
    assert scene.density[ISLANDS == 3] == pytest.approx(before[ISLANDS == 3], abs=1e-3)
    assert abs(scene.density - before)[ISLANDS == 1].mean() > 0.01


def test_loosened_tissue_is_far_paler_and_keeps_its_labels_and_its_rim():
    scene = scene_of(with_grey(), ISLANDS)
    before, rim = scene.density.copy(), (ISLANDS == 1) & (discs(SHAPE, (1, 200, 200, 149)) == 0)
    loosen(scene, np.random.default_rng(0))
    assert (scene.density[..., 1] < before[..., 1] / 5)[ISLANDS == 1].mean() > 0.2
    assert np.array_equal(scene.sections, ISLANDS)
    assert scene.density[rim].mean() > 0.9 * before[rim].mean()


@pytest.mark.parametrize("seed", range(4))
def test_a_dry_stroke_is_pen_only_where_it_shows(seed):
    scene = Scene.blank(*SHAPE, 8)
    draw_dry_stroke(scene, np.random.default_rng(seed))
    shown = scene.density.max(axis=2)
    assert shown[scene.marked(INKED)].min() > 0.12
    assert (shown[~scene.marked(INKED | PEN_UNKNOWN)] > 0.3).mean() < 0.01


def test_fat_is_hung_on_a_section_as_a_part_of_it():
    fat = discs(SHAPE, (1, 480, 200, 120)) > 0
    image, labels = on_glass(ISLANDS == 1), ((ISLANDS == 1) + 2 * fat).astype(np.uint8)
    image[fat] = GLASS - np.array([5, 12, 6])
    overview = Overview("", "", image, 8, labels, fat=fat)
    (lobe,), (host, _) = fat_lobes([overview]), Specimen.of(overview, 32).cut_outs()
    assert lobe.sections.sum() * 16 == pytest.approx(fat.sum(), rel=0.05)
    grown = list(islice(with_fat([host], [lobe], np.random.default_rng(0)), 10))
    assert np.median([each.sections.sum() for each in grown]) > 1.1 * host.sections.sum()
    assert all(cv2.connectedComponents(each.sections)[0] == 2 for each in grown)
