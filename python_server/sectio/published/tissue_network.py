"""The network of Lucassen et al.: one encoder, and a decoder each for tissue, pen and distances to the centroid."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

ARCHITECTURE = "paper-tissue"
DISTANCE_UNIT_PX = 100
OUTPUTS = {"tissue": 1, "pen": 1, "distance": 2}
_LEVELS = 5


class _Pair(nn.Module):
    """Two padded convolutions. Instance normalization makes every output depend on the whole image."""

    def __init__(self, inputs: int, outputs: int, residual: bool, normalized: bool = True) -> None:
        super().__init__()
        self.residual = residual
        self.first = nn.Conv2d(inputs, outputs, 3, padding=1, bias=not normalized)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1, bias=not normalized)
        self.normalize = nn.InstanceNorm2d(outputs) if normalized else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        features = self.normalize(self.first(features)).relu_()
        refined = self.normalize(self.second(features)).relu_()
        return features + refined if self.residual else refined


class _Decoder(nn.Module):
    def __init__(self, skips: Sequence[int], widths: Sequence[int], outputs: int, residual: bool) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            _Pair(skip + below, width, residual)
            for skip, below, width in zip(skips, [skips[0], *widths[:-1]], widths, strict=True)
        )
        self.head = nn.Conv2d(widths[-1], outputs, 3, padding=1)

    def forward(self, encoded: Sequence[Tensor]) -> Tensor:
        features = encoded[-1]
        for level, skip in zip(self.levels, encoded[-2::-1], strict=True):
            features = level(torch.cat([skip, functional.interpolate(features, skip.shape[2:])], dim=1))
        return self.head(features)


class PaperTissueNetwork(nn.Module):
    """With `narrow_decoders`, the authors' later variant, each decoder level already has the next one's width."""

    def __init__(
        self,
        filters: int = 32,
        pooling: Sequence[int] = (2, 4, 4, 4, 4),
        narrow_decoders: bool = False,
        residual: bool = False,
    ) -> None:
        super().__init__()
        if not 1 <= filters <= 128 or len(pooling) != _LEVELS or not set(pooling) <= {2, 4}:
            raise ValueError(f"it takes 1 to 128 filters, and {_LEVELS} pooling factors that are each 2 or 4")
        self.filters, self.pooling = filters, (1, *pooling)
        self.multiple = math.prod(pooling)
        widths = [filters << level for level in range(_LEVELS)]
        self.encoder = nn.ModuleList(
            [
                *(_Pair(inputs, width, residual) for inputs, width in zip([3, *widths[:-1]], widths, strict=True)),
                _Pair(widths[-1], widths[-1], residual, normalized=False),
            ]
        )
        skips = widths[::-1]
        decoded = [*skips[1:], filters] if narrow_decoders else skips
        self.decoders = nn.ModuleDict(
            {name: _Decoder(skips, decoded, count, residual) for name, count in OUTPUTS.items()}
        )
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def forward(
        self, rgb: Tensor, advance: Callable[[float], None] = lambda fraction: None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From RGB in 0..1 to tissue and pen logits, and to distances (x, y) in units of DISTANCE_UNIT_PX.

        The sides are multiples of `multiple`. `advance` hears the finished fraction before each decoder.
        """
        encoded = [rgb]
        for level, factor in zip(self.encoder, self.pooling, strict=True):
            encoded.append(level(functional.max_pool2d(encoded[-1], factor) if factor > 1 else encoded[-1]))
        outputs = []
        for done, decoder in enumerate(self.decoders.values(), start=1):
            advance(done / (len(OUTPUTS) + 1))
            outputs.append(decoder(encoded[1:]))
        tissue, pen, distances = outputs
        return tissue, pen, distances * tissue.sigmoid()
