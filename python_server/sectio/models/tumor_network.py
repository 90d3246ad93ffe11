"""What every tumor network offers, and the bundled one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

MOST_WIDTH = 512


class TumorNetwork(nn.Module, ABC):
    """Takes RGB in 0..1, as batch x 3 x height x width. All lengths are in input pixels."""

    stride: int = 1
    """The side of one output pixel, a power of two."""
    trim: int = 0
    """What unpadded convolutions take from each side: the output starts this far inside the input."""
    context: int
    """How far around itself an output pixel looks. `context - trim` is a multiple of `stride`."""
    alignment: int = 16
    """Shifting the input by a multiple of this only shifts the output."""
    classifier: nn.Conv2d
    """The last layer, with a channel for each class."""
    detector: nn.Module

    def input_side(self, side: int) -> int:
        """The smallest height or width that the network accepts, from `side` up."""
        return side + -side % self.alignment

    def segment(self, rgb: Tensor) -> Tensor:
        """The classes' logits."""
        return self.decode(self.encode(rgb))

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """For training: the classes' logits, and for each image the logit that it holds tumor."""
        features = self.encode(rgb)
        tumor = self.detector(features[-1].mean((2, 3)))[:, 0]
        return self.decode(features), tumor

    @abstractmethod
    def encode(self, rgb: Tensor) -> list[Tensor]:
        """The features that `decode` needs, the coarsest last."""

    @abstractmethod
    def decode(self, encoded: list[Tensor]) -> Tensor: ...


class CompactUNet(TumorNetwork):
    """A U-Net with levels at a quarter, an eighth and a sixteenth of the input's size, of the given `widths`.

    Nearly all its work is done on the two coarse grids, whose many channels keep a processor's vector units full.
    """

    stride = 4
    context = 64

    def __init__(self, classes: int, widths: Sequence[int] = (64, 64, 128)) -> None:
        super().__init__()
        if len(widths) != 3 or not all(0 < width <= MOST_WIDTH for width in widths):
            raise ValueError(f"widths must be three numbers from 1 to {MOST_WIDTH}")
        fine, middle, coarse = widths
        self.levels = nn.ModuleList(
            [
                nn.Sequential(convolution(3, fine, 6, stride=4), nn.ReLU(inplace=True)),
                _level(fine, middle, depth=1),
                _level(middle, coarse, depth=2),
            ]
        )
        self.up = Up(coarse, middle, middle)
        self.classifier = nn.Conv2d(middle, classes, 1)
        self.detector = nn.Sequential(nn.Linear(coarse, 64), nn.ReLU(), nn.Linear(64, 1))

    def encode(self, rgb: Tensor) -> list[Tensor]:
        features = [rgb - 0.5]
        for level in self.levels:
            features.append(level(features[-1]))
        return features[2:]

    def decode(self, encoded: list[Tensor]) -> Tensor:
        middle, coarse = encoded
        return functional.interpolate(self.classifier(self.up(coarse, middle)), scale_factor=2, mode="bilinear")


class Up(nn.Module):
    """Both inputs are narrowed before they meet, which costs far less than joining them whole."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse = convolution(coarse, width, 1)
        self.fine = convolution(fine, width, 1)
        self.mix = convolution(width, width, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.coarse(coarse), scale_factor=2)
        return self.mix(self.fine(fine).add_(enlarged).relu_()).relu_()


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """With its normalization. An even kernel is centred on its stride."""
    padding = kernel // 2 if kernel % 2 else (kernel - stride) // 2
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = convolution(width, width, 3)

    def forward(self, features: Tensor) -> Tensor:
        return self.change(features).add_(features).relu_()


def _level(inputs: int, width: int, depth: int) -> nn.Sequential:
    halving = convolution(inputs, width, 3, stride=2)
    return nn.Sequential(halving, nn.ReLU(inplace=True), *(_Residual(width) for _ in range(depth)))
