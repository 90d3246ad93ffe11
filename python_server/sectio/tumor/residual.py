"""The architecture "residual-unet", which stored model folders may name."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sectio.tumor.network import TumorNetwork, Up, convolution

STEM_STRIP_PX = 128


class ResidualUNet(TumorNetwork):
    """A U-Net on the first three stages of a ResNet-18, with `blocks` blocks in each. It decodes to quarter size."""

    stride = 4

    def __init__(self, classes: int, blocks: Sequence[int] = (1, 1, 1)) -> None:
        super().__init__()
        if len(blocks) != 3 or not set(blocks) <= {1, 2}:
            raise ValueError("blocks must be three numbers, each 1 or 2")
        self.context = self.input_side(8 * (1 + blocks[0] + 2 * blocks[1] + 4 * blocks[2]))
        self.stem = convolution(3, 64, 7, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(_Block(inputs, width), *(_Block(width, width) for _ in range(count - 1)))
            for inputs, width, count in zip((64, 64, 128), (64, 128, 256), blocks, strict=True)
        )
        self.decoder = nn.ModuleList([Up(256, 128, 64), Up(64, 64, 32)])
        self.classifier = nn.Conv2d(32, classes, 1)
        self.detector = nn.Sequential(nn.Linear(256, 64), nn.ReLU(), nn.Linear(64, 1))

    def segment(self, rgb: Tensor) -> Tensor:
        return self._decode(self._encode(rgb))

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        features = self._encode(rgb)
        return self._decode(features), self.detector(features[-1].mean((2, 3)))[:, 0]

    def _encode(self, rgb: Tensor) -> list[Tensor]:
        # Close to ImageNet's mean and deviation, and exact in bfloat16.
        features = [self._pooled_stem((rgb - 0.5) * 4).relu()]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]

    def _decode(self, features: list[Tensor]) -> Tensor:
        decoded = features[-1]
        for up, skip in zip(self.decoder, features[-2::-1], strict=True):
            decoded = up(decoded, skip)
        return self.classifier(decoded)

    def _pooled_stem(self, image: Tensor) -> Tensor:
        if self.training or image.device.type != "cpu":
            return functional.max_pool2d(self.stem(image), 2)
        # The same values, three times as fast: a strip stays in the cache, and `maximum` records no indices.
        strips = []
        for top in range(0, image.shape[2], STEM_STRIP_PX):
            above = min(top, 4)
            strip = self.stem(image[:, :, top - above : top + STEM_STRIP_PX + 4])
            strip = strip[:, :, above // 2 : (above + STEM_STRIP_PX) // 2]
            strip = torch.maximum(strip[:, :, 0::2], strip[:, :, 1::2])
            strips.append(torch.maximum(strip[..., 0::2], strip[..., 1::2]))
        return torch.cat(strips, 2)


class _Block(nn.Module):
    """ResNet's basic block. It halves the size where it adds channels."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first = convolution(inputs, width, 3, stride=1 if inputs == width else 2)
        self.second = convolution(width, width, 3)
        self.shortcut = nn.Identity() if inputs == width else convolution(inputs, width, 1, stride=2)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(self.shortcut(features)).relu_()
