import numpy as np
import torch
from shapely import MultiPolygon, box

from sectio.slides.pyramid import ArraySlide
from sectio.training.labels import LabelledSlide
from sectio.training.losses import corrected_loss
from sectio.training.tumor.samples import ClassSet, Sample, classify, remembered_samples
from sectio.tumor.classifier import load_tumor_model
from support.lab import LEFT, PINK, drawn

CPU = torch.device("cpu")


def pull(earlier, fit):
    """Which way the first step moves each logit of one pixel."""
    earlier, fit = (torch.tensor(each, dtype=torch.float32).reshape(1, -1, 1, 1) for each in (earlier, fit))
    logits = earlier.clone().requires_grad_()
    corrected_loss(logits, earlier, fit).backward()
    return (-logits.grad.flatten()).round(decimals=5).sign().tolist()


def test_an_answer_that_is_right_already_is_left_alone():
    assert pull([5, 1, 0], [1, 0, 0]) == [0, 0, 0]


def test_an_annotation_overrules_a_sure_answer():
    assert pull([0, 9, 0], [1, 0, 0])[:2] == [1, -1]


def test_unlabelled_and_remembered_pixels_keep_their_answer():
    assert pull([0, 1, 2], [0, 0, 0]) == pull([0, 1, 2], [1, 0.2, 0.2]) == [0, 0, 0]


def remembered(annotated_as):
    """Of a slide of one tissue, whose upper left corner is annotated as a class that depends on the model's."""
    model = load_tumor_model("colorectal", CPU)
    tissue = np.tile(drawn(0, (LEFT, PINK))[100:200, 50:150], (6, 6, 1))
    slide = ArraySlide(np.pad(tissue, [(0, 300), (0, 300), (0, 0)], constant_values=243), 2)
    seen = int(np.bincount(classify(model, tissue, 2).ravel()).argmax())
    name = annotated_as(model.card.classes[seen])
    example = LabelledSlide("a", "a", slide, [(name, MultiPolygon([box(0, 0, 200, 200)]))])
    annotated = Sample(tissue[:200, :200], 2, np.ones((200, 200), np.uint8), (ClassSet((name,)),))
    samples = list(remembered_samples(model, example, [annotated], 10**7, lambda *_: None))
    return len(samples), np.mean([sample.labels == seen + 1 for sample in samples])


def test_tissue_without_annotations_is_remembered():
    tiles, share = remembered(lambda seen: seen)
    assert tiles == 3
    assert share > 0.3


def test_a_class_that_the_user_overruled_is_not():
    assert remembered(lambda seen: "Fat" if seen != "Fat" else "Muscle") == (3, 0)
