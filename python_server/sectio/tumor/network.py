"""The tumor networks' common shape, and the layers that they share."""

from abc import ABC, abstractmethod

from torch import Tensor, nn
from torch.nn import functional

from sectio.models.folding import fold_normalization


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

    def input_side(self, side: int) -> int:
        """The smallest height or width that the network accepts, from `side` up."""
        return side + -side % self.alignment

    @abstractmethod
    def segment(self, rgb: Tensor) -> Tensor:
        """The classes' logits."""

    @abstractmethod
    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """For training: the classes' logits, and for each image the logit that it holds tumor."""

    def fold(self) -> None:
        """Fold each normalization into the convolution before it. The network cannot be trained afterwards."""
        fold_normalization(self)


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
