"""Starts an encoder from ImageNet's ResNet-18."""

from pathlib import Path

from safetensors.torch import load_file

from sectio.tumor.network import ResidualUNet

REPOSITORY = "timm/resnet18.a1_in1k"
_BLOCK_PARTS = {"first.0": "conv1", "first.1": "bn1", "second.0": "conv2", "second.1": "bn2", "shortcut": "downsample"}


def load_encoder(network: ResidualUNet, weights: Path) -> None:
    """`weights` is `REPOSITORY`'s model.safetensors. Blocks that the network lacks are left out."""
    pretrained = load_file(weights)
    encoder = (name for name in network.state_dict() if name.startswith(("stem.", "stages.")))
    network.load_state_dict({name: pretrained[_resnet_name(name)] for name in encoder}, strict=False)


def _resnet_name(name: str) -> str:
    if name.startswith("stem."):
        return name.replace("stem.0", "conv1").replace("stem.1", "bn1")
    _, stage, rest = name.split(".", 2)
    for ours, theirs in _BLOCK_PARTS.items():
        rest = rest.replace(ours, theirs)
    return f"layer{int(stage) + 1}.{rest}"
