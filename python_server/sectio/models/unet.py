"""Two U-Nets: a fine one finds tissue and marks, and a coarse one points at each section's centroid.

The coarse part sees the overview and the fine part's tissue at a quarter of the resolution. That buys a receptive
field of several centimetres for a third of the cost, and lets the fine part run tile by tile.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from sectio.models.devices import fold_normalization

MASK_STRIDE = 2
"""Overview pixels to one of the classes' logits."""
COARSE_STRIDE = 4
"""Overview pixels to one of the coarse part's input."""
CELL = 8
"""Overview pixels to one of the distance maps."""
SEAM_REACH_CELLS = 6
"""The network says where sections meet up to this far from the tissue."""


def darkness(pixels: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """From N x H x W x C bytes to network input. White becomes 0, so zero padding is white."""
    return (255 - pixels).permute(0, 3, 1, 2).to(dtype).mul_(1 / 64)


class Conv(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        # An even kernel keeps a halved grid centred on the finer one.
        kernel = 4 if stride == 2 else 3
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False),
            nn.BatchNorm2d(outputs, momentum=0.02),
            nn.ReLU(inplace=True),
        )


class Residual(nn.Sequential):
    """At first it changes nothing, so a trained network can be given more of these and go on learning."""

    def __init__(self, width: int) -> None:
        super().__init__(*Conv(width, width), *list(Conv(width, width))[:2])
        nn.init.zeros_(self.get_parameter("4.weight"))

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = super().forward(features)
        return change.add_(features)


class TextureConv2d(nn.Conv2d):
    """Half of its filters sum to zero. Blind to the glass's tint, they can amplify faint texture such as fat."""

    def forward(self, image: Tensor) -> Tensor:
        texture, colour = self.weight.float().chunk(2)
        weight = torch.cat([texture - texture.mean(dim=(2, 3), keepdim=True), colour])
        return functional.conv2d(image, weight.to(self.weight.dtype), self.bias, self.stride, self.padding)


class UNet(nn.Module):
    """Each level halves the grid. Returns the decoder's features, coarsest first."""

    def __init__(self, inputs: int, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(Conv(before, width, stride=2), *(Conv(width, width) for _ in range(depth)))
            for (before, width), depth in zip(pairwise([inputs, *widths]), depths, strict=True)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(wide, width, 1) for wide, width in pairwise(widths[::-1]))
        self.up = nn.ModuleList(Conv(width, width) for width in widths[-2::-1])

    def forward(self, features: Tensor) -> list[Tensor]:
        skips = []
        for level in self.down:
            features = level(features)
            skips.append(features)
        decoded = [skips.pop()]
        for narrow, up in zip(self.narrow, self.up, strict=True):
            decoded.append(up(_add_enlarged(skips.pop(), narrow(decoded[-1]))))
        return decoded


def _add_enlarged(fine: Tensor, coarse: Tensor) -> Tensor:
    if torch.is_grad_enabled():
        return functional.interpolate(coarse, scale_factor=2.0).add_(fine)
    # The same sum in place, without building the enlarged tensor.
    fine.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).add_(coarse[:, :, :, None, :, None])
    return fine


class MaskNetwork(nn.Module):
    """From darkness to an independent logit for each class, at half the resolution.

    `blocks` counts the residual blocks of each level after the stem.
    """

    def __init__(self, widths: Sequence[int], blocks: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.multiple, self.outputs = 2 ** len(widths), outputs
        self.stem = Conv(3, widths[0], stride=2)
        self.stem[0] = TextureConv2d(3, widths[0], 4, stride=2, padding=1, bias=False)
        self.unet = UNet(widths[0], widths[1:], depths=[1] * (len(widths) - 1))
        for level, width, count in zip(self.unet.down, widths[1:], blocks, strict=False):
            cast(nn.Sequential, level).extend(Residual(width) for _ in range(count))
        self.head = nn.Conv2d(widths[1], outputs * 4, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.head(self.unet(self.stem(image))[-1]), 2)


class CorrectedMasks(nn.Module):
    """What fine-tuning makes of a mask network. A second one overrules it, wherever its last logit is positive."""

    def __init__(self, earlier: "MaskNetwork | CorrectedMasks", widths: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__()
        self.multiple: int = earlier.multiple
        self.outputs: int = earlier.outputs
        self.earlier = earlier
        self.correction = MaskNetwork(widths, blocks, self.outputs + 1)
        fold_normalization(self.correction)

    def forward(self, image: Tensor) -> Tensor:
        logits, gate = self.correction(image).split(self.outputs, dim=1)
        return torch.where(gate > 0, logits, self.earlier(image))


class CentroidNetwork(nn.Module):
    """From coarse darkness and tissue to distances from the centroid, in cells, and a logit for section borders.

    Each cell either copies the centroid of one of the nine coarser cells around it or estimates its own. Copying
    keeps the centroid map flat across a large section and sharp where two sections meet.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.multiple = 2 ** len(widths)
        self.unet = UNet(4, widths, depths=[1] + [2] * (len(widths) - 1))
        self.votes = nn.ModuleList(nn.Conv2d(width, 2 + 10, 1) for width in widths[::-1])
        self.seam = nn.Conv2d(widths[0], 1, 3, padding=1)
        for parameter in self.votes.parameters():
            nn.init.zeros_(parameter)

    def forward(self, image: Tensor, tissue: Tensor) -> tuple[Tensor, Tensor]:
        decoded = self.unet(torch.cat([image, tissue * 2], dim=1).contiguous(memory_format=torch.channels_last))
        centroids = None
        for level, (features, head) in enumerate(zip(decoded, self.votes, strict=True)):
            vote = head(features).float().contiguous()
            span = 2 ** (len(decoded) - 1 - level)
            centres = _cell_centres(vote) * span
            own = centres - vote[:, :2] * span
            centroids = own if centroids is None else _choose(own, centroids, vote[:, 2:].softmax(dim=1))
        assert centroids is not None
        return centres - centroids, self.seam(decoded[-1]).float()


def _cell_centres(like: Tensor) -> Tensor:
    rows, columns = (torch.arange(side, device=like.device) + 0.5 for side in like.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"))[None]


def _choose(own: Tensor, coarser: Tensor, weights: Tensor) -> Tensor:
    count, _, height, width = coarser.shape
    around = functional.pad(coarser, (1, 1, 1, 1), mode="replicate").unfold(2, height, 1).unfold(3, width, 1)
    around = around.reshape(count, 2, 9, height, 1, width, 1)
    copied = (around * weights[:, 1:].reshape(count, 1, 9, height, 2, width, 2)).sum(dim=2)
    return own * weights[:, :1] + copied.reshape(own.shape)
