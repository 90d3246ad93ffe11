"""Files in the authors' formats, with random weights."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch

from sectio.errors import ModelError, ResourceError
from sectio.models import memory, published
from sectio.models.loading import find_weights, load_network, named_models
from sectio.models.paper_networks import PaperTissueNetwork, PaperTumorNetwork
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.slides.pyramid import ArraySlide
from sectio.tissue.model import load_tissue_model
from support.lab import LEFT, PINK, drawn

CPU = torch.device("cpu")
IMAGE = drawn(0, (LEFT, PINK))
INFERENCE = {
    "tissue_threshold": 0.3,
    "pen_marking_threshold": 0.1,
    "pixels_per_bin": 20,
    "sigma": 4,
    "filter_size": 15,
    "percentile": 95,
    "padding_mode": "constant",
    "padding_value": 1,
    "distance_factor": 100,
}


def write_slidesegmenter(folder, variant="ModifiedUNet"):
    """The authors' layers come in the same order as ours, so only their names are needed."""
    network = PaperTissueNetwork(2, narrow_decoders=variant == "ModifiedUNet2").eval()
    pair, both = ("conv1", "conv2"), ("weight", "bias")
    names = [f"{block}.{conv}.weight" for block in ("block", "down1", "down2", "down3", "down4") for conv in pair]
    names += [f"down5.{conv}.{kind}" for conv in pair for kind in both]
    for output in ("tissue", "pen", "distance"):
        names += [f"up_{output}{level}.{conv}.weight" for level in range(1, 6) for conv in pair]
        names += [f"final_conv_{output}.{kind}" for kind in both]
    weights = {f"layers.{name}": tensor for name, tensor in zip(names, network.state_dict().values(), strict=True)}
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(weights if variant == "ModifiedUNet" else {"model_state_dict": weights}, folder / "model_state_dict.pth")
    model = {"input_channels": 3, "filters": 2, "downsample_factors": [2, 4, 4, 4, 4]}
    settings = {"model_name": variant, "model": model, "hyperparameters": INFERENCE}
    (folder / "settings.json").write_text(json.dumps(settings))
    return network


@pytest.mark.parametrize("variant", ["ModifiedUNet", "ModifiedUNet2"])
def test_both_decoder_variants_load_and_see_the_image_centred_on_white(tmp_path, variant):
    network = write_slidesegmenter(tmp_path, variant)
    maps = load_tissue_model(str(tmp_path), CPU).predict(IMAGE)
    padded = np.pad(IMAGE, [(64, 64), (64, 64), (0, 0)], constant_values=255)
    with torch.no_grad():
        distances = network(torch.tensor(padded).permute(2, 0, 1)[None].contiguous() / 255)[2]
    assert np.allclose(maps.cells.distances, 100 * distances[0, :, 64:-64, 64:-64].numpy(), atol=0.01)
    assert (maps.peaks.sigma_bins, maps.peaks.percentile) == (4, 95)


def test_a_result_names_the_published_version(tmp_path):
    write_slidesegmenter(tmp_path / "2024-01-10")
    result = segment_slide(ArraySlide(IMAGE, 8), Options(model=str(tmp_path / "2024-01-10")))
    assert result.models[0].name == "slidesegmenter:2024-01-10"


def test_an_overview_that_would_not_fit_is_refused(tmp_path, monkeypatch):
    write_slidesegmenter(tmp_path)
    monkeypatch.setattr(memory, "free_memory", lambda: 10**6)
    with pytest.raises(ResourceError, match=r"384 x 384 px it needs about .* GB of memory"):
        load_tissue_model(str(tmp_path), CPU).predict(IMAGE)


def write_checkpoint(path):
    network = PaperTumorNetwork(10)
    layers = {
        "inc.double_conv": network.encoder[0],
        **{f"down{n}.maxpool_conv.1.double_conv": network.encoder[n] for n in range(1, 5)},
        **{f"up{n + 1}.up": network.enlarge[n] for n in range(4)},
        **{f"up{n + 1}.conv_block.double_conv": network.decoder[n] for n in range(4)},
        "out_sgm.conv": network.classifier,
        "fc": network.detector[0],
        "bnfc": network.detector[1],
        "out_tum_det": network.detector[3],
    }
    state = {f"model.{name}.{key}": value for name in layers for key, value in layers[name].state_dict().items()}
    torch.save({"epoch": 99, "state_dict": state}, path)
    return network


