from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from sectio.demo import demo_image
from sectio.training.losses import mask_loss
from sectio.training.tissue.composition import Layout, compose, tear
from sectio.training.tissue.mounting import fold, trap_air
from sectio.training.tissue.objective import targets
from sectio.training.tissue.overviews import PEN_LABEL, UNSURE_LABEL, Overview, Specimen
from sectio.training.tissue.sampler import close_up
from sectio.training.tissue.scene import BUBBLED, FOLDED, INKED, TISSUE_UNKNOWN, Scene, distance_maps, seams
from sectio.training.tissue.scoring import Prediction, score_slide, summarize
from sectio.training.tissue.stains import draw_pen


@pytest.fixture(scope="module")
def overview():
    image = np.ascontiguousarray(demo_image(32)[:, :136])
    tissue = cv2.morphologyEx((image[..., 1] < 230).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
    return Overview("demo", "demo", image, 32, tissue)


def test_tissue_under_real_pen_is_unknown_but_stays_in_its_section(overview):
    labels = overview.labels.copy()
    labels[80:86] = PEN_LABEL
    specimen = Specimen.of(Overview("", "", overview.image, 32, labels), 32)
    assert specimen.marks[83, 78] & (INKED | TISSUE_UNKNOWN) == INKED | TISSUE_UNKNOWN
    assert (specimen.sections[83, 78], specimen.sections[83, 2]) == (1, 0)


def test_tissue_under_drawn_pen_stays_known():
    scene = Scene.blank(300, 300, 8)
    scene.sections[:] = 1
    draw_pen(scene, np.random.default_rng(1))
    assert scene.render()[scene.marked(INKED)].mean() < 200
    assert scene.sections.all() and not scene.marked(TISSUE_UNKNOWN).any()


def test_unknown_pixels_teach_nothing():
    logits = torch.zeros(1, 2, 2, requires_grad=True)
    known = torch.tensor([[[True, True], [True, False]]])
    mask_loss(logits, torch.ones(1, 2, 2), known).backward()
    assert torch.equal(logits.grad != 0, known)


def test_a_torn_section_keeps_its_area_in_more_pieces(overview):
    (cut_out,) = Specimen.of(overview, 32).cut_outs()
    whole = cut_out.draw_whole(np.eye(2), 32)
    torn = [tear(whole, rng).sections for rng in np.random.default_rng(0).spawn(5)]
    assert [int(each.sum()) for each in torn] == pytest.approx([int(whole.sections.sum())] * 5, rel=0.05)
    assert max(cv2.connectedComponents(each)[0] - 1 for each in torn) >= 2


def test_composed_sections_touch_when_asked_to(overview):
    cut_outs = Specimen.of(overview, 32).cut_outs()
    for rng in np.random.default_rng(0).spawn(5):
        scene = Scene.blank(512, 512, 32)
        compose(cut_outs, scene, Layout(touching=1, torn=0), rng)
        assert (seams(scene.sections)[0] & (scene.sections > 0)).any() == (scene.sections.max() > 1)


def test_distances_point_from_the_centroid():
    sections = np.zeros((5, 9), np.uint8)
    sections[1:4, 2:9] = 1
    assert distance_maps(sections)[0][:, 1, 8].tolist() == [3, -1]


def even_tissue():
    scene = Scene.blank(300, 300, 8)
    scene.sections[:, :200], scene.density[:, :200] = 1, (0.3, 0.7, 0.3)
    return scene


@pytest.mark.parametrize("seed", range(5))
def test_a_fold_is_denser_tissue(seed):
    scene, rng = even_tissue(), np.random.default_rng(seed)
    fold(scene, rng)
    fold(scene, rng)
    folded = scene.marked(FOLDED)
    assert np.median(scene.density[folded][:, 1]) > 1.0 and scene.sections[folded].all()


@pytest.mark.parametrize("seed", range(5))
def test_a_bubble_is_taught_over_tissue_only_and_leaves_it_tissue(seed):
    scene = even_tissue()
    for rng in np.random.default_rng(seed).spawn(3):
        trap_air(scene, rng)
    assert scene.marked(BUBBLED)[:, :200].any() and not scene.marked(BUBBLED)[:, 200:].any()
    assert np.array_equal(scene.sections, even_tissue().sections)


def test_labelled_folds_are_taught_and_a_slide_without_such_labels_teaches_none(overview):
    artefacts = np.zeros_like(overview.labels)
    artefacts[70:90, 60:90] = 1

    def taught(labels):
        scene = Specimen.of(replace(overview, artefacts=labels), 32).draw(np.eye(2), np.array([78, 83]), (64, 64), 32)
        truth, known = targets(default_collate([close_up(scene.render(), scene)]), ("Tissue", "Fold*", "Crush*"))
        assert not known[0, 2].any()
        return float(4 * truth[0, 1].sum()), float(known[0, 1].float().mean())

    assert taught(artefacts) == (pytest.approx(600, rel=0.1), 1)
    assert taught(None) == (0, 0)


def test_scores_leave_out_unsure_pixels_and_count_pen_apart_from_tissue():
    labels = np.zeros((10, 40), np.uint8)
    labels[:, :10], labels[:, 10:20], labels[:, 20:25], labels[:, 30:] = 1, 2, PEN_LABEL, UNSURE_LABEL
    sections, pen = np.zeros((10, 40), np.int32), np.zeros((10, 40), bool)
    sections[:, 5:25], sections[:, 30:], pen[:, 20:30] = 1, 2, True
    overview = Overview("", "", np.zeros((10, 40, 3), np.uint8), 8, labels)
    assert summarize([score_slide(overview, Prediction(sections, pen))]) == pytest.approx(
        {
            "Tissue Dice": 30 / 35,
            "Worst slide's tissue Dice": 30 / 35,
            "Pen Dice": 10 / 15,
            "Sections miscounted per slide": 1,
            "Section F1": 0,
        }
    )
