"""The two papers' own networks, layer for layer, so that their authors' weights fit."""

import getpass
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from sectio.geometry.frames import RGB
from sectio.models.card import ModelCard
from sectio.models.devices import use_huge_pages
from sectio.models.memory import require_memory
from sectio.models.tissue_network import Cells, Inference, OverviewNetwork, as_bytes
from sectio.models.tumor_network import TumorNetwork
from sectio.progress import Progress
from sectio.result.classes import PEN, TISSUE

PAPER_TISSUE, PAPER_TUMOR = "paper-tissue", "paper-tumor"
"""The architectures' names in a card."""
PAPER_TUMOR_UM_PER_PX = 1.0
"""What that paper calls 5x."""
BYTES_PER_TUMOR_TILE = 0.8e9
"""The memory that the largest tile of a slide takes, in full precision."""
BYTES_PER_PIXEL_AND_FILTER = 45
"""Of the tissue network. Measured on the CPU, with a tenth to spare."""
DISTANCE_UNIT_PX = 100
OUTPUTS = {"tissue": 1, "pen": 1, "distance": 2}
_LEVELS = 5
PAPER_CARD = ModelCard(
    name="paper",
    task="tissue",
    architecture=PAPER_TISSUE,
    um_per_px=8,
    classes=(TISSUE, PEN),
    thresholds={"tissue": 0.5, "pen": 0.5, "padding": 1, "distance_unit_px": DISTANCE_UNIT_PX}
    | {"bin_um": 160, "sigma_bins": 2, "window_bins": 15, "percentile": 98},
)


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


class PaperTissueNetwork(OverviewNetwork):
    """Lucassen et al.: one encoder, and a decoder each for tissue, pen and distances to the centroid.

    With `narrow_decoders`, the authors' later variant, each decoder level already has the next one's width.
    """

    # The paper has neither of Sectio's rules for doubtful islands and black ink.
    thresholds: ClassVar = PAPER_CARD.thresholds | {"sure_share": 0, "black_ink": 0}

    def __init__(
        self,
        filters: int = 32,
        pooling: Sequence[int] = (2, 4, 4, 4, 4),
        narrow_decoders: bool = False,
        residual: bool = False,
        classes: int = 2,
    ) -> None:
        super().__init__()
        if classes != 2:
            raise ValueError("it has two classes, tissue and pen")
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

    def prepare(self, device: torch.device) -> Self:
        use_huge_pages()
        return self.to(device).eval()

    @torch.inference_mode()
    def infer(
        self,
        overview: RGB,
        balance: NDArray[np.uint8],
        um_per_px: float,
        thresholds: Mapping[str, float],
        progress: Progress,
    ) -> Inference:
        """As its authors run it: on the whole overview at once, centred, in its own colours and in full precision."""
        height, width = overview.shape[:2]
        rows, columns = -height % self.multiple, -width % self.multiple
        top, left, device = rows // 2, columns // 2, next(self.parameters()).device
        with _memory_turn(progress):
            require_memory(
                (height + rows) * (width + columns) * self.filters * BYTES_PER_PIXEL_AND_FILTER,
                device,
                f"The paper's network cannot work in tiles, so for this overview of {width} x {height} px it",
                "Use the bundled model, or a machine with more memory.",
            )
            progress("Finding tissue", 0)
            rgb = torch.tensor(overview, device=device).permute(2, 0, 1)[None] / 255
            padded = functional.pad(rgb, (left, columns - left, top, rows - top), value=thresholds["padding"])
            outputs = self(padded.contiguous(), lambda fraction: progress("Finding tissue", fraction))
            output = torch.cat(outputs, dim=1)[0, :, top : top + height, left : left + width].cpu()
        cells = Cells(1, (output[2:] * thresholds["distance_unit_px"]).numpy())
        return Inference(as_bytes(output[:2].contiguous()), 1, lambda tissue: cells)


@contextmanager
def _memory_turn(progress: Progress) -> Iterator[None]:
    """Across threads and a cohort's workers, each of which would otherwise count on the same free memory."""
    lock = FileLock(Path(tempfile.gettempdir()) / f"sectio-{getpass.getuser()}-paper-network.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            progress("Waiting for memory", 0)
    try:
        yield
    finally:
        lock.release()


class PaperTumorNetwork(TumorNetwork):
    """Schoenpflug et al.: a U-Net without padding, and a head that detects tumor in a whole tile."""

    trim = context = 92

    def __init__(self, classes: int, filters: int = 32) -> None:
        super().__init__()
        if not 1 <= filters <= 128:
            raise ValueError("it takes 1 to 128 filters")
        widths = [filters << level for level in range(5)]
        narrowing = list(pairwise(widths[::-1]))
        self.encoder = nn.ModuleList(_unpadded_pair(inputs, width) for inputs, width in pairwise([3, *widths]))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(wide, width, 2, stride=2) for wide, width in narrowing)
        self.decoder = nn.ModuleList(_unpadded_pair(wide, width) for wide, width in narrowing)
        self.classifier = nn.Conv2d(filters, classes, 1)
        self.detector = nn.Sequential(
            nn.Linear(widths[-1], widths[2], bias=False), nn.BatchNorm1d(widths[2]), nn.ReLU(), nn.Linear(widths[2], 1)
        )

    def input_side(self, side: int) -> int:
        """At other sizes a pooling drops a row, which shifts the output against the input."""
        side = max(side, 2 * self.trim + 1)
        return side + (12 - side) % self.alignment

    def encode(self, rgb: Tensor) -> list[Tensor]:
        encoded: list[Tensor] = []
        for level in self.encoder:
            encoded.append(level(functional.max_pool2d(encoded[-1], 2) if encoded else rgb))
        return encoded

    def decode(self, encoded: list[Tensor]) -> Tensor:
        features = encoded.pop()
        for enlarge, level in zip(self.enlarge, self.decoder, strict=True):
            features = enlarge(features)
            features = torch.cat([features, _middle(encoded.pop(), *features.shape[2:])], dim=1)
            features = level(features)
        return self.classifier(features)


def _middle(features: Tensor, height: int, width: int) -> Tensor:
    top, left = (features.shape[2] - height) // 2, (features.shape[3] - width) // 2
    return features[:, :, top : top + height, left : left + width]


def _unpadded_pair(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
