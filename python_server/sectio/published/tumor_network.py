"""The network of Schoenpflug et al.: a U-Net without padding, and a head that detects tumor in a whole tile."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sectio.models.tumor_network import TumorNetwork

ARCHITECTURE = "paper-tumor"
UM_PER_PX = 1.0
"""What the paper calls 5x."""
BYTES_PER_TILE = 0.8e9
"""The memory that the largest tile of a slide takes, in full precision."""


class PaperTumorNetwork(TumorNetwork):
    trim = context = 92

    def __init__(self, classes: int, filters: int = 32) -> None:
        super().__init__()
        if not 1 <= filters <= 128:
            raise ValueError("it takes 1 to 128 filters")
        widths = [filters << level for level in range(5)]
        narrowing = list(pairwise(widths[::-1]))
        self.encoder = nn.ModuleList(_pair(inputs, width) for inputs, width in pairwise([3, *widths]))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(wide, width, 2, stride=2) for wide, width in narrowing)
        self.decoder = nn.ModuleList(_pair(wide, width) for wide, width in narrowing)
        self.classifier = nn.Conv2d(filters, classes, 1)
        self.detector = nn.Sequential(
            nn.Linear(widths[-1], widths[2], bias=False), nn.BatchNorm1d(widths[2]), nn.ReLU(), nn.Linear(widths[2], 1)
        )

    def input_side(self, side: int) -> int:
        """At other sizes a pooling drops a row, which shifts the output against the input."""
        side = max(side, 2 * self.trim + 1)
        return side + (12 - side) % self.alignment

    def segment(self, rgb: Tensor) -> Tensor:
        return self._decode(self._encode(rgb))

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self._encode(rgb)
        tumor = self.detector(encoded[-1].mean((2, 3)))[:, 0]
        return self._decode(encoded), tumor

    def _encode(self, rgb: Tensor) -> list[Tensor]:
        encoded: list[Tensor] = []
        for level in self.encoder:
            encoded.append(level(functional.max_pool2d(encoded[-1], 2) if encoded else rgb))
        return encoded

    def _decode(self, encoded: list[Tensor]) -> Tensor:
        features = encoded.pop()
        for enlarge, level in zip(self.enlarge, self.decoder, strict=True):
            features = enlarge(features)
            features = torch.cat([features, _middle(encoded.pop(), *features.shape[2:])], dim=1)
            features = level(features)
        return self.classifier(features)


def _middle(features: Tensor, height: int, width: int) -> Tensor:
    top, left = (features.shape[2] - height) // 2, (features.shape[3] - width) // 2
    return features[:, :, top : top + height, left : left + width]


def _pair(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
