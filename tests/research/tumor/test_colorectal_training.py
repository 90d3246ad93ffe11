import cv2
import numpy as np
import pytest
import torch

from research.tumor import atlas, distortions, tile_sets, training
from research.tumor.generated import generated_images
from research.tumor.planting import Donor, plant
from research.tumor.sampling import Anchor, CropSampler
from research.tumor.vocabulary import CODES, FIT, LabelledImage
from sectio.models.tumor_network import CompactUNet
from sectio.progress import ignore_progress
from sectio.result.classes import COLORECTAL


def speckled(side, color, seed=0):
    noise = np.random.default_rng(seed).normal(0, 12, (side, side, 1))
    return (np.array(color) + noise).clip(0, 255).astype(np.uint8)


@pytest.fixture
def images():
    return [
        LabelledImage.uniform(speckled(600, (200, 130, 190)), "mucosa", "benign slides", "pa-host"),
        LabelledImage.uniform(speckled(128, (70, 40, 150)), "carcinoma", "tcga carcinoma", "tcga A"),
        LabelledImage.uniform(speckled(128, (70, 40, 150), 1), "muscle", "kather2016", "kather2016 1"),
    ]


def test_a_crops_labels_move_with_its_pixels():
    labels = np.kron(np.random.default_rng(0).integers(1, 3, (4, 4)), np.ones((12, 12))).astype(np.uint8)
    image, random = LabelledImage(np.dstack([labels * 100] * 3), labels, "", ""), np.random.default_rng(0)
    for _ in range(20):
        rgb, cropped = distortions.crop(image, 24, 24, 112, random)
        assert np.mean((rgb[..., 0] > 150) == (cropped == 2)) > 0.97
        assert cropped.min() > 0


def test_a_tile_takes_its_hosts_colours(images):
    looks = distortions.measure_looks(images)
    moved = distortions.transfer(images[1].rgb, looks["tcga A"], looks["pa-host"])
    assert moved.mean((0, 1)) == pytest.approx(images[0].rgb.mean((0, 1)), abs=4)


def test_benign_tiles_are_planted_as_often_as_carcinoma(images):
    sampler, random = CropSampler(images), np.random.default_rng(0)
    for index in (1, 2):
        crops = [sampler.draw(Anchor(index, 64, 64), 64, random)[1] for _ in range(200)]
        assert np.mean([CODES["mucosa"] in labels for labels in crops]) == pytest.approx(0.3, abs=0.1)


def test_generated_damage_never_allows_tumor(images, monkeypatch):
    monkeypatch.setattr("research.tumor.generated.ARTEFACTS", 4)
    monkeypatch.setattr("research.tumor.generated.VARIANTS", 2)
    generated = list(generated_images(images))
    assert {"generated artefacts", "generated cautery", "generated infiltrates"} <= {each.source for each in generated}
    assert not any(FIT[each.labels][..., COLORECTAL.index("Tumor")].any() for each in generated)


def test_widening_keeps_the_answers():
    start, rgb = CompactUNet(len(COLORECTAL)), torch.rand(2, 3, 64, 64)
    start(rgb)  # Moves the running statistics away from the identity.
    torch.testing.assert_close(training.widened(start).eval().segment(rgb), start.eval().segment(rgb))


@pytest.mark.slow
def test_training_comes_to_tell_the_carcinoma_from_its_host(images, tmp_path, monkeypatch):
    for name, value in {"CROP_PX": 32, "FRESH_CROPS": 12, "SEARCH_PX": 128, "RATE": 0.02}.items():
        monkeypatch.setattr(training, name, value)
    monkeypatch.setattr("research.tumor.sampling.PLANTED_SHARE", 0)
    monkeypatch.setattr("research.tumor.sampling.TRANSFERRED_SHARE", 0)
    torch.manual_seed(0)
    network = CompactUNet(len(COLORECTAL), (16, 16, 16))
    training.train(network, images[:2], 60, torch.device("cpu"), tmp_path / "checkpoint.pt", ignore_progress)
    rgb = torch.from_numpy(np.stack([image.rgb[:32, :32] for image in images[:2]])).permute(0, 3, 1, 2) / 255
    assert [COLORECTAL[index] for index in network.eval().segment(rgb).mean((2, 3)).argmax(1)] == ["Mucosa", "Tumor"]


def test_deepzoom_tiles_are_joined_without_their_overlap(tmp_path):
    rgb = speckled(300, (150, 100, 150))[:200]
    (tmp_path / "HE.dzi").write_text(
        '<Image Format="png" Overlap="1" TileSize="126"><Size Height="400" Width="600"/></Image>'
    )
    (level := tmp_path / "HE_files" / "9").mkdir(parents=True)
    for row, column in np.ndindex(2, 3):
        tile = rgb[max(126 * row - 1, 0) : 126 * row + 127, max(126 * column - 1, 0) : 126 * column + 127]
        cv2.imencode(".png", tile[..., ::-1])[1].tofile(level / f"{column}_{row}.png")
    np.testing.assert_array_equal(atlas.read_deepzoom(tmp_path / "HE.dzi", 300), rgb)


def test_planting_changes_only_the_disc(images):
    donor = Donor("TCGA", "A", True, [images[1].rgb])
    planted = plant(images[0].rgb, 300, 200, 100, donor, False, np.random.default_rng(0))
    changed = np.abs(planted.astype(int) - images[0].rgb).max(2) > 30
    assert changed.sum() == pytest.approx(np.pi * 100**2, rel=0.05)
    assert np.argwhere(changed).mean(0) == pytest.approx((200, 300), abs=1)


@pytest.mark.slow
def test_nothing_held_out_is_trained_on(shared_data):
    slides = {row["id"]: row["split"] for row in atlas.read_rows(shared_data / "slides" / "manifest.csv")}
    labelled = {row["slide"] for row in atlas.read_rows(atlas.MODEL_LABELLED / "slide_regions.csv")}
    assert {slides[name] for name in labelled} == {"train"}
    assert not labelled & set(atlas.HELD_OUT)
    overviews = [
        row for name in ("overviews", "unusual") for row in atlas.read_rows(shared_data / name / "manifest.csv")
    ]
    for name in atlas.FURTHER_CASES:
        assert {row["split"] for row in overviews if row["source"] == f"pathologyatlas/{name}"} == {"train"}
    held_out = {
        f"ebhi {row['case']}" for row in atlas.read_rows(shared_data / "colorectal/ebhi_seg/images.csv", split="val")
    }
    held_out |= {
        f"kather2016 {row['slide']}"
        for row in atlas.read_rows(shared_data / "colorectal/kather2016/tiles.csv", split="val")
    }
    assert not held_out & {image.scanner for image in tile_sets.tile_images(shared_data)}
