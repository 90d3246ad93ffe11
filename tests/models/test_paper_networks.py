import shapely
import torch
from shapely import MultiPolygon

from sectio.models.paper_networks import PaperTissueNetwork, PaperTumorNetwork
from sectio.slides.pyramid import ArraySlide
from sectio.tumor import tiling
from sectio.tumor.analysis import classify_tissue
from support.painted import model_of
from support.slide_files import stained


def parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_each_network_has_as_many_parameters_as_its_authors():
    with torch.device("meta"):
        assert parameters(PaperTissueNetwork()) == 40_064_996
        assert parameters(PaperTissueNetwork(narrow_decoders=True)) == 21_264_356
        assert parameters(PaperTumorNetwork(10)) == 7_829_259


def test_the_tumor_networks_output_is_184_pixels_smaller():
    network = PaperTumorNetwork(10, filters=1).eval()
    for wanted in (1, 260, 300):
        side = network.input_side(wanted)
        assert network.segment(torch.zeros(1, 3, side, side)).shape == (1, 10, side - 184, side - 184)


def test_the_tumor_networks_tiles_leave_no_seams(monkeypatch):
    torch.manual_seed(0)
    network = PaperTumorNetwork(5, filters=4)
    slide = ArraySlide(stained(400, 300), 1.0)
    with torch.no_grad():
        for _ in range(30):
            network(torch.tensor(stained(204, 408)).reshape(2, 204, 204, 3).permute(0, 3, 1, 2) / 255)
        network.classifier.bias.zero_()
        network.classifier.weight -= network.classifier.weight.mean(1, keepdim=True)
    model = model_of(network, um_per_px=1.0)
    outline = [MultiPolygon([shapely.box(0, 0, 400, 300)])]
    whole = classify_tissue(slide, outline, model)[0]
    monkeypatch.setattr(tiling, "STRIP_CONTEXTS", 1.3)
    tiled = classify_tissue(slide, outline, model)[0]
    assert len(set(whole.labels.ravel())) > 2
    assert (whole.labels != tiled.labels).mean() < 0.01