def test_a_semicol_checkpoint_loads_at_its_own_scale(tmp_path):
    path = tmp_path / "arm1.ckpt"
    network = write_checkpoint(path)
    weights = find_weights(str(path), "tumor")
    assert (weights.card.um_per_px, weights.card.classes[0], weights.card.classes[-1]) == (1, "Tumor", "Background")
    loaded = load_network(weights).state_dict()
    assert all(torch.equal(tensor, loaded[name]) for name, tensor in network.state_dict().items())
    result = segment_slide(ArraySlide(IMAGE, 2), Options(tumor_model=str(path)))
    assert result.models[1].name == "semicol:arm1"
    assert "too coarsely" in result.tumor.not_scored


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(tmp_path):
    torch.save({"state_dict": Trap(tmp_path / "ran")}, tmp_path / "a.ckpt")
    with pytest.raises(ModelError, match="could run code"):
        load_network(find_weights(str(tmp_path / "a.ckpt"), "tumor"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model_state_dict.pth", b"", "damaged"),
        ("model_state_dict.pth", b"version https://git-lfs.github.com/spec/v1\n", "damaged"),
        ("model_state_dict.pth", b"PK\3\4 cut short", "damaged"),
        ("settings.json", b"{}", "is not SlideSegmenter's settings"),
        ("settings.json", None, "needs both"),
    ],
)
def test_a_bad_download_is_named(tmp_path, file, content, message):
    write_slidesegmenter(tmp_path)
    (tmp_path / file).unlink()
    if content is not None:
        (tmp_path / file).write_bytes(content)
    with pytest.raises(ModelError, match=message):
        load_tissue_model(str(tmp_path), CPU)


class Hub(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", Path(self.path).stem)
        super().end_headers()


ASK_THRICE = """
from huggingface_hub import constants
from sectio.errors import ModelError
from sectio.models.loading import find_weights
for constants.HF_HUB_OFFLINE in (True, False, True):
    try:
        print(find_weights("SlideSegmenter", "tissue").identity().name)
    except ModelError as error:
        print(error)
"""


def test_without_a_hub_the_error_names_the_files_and_their_place_and_one_download_is_enough(tmp_path):
    write_slidesegmenter(tmp_path / "hub" / "rtlucassen/slidesegmenter/resolve/main/2025-10-18")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=tmp_path / "hub")) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {
            "HF_HOME": str(tmp_path / "cache"),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            # As for a Windows user without the right to make links. Wine claims to make them, and makes none.
            "HF_HUB_DISABLE_SYMLINKS": str(int(os.name == "nt")),
            "NO_PROXY": "127.0.0.1",
        }
        asked = subprocess.run([sys.executable, "-c", ASK_THRICE], env=environment, cwd=tmp_path, capture_output=True)
        hub.shutdown()
    unreachable, *found = asked.stdout.decode().splitlines()
    assert "settings.json and model_state_dict.pth" in unreachable
    assert f"put both in {tmp_path / 'slidesegmenter'}" in unreachable
    assert found == ["slidesegmenter:2025-10-18"] * 2, asked.stderr


def test_the_folder_that_the_error_names_is_used(tmp_path, monkeypatch):
    write_slidesegmenter(tmp_path / "slidesegmenter")
    monkeypatch.chdir(tmp_path)
    assert find_weights("slidesegmenter", "tissue").path == Path("slidesegmenter/model_state_dict.pth")


@pytest.fixture
def github(tmp_path, monkeypatch):
    """A server on loopback with a checkpoint that the pinned hash is set to. Gives the paths that were asked for."""
    (served := tmp_path / "served").mkdir()
    write_checkpoint(served / "arm1.ckpt")
    content, asked = (served / "arm1.ckpt").read_bytes(), []

    class Recording(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Recording, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(published, "SEMICOL_URL", f"http://127.0.0.1:{server.server_port}/arm1.ckpt")
        monkeypatch.setattr(published, "SEMICOL_BLOB", hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest())
        yield asked
        server.shutdown()


def test_semicol_is_offered_before_it_is_downloaded_and_downloaded_once(github):
    (offered,) = [each.identity() for each in named_models() if each.card.name == "semicol"]
    assert github == []
    for name in ("semicol", "SemiCOL"):
        result = segment_slide(ArraySlide(IMAGE[80:200, 60:160].copy(), 1.5), Options(tumor_model=name))
        assert result.models[1] == offered
    assert github == ["/arm1.ckpt"]


def test_a_download_that_was_damaged_later_is_fetched_again(github):
    path = find_weights("semicol", "tumor").path
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    assert find_weights("semicol", "tumor").path.read_bytes() == whole


@pytest.mark.parametrize(("served", "cause"), [(b"<html>Sign in to the proxy", "another hash"), (None, "404")])
def test_a_failed_download_keeps_nothing_and_says_where_the_file_goes(github, tmp_path, served, cause):
    whole = (tmp_path / "served/arm1.ckpt").rename(tmp_path / "arm1.ckpt")
    if served:
        (tmp_path / "served/arm1.ckpt").write_bytes(served)
    with pytest.raises(ModelError, match=cause) as failure:
        find_weights("semicol", "tumor")
    place = published.semicol().path
    assert f"save it as {place}" in str(failure.value)
    assert not [file for file in place.parent.iterdir() if file.stat().st_size]
    whole.rename(place)
    assert find_weights("semicol", "tumor").path == place and len(github) == 1
