"""Changes of colour, optics and context, made on a whole batch on its device. RGB is in 0..1."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

# Ruifrok and Johnston's optical densities of hematoxylin and eosin, and a third direction for what is left.
STAINS = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]])
UNMIXING = STAINS.inverse()


@dataclass(frozen=True)
class Augmentation:
    """Flips and quarter turns are always on. Each other change is made with `probability`; 0 turns it off."""

    probability: float = 0.7
    scale: float = 0.25
    any_angle: bool = True
    brightness: float = 0.2
    """The limit of the change in brightness and in contrast, the same for all channels."""
    channel_brightness: float = 0.1
    """The same, drawn for each channel."""
    statistics: Literal["scanner", "crop"] = "scanner"
    """Whose mean and standard deviation are exchanged with another scanner's. A crop's own turn fat pink."""
    stain: float = 0.35
    """The limit of the change in the amounts of hematoxylin and eosin, in saturation and in gamma."""
    optics: float = 1.0
    """The strength of blur, sharpening and noise."""
    collage: float = 0.3
    """The share of densely labelled crops that get a piece of another crop pasted in."""


def collage(rgb: Tensor, labels: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Paste smooth pieces of each crop's neighbour into it, so that what lies around a tissue says little of it."""
    field = functional.interpolate(torch.randn(len(rgb), 1, 3, 3, device=rgb.device), rgb.shape[2:], mode="bicubic")
    pasted = (field > 0.2) & (_uniform(rgb, 1).abs() < share)
    return torch.where(pasted, rgb.roll(1, 0), rgb), torch.where(pasted[:, 0], labels.roll(1, 0), labels)


def recolor(rgb: Tensor, looks: Tensor, references: Tensor, settings: Augmentation) -> Tensor:
    """`looks` and `references` hold a mean and a standard deviation for each channel: n x 2 x 3."""

    def change(limit: float, channels: int = 1) -> Tensor:
        return limit * _uniform(rgb, channels) * (_uniform(rgb, 1).abs() < settings.probability)

    own = looks if settings.statistics == "scanner" else torch.stack([rgb.mean((2, 3)), rgb.std((2, 3))], 1)
    other = references[torch.randint(len(references), (len(rgb),), device=rgb.device)]
    # Going only part of the way also covers the looks between two scanners.
    way = change(1).abs() if settings.statistics == "scanner" else change(1).ne(0).float()
    rgb = torch.lerp(rgb, _exchange(rgb, own, other), way).clamp(0, 1)
    if settings.stain:
        rgb = _restain(rgb, change(1.5 * settings.stain, 3).exp())
        rgb = torch.lerp(rgb.mean(1, keepdim=True), rgb, change(settings.stain).exp()).clamp(0, 1)
        rgb = (rgb.clamp(min=0.004).log() * change(settings.stain).exp()).exp()
    for limit, channels in ((settings.brightness, 1), (settings.channel_brightness, 3)):
        if limit:
            mean = rgb.mean((2, 3), keepdim=True)
            rgb = (torch.lerp(mean, rgb, 1 + change(limit, channels)) * (1 + change(limit, channels))).clamp(0, 1)
    if settings.optics:
        # A step away from the blurred image sharpens.
        rgb = torch.lerp(rgb, _blur(rgb), change(settings.optics) - 0.3 * change(settings.optics).abs())
        rgb = (rgb + torch.randn_like(rgb) * change(0.025 * settings.optics)).clamp(0, 1)
    return rgb


def _uniform(like: Tensor, channels: int) -> Tensor:
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(-1, 1)


def _exchange(rgb: Tensor, own: Tensor, other: Tensor) -> Tensor:
    (mean, deviation), (new_mean, new_deviation) = own[..., None, None].unbind(1), other[..., None, None].unbind(1)
    return torch.addcmul(new_mean, rgb - mean, new_deviation / deviation.clamp(min=0.01))


def _restain(rgb: Tensor, amounts: Tensor) -> Tensor:
    mixing = (UNMIXING.to(rgb.device) * amounts.reshape(-1, 1, 3)) @ STAINS.to(rgb.device)
    density = rgb.clamp(min=0.02).log()
    return (mixing.mT @ density.flatten(2)).view_as(rgb).exp().clamp(max=1)


def _blur(rgb: Tensor) -> Tensor:
    blurred = functional.pad(rgb, (1, 1, 1, 1), "replicate")
    for _ in range(2):
        blurred = blurred[:, :, 1:] + blurred[:, :, :-1]
        blurred = blurred[..., 1:] + blurred[..., :-1]
    return blurred / 16
